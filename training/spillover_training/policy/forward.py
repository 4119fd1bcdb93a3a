"""Runs a panel forward under a policy, with dynamics that were learned from the observed run."""

from typing import NamedTuple

import numpy as np
from numba import njit

from spillover_graphlib.kernels import below, keyed, uniform
from spillover_training.policy.cuts import cut_edges
from spillover_training.policy.policies import eligibility

TREATED, TREATED_SHARE, WAS_TREATED, OUTCOME, OUTCOME_SHARE, LOG_DEGREE = range(6)
STANDING = 6
"""A unit's standing in a step is those six numbers; both outcomes are of the step before."""
KEPT, CONTAGION, BINARY, CONTINUOUS = range(4)
KINDS = ("all", "top", "bottom", "shift")


class Setting(NamedTuple):
    """The observed panel, and the model of its treatment that a shift policy starts from."""

    indptr: np.ndarray
    indices: np.ndarray
    treatment: np.ndarray
    outcome: np.ndarray
    present: np.ndarray
    is_redraw: np.ndarray
    cut_rule: int
    treatment_logits: np.ndarray
    """[T, N]: what the covariates add to the log-odds of treatment."""
    treatment_slopes: np.ndarray
    """[STANDING]: what the standing before the redraw adds."""


class Dynamics(NamedTuple):
    """How outcomes follow from the step before.

    A contagion has three linear predictors: the log rates of onset without contact, of catching
    and of passing on. Other outcomes have one, their logit.
    """

    kind: int
    fixed: np.ndarray
    """[predictors, T, N]: the covariates' part."""
    slopes: np.ndarray
    """[predictors, STANDING]."""
    table: np.ndarray
    """In a contagion, log infectiousness by steps since onset; else residuals to draw from."""


@njit(cache=True, fastmath=True)
def measure_standing(
    indptr: np.ndarray,
    indices: np.ndarray,
    present: np.ndarray,
    treated: np.ndarray,
    was_treated: np.ndarray,
    outcome: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write each node's standing to `out` [N, STANDING]."""
    for node in range(len(out)):
        degree = treated_sum = outcome_sum = np.float32(0)
        for edge in range(np.uint64(indptr[node]), np.uint64(indptr[node + 1])):
            other, is_there = np.uint32(indices[edge]), np.float32(present[edge])
            degree += is_there
            treated_sum += is_there * treated[other]
            outcome_sum += is_there * outcome[other]
        share = np.float32(1) / max(degree, np.float32(1))
        out[node, TREATED], out[node, TREATED_SHARE] = treated[node], treated_sum * share
        out[node, WAS_TREATED], out[node, LOG_DEGREE] = was_treated[node], np.log(1 + degree)
        out[node, OUTCOME], out[node, OUTCOME_SHARE] = outcome[node], outcome_sum * share


@njit(cache=True)
def run_forward(
    setting: Setting, dynamics: Dynamics, kind: int, p: float, budget: float, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One copy's treatment, outcome and edges. The first step's outcome is kept as observed.

    Random numbers are keyed by step and node, so policies that share a seed share their luck.
    """
    treatment, outcome = setting.treatment.copy(), setting.outcome.copy()
    present = setting.present.copy()
    steps, nodes = treatment.shape
    standing = np.empty((nodes, STANDING), np.float32)
    onset = np.zeros(nodes, np.int32)
    has_begun = False
    for step in range(steps):
        stream = keyed(keyed(seed, 0), step)
        if setting.is_redraw[step]:
            has_begun = True
            chances = _chances(setting, treatment, outcome, present, step, kind, p, budget)
            for node in range(nodes):
                treatment[step, node] = uniform(keyed(stream, 2 * node)) < chances[node]
        elif has_begun:
            treatment[step] = treatment[step - 1]
        if setting.cut_rule and has_begun:
            present[step] = present[step - 1] if step else np.ones(present.shape[1], np.bool_)
            if setting.is_redraw[step]:
                rule = setting.cut_rule
                cut_edges(setting.indptr, setting.indices, treatment[step], rule, present[step])
        if step and dynamics.kind != KEPT:
            now = present[step], treatment[step], treatment[step - 1], outcome[step - 1]
            measure_standing(setting.indptr, setting.indices, *now, standing)
            if dynamics.kind == CONTAGION:
                _spread(setting, dynamics, standing, present[step], onset, step, stream, outcome)
            else:
                _move(dynamics, standing, step, stream, outcome)
    return treatment, outcome, present


@njit(cache=True)
def standing_before(
    setting: Setting, treatment: np.ndarray, outcome: np.ndarray, present: np.ndarray, step: int
) -> np.ndarray:
    """The standing on which a redraw can depend: [N, STANDING], and zeros in the first step."""
    standing = np.zeros((treatment.shape[1], STANDING), np.float32)
    if step:
        then = present[step - 1], treatment[step - 1], treatment[step - 1], outcome[step - 1]
        measure_standing(setting.indptr, setting.indices, *then, standing)
    return standing


@njit(cache=True)
def _chances(
    setting: Setting,
    treatment: np.ndarray,
    outcome: np.ndarray,
    present: np.ndarray,
    step: int,
    kind: int,
    p: float,
    budget: float,
) -> np.ndarray:
    chances = np.full(treatment.shape[1], p)
    if kind == 3:
        standing = standing_before(setting, treatment, outcome, present, step)
        for node in range(len(chances)):
            logit = setting.treatment_logits[step, node] + p
            for column in range(STANDING):
                logit += setting.treatment_slopes[column] * standing[node, column]
            chances[node] = 1 / (1 + np.exp(-logit))
    elif kind:
        degrees = np.zeros(len(chances), np.int64)
        for node in range(len(chances)):
            for edge in range(setting.indptr[node], setting.indptr[node + 1]):
                degrees[node] += step == 0 or present[step - 1, edge]
        chances *= eligibility(degrees, budget, kind == 1)
    return chances


@njit(inline="always")
def _predict(dynamics: Dynamics, which: int, standing: np.ndarray, step: int, node: int) -> float:
    total = dynamics.fixed[which, step, node]
    for column in range(STANDING):
        total += dynamics.slopes[which, column] * standing[node, column]
    return min(total, np.float32(30))


@njit(cache=True, fastmath=True)
def _spread(
    setting: Setting,
    dynamics: Dynamics,
    standing: np.ndarray,
    present: np.ndarray,
    onset: np.ndarray,
    step: int,
    stream: int,
    outcome: np.ndarray,
) -> None:
    passing = np.zeros(len(onset), np.float32)
    for node in range(len(onset)):
        if outcome[step - 1, node]:
            by_age = dynamics.table[step - onset[node] - 1]
            passing[node] = np.exp(_predict(dynamics, 2, standing, step, node) + by_age)
    for node in range(len(onset)):
        if outcome[step - 1, node]:
            outcome[step, node] = 1
            continue
        rate = np.exp(_predict(dynamics, 0, standing, step, node))
        if standing[node, OUTCOME_SHARE]:
            force = np.float32(0)
            for edge in range(setting.indptr[node], setting.indptr[node + 1]):
                force += present[edge] * passing[setting.indices[edge]]
            rate += force * np.exp(_predict(dynamics, 1, standing, step, node))
        luck = uniform(keyed(stream, 2 * node + 1))
        outcome[step, node] = luck < rate and luck < -np.expm1(-rate)
        onset[node] = step


@njit(cache=True)
def _move(
    dynamics: Dynamics, standing: np.ndarray, step: int, stream: int, outcome: np.ndarray
) -> None:
    for node in range(len(standing)):
        mean = 1 / (1 + np.exp(-_predict(dynamics, 0, standing, step, node)))
        luck = keyed(stream, 2 * node + 1)
        if dynamics.kind == BINARY:
            outcome[step, node] = uniform(luck) < mean
        else:
            outcome[step, node] = mean + dynamics.table[below(luck, len(dynamics.table))]
