"""Runs a panel forward under a policy, with dynamics that were learned from the observed run."""

from typing import NamedTuple

import numpy as np
from numba import njit

from spillover_graphlib.graph.kernels import below, keyed, uniform
from spillover_training.policy.policies import eligibility
from spillover_training.policy.quarantine import cut_edges

TREATED, TREATED_SHARE, WAS_TREATED, OUTCOME, OUTCOME_SHARE, LOG_DEGREE = range(6)
STANDING = 6
"""A unit's standing in a step is those six numbers; both outcomes are of the step before."""
KEPT, CONTAGION, BINARY, CONTINUOUS = range(4)
KINDS = ("all", "top", "bottom", "shift")
_LOGS = np.log1p(np.arange(256))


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

    A contagion has three linear predictors: the log rate of onset without contact, and the log-odds
    of catching and of passing on. Other outcomes have one, their logit.
    """

    kind: int
    fixed: np.ndarray
    """[predictors, T, N]: the covariates' part."""
    slopes: np.ndarray
    """[predictors, STANDING]."""
    table: np.ndarray
    """In a contagion, the log-odds of passing on by steps since onset; else residuals to draw."""


@njit(cache=True)
def measure_standing(
    indptr: np.ndarray,
    indices: np.ndarray,
    present: np.ndarray,
    treated: np.ndarray,
    was_treated: np.ndarray,
    outcome: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write each node's standing to `out` [STANDING, N]."""
    for node in range(len(treated)):
        degree, treated_sum, outcome_sum = 0, np.float32(0), np.float32(0)
        for edge in range(np.uint64(indptr[node]), np.uint64(indptr[node + 1])):
            other, is_there = np.uint32(indices[edge]), np.float32(present[edge])
            degree += present[edge]
            treated_sum += is_there * treated[other]
            outcome_sum += is_there * outcome[other]
        share = np.float32(1) / np.float32(max(degree, 1))
        out[TREATED, node], out[TREATED_SHARE, node] = treated[node], treated_sum * share
        out[OUTCOME, node], out[OUTCOME_SHARE, node] = outcome[node], outcome_sum * share
        out[WAS_TREATED, node] = was_treated[node]
        out[LOG_DEGREE, node] = _LOGS[degree] if degree < len(_LOGS) else np.log1p(degree)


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
    standing = np.empty((STANDING, nodes), np.float32)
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
            for node in range(nodes):
                treatment[step, node] = treatment[step - 1, node]
        if setting.cut_rule and has_begun:
            for edge in range(present.shape[1]):
                present[step, edge] = present[step - 1, edge] if step else True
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
    """The standing on which a redraw can depend: [STANDING, N], and zeros in the first step."""
    standing = np.zeros((STANDING, treatment.shape[1]), np.float32)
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
                logit += setting.treatment_slopes[column] * standing[column, node]
            chances[node] = 1 / (1 + np.exp(-logit))
    elif kind:
        indptr, degrees = setting.indptr, np.empty(len(chances), np.int64)
        before = np.arange(present.shape[1] + 1)
        for edge in range(present.shape[1] if step else 0):
            before[edge + 1] = before[edge] + present[step - 1, edge]
        for node in range(len(chances)):
            degrees[node] = before[indptr[node + 1]] - before[indptr[node]]
        chances *= eligibility(degrees, budget, kind == 1)
    return chances


@njit(cache=True, fastmath=True)
def _predict(dynamics: Dynamics, which: int, standing: np.ndarray, step: int) -> np.ndarray:
    total, slopes = np.copy(dynamics.fixed[which][step]), dynamics.slopes[which]
    for column in range(STANDING):
        slope = slopes[column]
        if slope != 0:
            for node in range(len(total)):
                total[node] += slope * standing[column, node]
    return np.minimum(total, np.float32(30))


@njit(cache=True)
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
    indptr, indices, by_age = setting.indptr, setting.indices, dynamics.table
    alone, catching = _predict(dynamics, 0, standing, step), _predict(dynamics, 1, standing, step)
    passing, before, after = _predict(dynamics, 2, standing, step), outcome[step - 1], outcome[step]
    for node in range(len(onset)):
        passing[node] = (
            np.exp(passing[node] + by_age[step - onset[node] - 1]) if before[node] else 0
        )
        after[node] = before[node]
    for node in range(len(onset)):
        if before[node]:
            continue
        luck, against = uniform(keyed(stream, 2 * node + 1)), 1.0
        if standing[OUTCOME_SHARE, node]:
            odds = np.float64(np.exp(catching[node]))
            for edge in range(indptr[node], indptr[node + 1]):
                against *= 1 + present[edge] * odds * passing[indices[edge]]
        elif alone[node] < -4 and luck > np.exp(-4):
            continue
        if (1 - luck) * against > np.exp(-np.float64(np.exp(alone[node]))):
            after[node], onset[node] = 1, step


@njit(cache=True)
def _move(
    dynamics: Dynamics, standing: np.ndarray, step: int, stream: int, outcome: np.ndarray
) -> None:
    residuals = dynamics.table
    for node, logit in enumerate(_predict(dynamics, 0, standing, step)):
        mean, luck = 1 / (1 + np.exp(-logit)), keyed(stream, 2 * node + 1)
        if dynamics.kind == BINARY:
            outcome[step, node] = uniform(luck) < mean
        else:
            outcome[step, node] = mean + residuals[below(luck, len(residuals))]
