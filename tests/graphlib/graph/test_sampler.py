from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from spillover_graphlib.graph.csr import Graph
from spillover_graphlib.graph.sampler import ALL, sample_neighbours, sample_rows

edge_lists = st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), max_size=60)


def graph_of(edges, directed=False):
    return Graph.from_edges(*np.array(edges, int).reshape(-1, 2).T, 12, directed=directed)


def star(leaves):
    return Graph.from_edges(np.arange(1, leaves + 1), np.zeros(leaves, int), leaves + 2)


def row(graph, node):
    return graph.indices[graph.indptr[node] : graph.indptr[node + 1]].tolist()


@given(edge_lists, st.booleans())
def test_rows_hold_each_neighbour_once_in_order(edges, directed):
    graph = graph_of(edges, directed)
    arcs = set(edges) if directed else set(edges) | {(b, a) for a, b in edges}
    for node in range(12):
        assert row(graph, node) == sorted(a for a, b in arcs if b == node != a)


@given(edge_lists)
def test_neighbour_sums_match_the_matrix_product(edges):
    graph, features = graph_of(edges), np.random.default_rng(0).normal(size=(12, 5))
    assert graph.neighbour_sums(features) == pytest.approx(graph.matrix() @ features, abs=1e-5)


def test_a_saved_graph_is_mapped_and_samples_the_same(tmp_path):
    graph = star(100)
    graph.save(tmp_path)
    mapped = Graph.load(tmp_path)
    assert not mapped.indices.flags.owndata
    first, second = (sample_neighbours(g, [0], [7], 3).sources for g in (graph, mapped))
    assert first.tolist() == second.tolist()


def test_nodes_outside_the_graph_are_refused():
    with pytest.raises(ValueError, match="nodes 0 to 2"):
        Graph.from_edges(np.array([0]), np.array([3]), 3)
    with pytest.raises(IndexError):
        sample_neighbours(star(3), [5], [2], 0)


@given(edge_lists, st.lists(st.integers(0, 11), max_size=5), st.integers(1, 4), st.integers(0, 99))
def test_a_subgraph_holds_real_edges_without_repeats(edges, seeds, fanout, seed):
    graph = graph_of(edges)
    sample = sample_neighbours(graph, seeds, [fanout, 2], seed, number_last_hop=True)
    assert sample.nodes[: len(seeds)].tolist() == seeds
    assert len(sample.nodes) - len(seeds) == len(set(sample.nodes) - set(seeds))
    assert sample.nodes[sample.local].tolist() == sample.sources.tolist()
    for place in range(sample.sizes[1]):
        drawn = sample.sources[sample.indptr[place] : sample.indptr[place + 1]].tolist()
        neighbours = row(graph, sample.nodes[place])
        limit = fanout if place < len(seeds) else 2
        assert set(drawn) <= set(neighbours)
        assert len(drawn) == len(set(drawn)) == min(limit, len(neighbours))


def test_every_subset_of_neighbours_is_equally_likely():
    graph = star(6)
    draws = Counter(
        frozenset(sample_rows(graph.indptr, [0], 3, seed)[1].tolist()) for seed in range(6000)
    )
    assert set(draws) == set(map(frozenset, combinations(range(6), 3)))
    assert chisquare(list(draws.values())).pvalue > 0.001


@pytest.mark.parametrize("fanout", [10, 100])
def test_every_neighbour_is_equally_likely_across_rows(fanout):
    indptr = np.arange(4001) * 170
    offsets, positions = sample_rows(indptr, np.arange(4000), fanout, 1)
    assert len(np.unique(positions)) == offsets[-1] == 4000 * fanout
    assert chisquare(np.bincount(positions % 170)).pvalue > 0.001


def test_a_seed_replays_a_row_whoever_shares_the_batch():
    graph = star(1000)
    alone = sample_neighbours(graph, [0], [5], 7).sources.tolist()
    assert sample_neighbours(graph, [3, 0], [5], 7).sources[1:].tolist() == alone
    assert sample_neighbours(graph, [0], [5], 8).sources.tolist() != alone


def test_an_isolated_node_has_an_empty_row():
    sample = sample_neighbours(star(3), [4], [ALL, ALL], 0)
    assert (sample.nodes.tolist(), sample.indptr.tolist()) == ([4], [0, 0])


def test_a_hub_is_sampled_over_its_whole_row():
    graph = star(500_000)
    drawn = np.concatenate([sample_neighbours(graph, [0], [15], s).sources for s in range(200)])
    assert len(drawn) == 3000
    assert chisquare(np.histogram(drawn, 10, (1, 500_001))[0]).pvalue > 0.001
