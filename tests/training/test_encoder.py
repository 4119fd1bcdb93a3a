import numpy as np
import pytest
import torch

from spillover_graphlib.graph.csr import Graph
from spillover_graphlib.graph.sampler import ALL, sample_neighbours
from spillover_training.nn import encoder
from spillover_training.nn.encoder import GraphEncoder


@pytest.mark.parametrize("architecture", ["sage", "gcn", "gat"])
@pytest.mark.parametrize("layers", [1, 2, 3])
@pytest.mark.parametrize(("learned", "directed", "edges_at_once"), [(0, 0, 1000), (1, 1, 7)])
def test_full_fanout_equals_pyg_on_the_full_graph(
    architecture, layers, learned, directed, edges_at_once, monkeypatch
):
    monkeypatch.setattr(encoder, "_EDGES_AT_ONCE", edges_at_once)
    rng = np.random.default_rng(0)
    graph = Graph.from_edges(*rng.integers(0, 38, (2, 70)), 40, directed=directed)
    features = rng.normal(size=(40, 6)).astype(np.float32)
    seeds = np.array([39, 3, 17, 3, 8])
    torch.manual_seed(0)
    model = GraphEncoder(architecture, [6] + [4] * layers)

    expected = torch.tensor(features)
    for layer, conv in enumerate(model.convs):
        expected = conv(expected.relu() if layer else expected, torch.tensor(graph.edge_index()))
    subgraph = sample_neighbours(graph, seeds, [ALL] * layers, 0)
    actual = model(graph, torch.tensor(features) if learned else features, subgraph)

    torch.testing.assert_close(actual, expected[seeds])
    torch.testing.assert_close(model.embed(graph, features, seeds), expected[seeds])
    ours, theirs = (
        torch.autograd.grad(out.square().sum(), list(model.parameters()))
        for out in (actual, expected[seeds])
    )
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
