from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from spillover_graphlib.graph.metapaths import Leg, sample_paths

EDGES = st.lists(st.tuples(st.integers(0, 7), st.integers(0, 2), st.integers(0, 5)), max_size=30)


def sample(first, second, same_ends, per_edge=2, number=lambda key: key, seed=0):
    """Paths by key, from (end, via, at) triples whose nodes are numbered by an involution."""

    def leg(edges):
        end, via, at = np.array(edges, dtype=np.int64).reshape(-1, 3).T
        return Leg(number(end), number(via), at, end * 1000 + via)

    paths = sample_paths(leg(first), leg(second), per_edge=per_edge, seed=seed, same_ends=same_ends)
    nodes = map(number, paths[:3])
    return sorted(zip(*(column.tolist() for column in (*nodes, *paths[3:])), strict=True))


def every_path(first, second, same_ends):
    def earliest(edges):
        return {(end, via): at for end, via, at in sorted(edges, reverse=True)}

    paths = []
    for (src, via), at in earliest(first).items():
        partners = {
            dst: since
            for (dst, middle), since in earliest(second).items()
            if middle == via and not (same_ends and dst == src)
        }
        at = max(at, min(partners.values(), default=at))
        known = [dst for dst, since in partners.items() if since <= at]
        paths += [(src, via, dst, at, len(known)) for dst in known]
    return sorted(paths)


@given(EDGES, EDGES, st.booleans(), st.sampled_from([1, 2, 8]))
def test_draws_distinct_paths_from_those_that_loops_find(first, second, same_ends, per_edge):
    paths = sample(first, second, same_ends, per_edge)
    possible = every_path(first, second, same_ends)
    assert len(set(paths)) == len(paths)
    assert set(paths) <= set(possible)
    wanted = {path[:2]: min(per_edge, path[4]) for path in possible}
    assert Counter(path[:2] for path in paths) == wanted


@given(EDGES, EDGES, st.booleans(), st.integers(0, 6))
def test_filtering_by_time_equals_sampling_the_past_alone(first, second, same_ends, horizon):
    past = [[edge for edge in edges if edge[2] < horizon] for edges in (first, second)]
    filtered = [path for path in sample(first, second, same_ends) if path[3] < horizon]
    assert filtered == sample(*past, same_ends, number=lambda key: 50 - key)


@given(EDGES)
def test_row_order_and_buckets_do_not_matter(edges):
    buckets = [[edge for edge in reversed(edges) if edge[1] % 2 == odd] for odd in (0, 1)]
    apart = [path for bucket in buckets for path in sample(bucket, bucket, True)]
    assert sorted(apart) == sample(edges, edges, True)


def test_every_pair_of_partners_is_equally_likely():
    starts = [(src, 0, 1) for src in range(5000)]
    paths = np.array(sample(starts, [(dst, 0, 0) for dst in range(6)], False))
    pairs = Counter(map(tuple, paths[:, 2].reshape(-1, 2)))
    assert len(pairs) == 15
    assert chisquare(list(pairs.values())).pvalue > 0.001


def test_the_seed_changes_the_draws():
    edges = [(user, 0, user) for user in range(50)]
    assert sample(edges, edges, True, seed=1) != sample(edges, edges, True, seed=2)


@pytest.mark.parametrize("kind", ["datetime64[us]", "float64"])
def test_a_hub_gives_a_few_paths_for_each_edge(kind):
    users = np.arange(100_000)
    leg = Leg(users, np.zeros_like(users), users.astype(kind))
    paths = sample_paths(leg, leg, per_edge=3, seed=0, same_ends=True)
    assert len(paths.src) == 1 + 1 + 2 + 3 * (len(users) - 3)
    assert paths.at.dtype == kind
    assert (paths.dst < paths.src)[1:].all()
