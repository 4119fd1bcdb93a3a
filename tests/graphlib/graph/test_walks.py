import numpy as np
import pytest

from spillover_graphlib.graph.csr import Graph
from spillover_graphlib.graph.walks import random_walks, skip_gram

KITE = Graph.from_edges(np.array([0, 0, 1, 1]), np.array([1, 2, 2, 3]), 5)


def test_node2vec_steps_follow_the_papers_weights():
    walks = random_walks([KITE], np.zeros(40_000, int), 3, 0, p=0.5, q=4)
    after = walks[walks[:, 1] == 1, 2]
    expected = np.array([2, 0, 1, 0.25]) / 3.25
    assert np.bincount(after) / len(after) == pytest.approx(expected, abs=0.01)


def test_weighted_steps_and_dead_ends():
    weights = np.where(KITE.indices == 2, 3.0, 1.0)
    walks = random_walks([KITE], np.r_[4, np.zeros(20_000, int)], 2, 0, weights=[weights])
    assert walks[0].tolist() == [4, -1]
    assert np.mean(walks[1:, 1] == 2) == pytest.approx(0.75, abs=0.01)


def test_a_cycle_of_graphs_is_followed_in_turn():
    there = Graph.from_edges(np.array([1]), np.array([0]), 3, directed=True)
    back = Graph.from_edges(np.array([2]), np.array([1]), 3, directed=True)
    assert random_walks([there, back], np.array([0]), 4, 0).tolist() == [[0, 1, 2, -1]]


def test_embeddings_find_planted_communities():
    rng = np.random.default_rng(0)
    sources = rng.integers(0, 200, 1500)
    targets = sources // 100 * 100 + rng.integers(0, 100, 1500)
    graph = Graph.from_edges(np.r_[sources, 0], np.r_[targets, 100], 201)
    vectors, _ = skip_gram(random_walks([graph], np.tile(np.arange(201), 5), 20, 0), 201, 8, 0)
    side = (vectors[:200] - vectors[:200].mean(0)) @ (vectors[5] - vectors[105]) > 0
    assert np.mean(side == (np.arange(200) < 100)) > 0.98
    assert not vectors[200].any()
