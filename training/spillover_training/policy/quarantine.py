"""Rules by which treatment, such as quarantine, removes a unit's edges."""

import numpy as np
from numba import njit

from spillover_graphlib.errors import InputError
from spillover_graphlib.graph.csr import Graph

RULES = ("none", "while_treated", "one_round")


@njit(cache=True)
def cut_edges(
    indptr: np.ndarray, indices: np.ndarray, treated: np.ndarray, rule: int, present: np.ndarray
) -> None:
    """Update `present` [E] for a new round of treatment, by the rule's place in `RULES`."""
    spares_cut_edges = rule == 2
    for node in range(len(treated)):
        for edge in range(indptr[node], indptr[node + 1]):
            is_free = treated[node] + treated[indices[edge]] == 0
            present[edge] = is_free | (spares_cut_edges & (not present[edge]))


def edges_under(
    rule: str, graph: Graph, treatment: np.ndarray, redraws: tuple[int, ...]
) -> np.ndarray:
    """bool [T, E]: the edges that a rule leaves in each step."""
    present = np.ones((len(treatment), len(graph.indices)), bool)
    for step in redraws if rule != "none" else ():
        cut_edges(graph.indptr, graph.indices, treatment[step], RULES.index(rule), present[step])
        present[step:] = present[step]
    return present


def matching_rule(
    declared: str,
    graph: Graph,
    treatment: np.ndarray,
    redraws: tuple[int, ...],
    present: np.ndarray,
) -> str:
    """The rule that reproduces the edges observed in every step, or `none`."""
    if declared == "none" or (declared == "auto" and present.all()):
        return "none"
    for rule in RULES[1:] if declared == "auto" else [declared]:
        if np.array_equal(edges_under(rule, graph, treatment, redraws), present):
            return rule
    if declared != "auto":
        raise InputError(
            f"Setting policy.cuts is {declared}, but the edges table differs from what that rule "
            "leaves at each time. Choose another rule, or give the edges without a time column."
        )
    return "none"
