"""The SIR model with quarantine of the DeepNetTMLE study.

Time 0 holds the index cases, and times 1 to 10 a step of transmission each. After every odd step
quarantine is drawn afresh, and it is in force for the next two. It cuts a person's edges, except
those that the round before had cut, which come back; across these it lowers transmission.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import njit

from spillover.simulators.epidemic.population import Population
from spillover_graphlib.graph.kernels import keyed, uniform

TIMES = 11
_POLICIES = ("all", "top", "bottom", "shift")


class Disease(NamedTuple):
    """The log-odds that a case infects one contact in one step."""

    base: float = -1.2
    crowding: float = 0.5
    """Times the share of infectious contacts, for the case and for the contact."""
    quarantine: float = -1.2
    """For each of the two who is in quarantine."""
    asthma: float = 1.5
    hygiene: float = -0.1
    infectious_steps: int = 6


@dataclass(frozen=True, eq=False)
class Outbreak:
    quarantined: np.ndarray
    """bool [TIMES, N]: during each step."""
    infected: np.ndarray
    """bool [TIMES, N]: ever, by the end of each step."""
    crowding: np.ndarray
    """[TIMES, N]: the share of contacts that were infectious during each step."""
    present: np.ndarray
    """bool [TIMES, E]: the graph's entries that exist during each step."""


def run_outbreak(
    people: Population,
    disease: Disease,
    seed: int,
    policy: str = "shift",
    p: float = 0,
    budget: float = 1,
) -> Outbreak:
    """One epidemic; by default under the observed regime, which is a shift of 0."""
    arrays = people.graph.indptr, people.graph.indices, people.asthma, people.hygiene
    plan = _POLICIES.index(policy), float(p), float(budget)
    return Outbreak(*_run(*arrays, people.index_cases, disease, *plan, seed))


def true_value(
    people: Population, disease: Disease, runs: int, policy: str, p: float, budget: float = 1
) -> tuple[float, float]:
    """The mean share ever infected over many epidemics, and its standard error."""
    seeds = np.random.default_rng(runs).integers(2**62, size=runs).tolist()
    outbreaks = (run_outbreak(people, disease, seed, policy, p, budget) for seed in seeds)
    cases = [np.count_nonzero(outbreak.infected[-1]) for outbreak in outbreaks]
    shares = np.array(cases) / people.graph.nodes
    return float(shares.mean()), float(shares.std(ddof=1) / np.sqrt(runs))


@njit(cache=True)
def _run(
    indptr: np.ndarray,
    indices: np.ndarray,
    asthma: np.ndarray,
    hygiene: np.ndarray,
    index_cases: np.ndarray,
    disease: Disease,
    policy: int,
    p: float,
    budget: float,
    seed: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    nodes = len(asthma)
    quarantined, infected = np.zeros((TIMES, nodes), np.bool_), np.zeros((TIMES, nodes), np.bool_)
    crowding = np.zeros((TIMES, nodes), np.float32)
    present = np.ones((TIMES, len(indices)), np.bool_)
    degrees, onset = np.diff(indptr), np.full(nodes, TIMES)
    onset[index_cases] = 0
    infected[0] = onset == 0
    for time in range(1, TIMES):
        stream = keyed(keyed(seed, 0), time)
        held, met, share = quarantined[time], present[time], crowding[time]
        cases = np.flatnonzero((onset < time) & (onset >= time - disease.infectious_steps))
        for case in cases[: len(cases) if time > 1 else 0]:
            for edge in range(indptr[case], indptr[case + 1]):
                if met[edge]:
                    share[indices[edge]] += 1 / degrees[indices[edge]]
        for case in cases:
            for edge in range(indptr[case], indptr[case + 1]):
                other = indices[edge]
                if met[edge] and onset[other] == TIMES:
                    logit = disease.base + disease.crowding * (share[case] + share[other])
                    logit += disease.quarantine * (int(held[case]) + int(held[other]))
                    logit += disease.asthma * asthma[other] + disease.hygiene * hygiene[other]
                    if uniform(keyed(stream, 2 * nodes + edge)) * (1 + np.exp(-logit)) < 1:
                        onset[other] = time
        for node in range(nodes):
            infected[time, node] = onset[node] <= time
        if time % 2 == 0:
            continue
        chances = np.full(nodes, p)
        if policy == 3:
            chances = _usual_chances(indptr, indices, met, asthma, hygiene, share, p)
        elif policy:
            _keep_eligible(
                chances, degrees.max() - degrees if policy == 1 else degrees, budget, stream
            )
        drawn, left = quarantined[time + 1], present[time + 1]
        for node in range(nodes):
            drawn[node] = uniform(keyed(stream, node)) < chances[node]
        for node in range(nodes):
            degrees[node] = 0
            for edge in range(indptr[node], indptr[node + 1]):
                left[edge] = not (met[edge] & (drawn[node] | drawn[indices[edge]]))
                degrees[node] += left[edge]
        if time + 2 < TIMES:
            quarantined[time + 2], present[time + 2] = drawn, left
    return quarantined, infected, crowding, present


@njit(cache=True)
def _usual_chances(
    indptr: np.ndarray,
    indices: np.ndarray,
    present: np.ndarray,
    asthma: np.ndarray,
    hygiene: np.ndarray,
    crowding: np.ndarray,
    shift: float,
) -> np.ndarray:
    logits = shift - 4.5 + 1.2 * asthma + 0.8 * hygiene + 1.2 * crowding
    for node in range(len(logits)):
        for edge in range(indptr[node], indptr[node + 1]):
            logits[node] += present[edge] * (
                0.5 * hygiene[indices[edge]] + 0.3 * asthma[indices[edge]]
            )
    return 1 / (1 + np.exp(-logits))


@njit(cache=True)
def _keep_eligible(chances: np.ndarray, ranks: np.ndarray, budget: float, stream: int) -> None:
    """Zero the chances of all but the budget's share with the lowest ranks; lots break ties."""
    waiting = np.bincount(ranks)
    places = np.ceil(budget * len(ranks) - 1e-9) - (waiting.cumsum() - waiting)
    for node, rank in enumerate(ranks):
        if uniform(keyed(stream, len(ranks) + node)) * waiting[rank] < places[rank]:
            places[rank] -= 1
        else:
            chances[node] = 0
        waiting[rank] -= 1
