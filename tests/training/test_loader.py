import torch
from torch_geometric.data import Data
from torch_geometric.nn import GraphSAGE

from spillover_training.data.loader import neighbor_loader


def test_a_stock_pyg_model_gets_its_full_graph_output_from_the_loader():
    torch.manual_seed(0)
    data = Data(torch.randn(30, 4), torch.randint(30, (2, 70)), edge_attr=torch.arange(70))
    model = GraphSAGE(4, 8, num_layers=2)
    wanted = torch.arange(30) % 3 == 0
    outputs = []
    for batch in neighbor_loader(data, [-1, -1], wanted, batch_size=4):
        assert torch.equal(batch.n_id[batch.edge_index], data.edge_index[:, batch.edge_attr])
        hops = {
            "num_sampled_nodes_per_hop": batch.num_sampled_nodes,
            "num_sampled_edges_per_hop": batch.num_sampled_edges,
        }
        outputs.append(model(batch.x, batch.edge_index, **hops)[: batch.batch_size])
    torch.testing.assert_close(torch.cat(outputs), model(data.x, data.edge_index)[wanted])
