import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spillover_graphlib.graph.csr import Graph
from spillover_training.effects.learners.embeddings import spectral_positions

EDGES = st.tuples(st.integers(0, 40), st.integers(0, 40)).filter(lambda ends: ends[0] != ends[1])


def graph_of(edges):
    ends = np.array(edges, np.int32)
    return Graph.from_edges(*ends.T, int(ends.max()) + 2)


@given(st.lists(EDGES, min_size=1, max_size=60))
def test_any_graph_has_positions_that_repeat(edges):
    first, again = (spectral_positions(graph_of(edges), 0) for _ in range(2))
    assert np.isfinite(first).all()
    assert (first == again).all()
    assert not first[-1].any()


@pytest.mark.parametrize("shape", ["pairs", "star", "ring"])
def test_graphs_whose_eigenvalues_repeat_have_positions(shape):
    others = {"pairs": lambda n: n ^ 1, "star": lambda n: 3000, "ring": lambda n: (n + 1) % 3000}
    positions = spectral_positions(graph_of([(n, others[shape](n)) for n in range(3000)]), 0)
    assert np.isfinite(positions).all()
    assert positions.any()


def test_positions_tell_planted_communities_apart():
    rng = np.random.default_rng(0)
    sources = rng.integers(2000, size=12_000)
    inside = rng.integers(500, size=12_000) + sources // 500 * 500
    targets = np.where(rng.random(12_000) < 0.9, inside, rng.integers(2000, size=12_000))
    positions = spectral_positions(Graph.from_edges(sources, targets, 2000), 0)
    community = np.arange(2000) // 500
    fitted = positions @ np.linalg.lstsq(positions, np.eye(4)[community])[0]
    assert (fitted.argmax(axis=1) == community).mean() > 0.99
