import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spillover.graphs import RetweetEdges, to_data, to_hetero_data, write_graphml
from spillover_graphlib.errors import InputError
from spillover_graphlib.lake.snapshot import Lake
from tests.report import small_lake
from tests.report.small_lake import IDS, RETWEETS, day


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    lake = Lake(tmp_path_factory.mktemp("graphs"))
    small_lake.ingest(lake)
    small_lake.build(lake)
    return lake


def weights(data):
    return dict(zip(map(tuple, data.edge_index.T.tolist()), data.edge_weight.tolist(), strict=True))


def test_data_is_the_retweet_graph_with_covariates(built):
    data = to_data(built.uri)
    assert data.validate()
    assert data.user_id.tolist() == IDS
    assert weights(data) == {pair: RETWEETS.count(pair) for pair in RETWEETS}
    features = dict(zip(data.feature_names, data.x.T.numpy(), strict=True))
    assert features["log_followers"] / 3.5**0.5 == pytest.approx([1, 0, -1, 0, 0, 0, 0], abs=1e-6)
    assert (features["has_history"] > 0).tolist() == [True] * 3 + [False] * 4
    assert data.x.isfinite().all()
    assert str(data.x.dtype) == "torch.float32"


@pytest.mark.parametrize("before", [day(3), "2019-04-04", "2019-04-04T05:30+05:30"])
def test_before_is_strict(built, before):
    assert weights(to_data(built, before=before)) == {(1, 0): 2, (2, 0): 1}


def test_covariates_never_come_from_after_the_horizon(built):
    with pytest.raises(InputError, match="covariates=False"):
        to_data(built, before=day(1))
    data = to_data(built, before=day(1), covariates=False)
    assert (weights(data), data.x, data.num_nodes) == ({(1, 0): 1}, None, 7)


def test_hetero_data_has_every_event_in_order(built):
    data = to_hetero_data(built)
    assert data.validate(raise_on_error=True)
    assert data["hashtag"].key.tolist() == ["चुनाव"]
    assert data["user"].x.equal(to_data(built).x)
    assert data["used"].edge_index.tolist() == [[0, 2], [0, 0]]
    assert data["used"].time.tolist() == [day(0).timestamp(), day(5).timestamp()]
    assert to_hetero_data(built, before=day(5))["used"].edge_index.tolist() == [[0], [0]]


def test_graphml_reads_back_with_ids_and_handles_as_text(built, tmp_path):
    write_graphml(built, tmp_path / "all.graphml")
    graph = nx.read_graphml(tmp_path / "all.graphml")
    expected = {(IDS[a], IDS[b], RETWEETS.count((a, b))) for a, b in RETWEETS}
    assert set(graph.edges(data="weight")) == expected
    assert list(graph) == IDS[:6]
    assert graph.nodes["007"] == {
        "label": "<script>alert(1)</script>",
        "location": "गुवाहाटी, असम",
        "followers": 10,
    }
    assert graph.nodes[IDS[2]] == {"label": IDS[2], "location": "bell\ufffd</td>"}


@pytest.mark.parametrize(("options", "kept"), [({"core": 4}, 4), ({"before": day(-1)}, 0)])
def test_graphml_of_a_part(built, tmp_path, options, kept):
    write_graphml(built, tmp_path / "part.graphml", **options)
    assert list(nx.read_graphml(tmp_path / "part.graphml")) == IDS[:kept]


@given(st.sets(st.tuples(st.integers(0, 30), st.integers(0, 30))), st.integers(2, 35))
def test_a_core_is_an_induced_subgraph_within_its_size(pairs, size):
    pairs = sorted(pair for pair in pairs if pair[0] != pair[1])
    ends = np.array(pairs, np.int64).reshape(-1, 2).T
    core = RetweetEdges(*ends, np.ones(len(pairs))).core(size)
    kept = set(np.flatnonzero(core.degree()))
    assert len(kept) <= size
    assert list(zip(core.retweeter, core.author, strict=True)) == [
        p for p in pairs if set(p) <= kept
    ]


def test_a_core_prefers_a_clique_to_a_larger_star():
    star = [(leaf, 5) for leaf in range(6, 500)]
    ends = np.array([*nx.complete_graph(5).edges, *star]).T
    core = RetweetEdges(*ends, np.ones(ends.shape[1])).core(5)
    assert core.degree().tolist() == [4] * 5


def test_bad_input_gets_a_message(built, lake, tmp_path):
    with pytest.raises(InputError, match="no build yet"):
        to_data(lake)
    with pytest.raises(InputError, match="a time such as"):
        to_data(built, before="04/05/2019")
    with pytest.raises(InputError, match="at least 2"):
        write_graphml(built, tmp_path / "g.graphml", core=0)
    with pytest.raises(InputError, match="Cannot write"):
        write_graphml(built, tmp_path / "missing" / "g.graphml")
