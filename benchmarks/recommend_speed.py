"""Meta-path attention against PyG's HANConv, and top-20 lists against implicit's `recommend`.

python -m benchmarks.recommend_speed [--users 2187334] [--items 3000]

Needs `pip install implicit`.
"""

import argparse
import os

import numpy as np
import torch
from scipy.sparse import csr_array, csr_matrix
from torch import nn
from torch_geometric.nn import HANConv

from benchmarks.harness import race
from spillover_training.recommend.models.neural.attention import MetapathAttention
from spillover_training.recommend.models.neural.views import Instances
from spillover_training.recommend.serving.scoring import Scorer, top_k

WIDTH, HEADS, K = 64, 4, 20


def attention(batch: int = 1024, paths: int = 4, fanout: int = 12, nodes: int = 20_000) -> None:
    """A training step of either layer, with the same neighbours, node table, loss and optimiser.

    HANConv is given only the nodes that the batch reaches, numbered beforehand, as a loader would.
    """
    rng = np.random.default_rng(0)
    odds = 1 / np.arange(10, nodes + 10)
    neighbours = rng.choice(nodes, paths * batch * fanout, p=odds / odds.sum()).astype(np.int32)
    profiles, targets = torch.randn(batch, WIDTH), torch.randn(batch, WIDTH)
    ones = np.ones(len(neighbours), np.float32)
    rows, bags = np.arange(paths * batch + 1) * fanout, np.arange(len(neighbours) + 1)
    instances = Instances(rows, bags, neighbours, ones, ones, neighbours)
    reached, local = map(torch.as_tensor, np.unique(neighbours, return_inverse=True))
    owners = torch.arange(batch).repeat_interleave(fanout)
    edges = {
        ("node", f"path{path}", "user"): torch.stack([sources, owners])
        for path, sources in enumerate(local.view(paths, -1))
    }
    ours = MetapathAttention(paths, WIDTH, HEADS)
    theirs = HANConv(WIDTH, WIDTH, (["node", "user"], list(edges)), heads=HEADS)

    def steps(layer, forward):
        table = nn.Parameter(0.1 * torch.randn(nodes, WIDTH))
        optimizer = torch.optim.AdamW([table, *layer.parameters()], fused=True)

        def run():
            for _ in range(20):
                optimizer.zero_grad()
                nn.functional.mse_loss(forward(table), targets).backward()
                optimizer.step()

        return run

    def han(table):
        return theirs({"node": table.index_select(0, reached), "user": profiles}, edges)["user"]

    seconds = race(
        {
            "ours": steps(ours, lambda table: ours(table, profiles, instances).users),
            "peer": steps(theirs, han),
        },
        rounds=5,
    )
    print(
        f"A step on {batch:,} users, {paths} meta-paths, {fanout} neighbours each: "
        f"{50 * seconds['ours']:.1f} ms against HANConv's {50 * seconds['peer']:.1f} ms, "
        f"{seconds['peer'] / seconds['ours']:.1f}× (target 3×)"
    )


def lists(users: int, items: int) -> None:
    from implicit.cpu.als import AlternatingLeastSquares

    rng = np.random.default_rng(0)
    peer = AlternatingLeastSquares(WIDTH, num_threads=torch.get_num_threads())
    peer.user_factors = rng.standard_normal((users, WIDTH), np.float32)
    peer.item_factors = rng.standard_normal((items, WIDTH), np.float32)
    owners = np.r_[np.arange(users), rng.integers(users, size=users // 2)]
    uses = (np.ones(len(owners), np.float32), (owners, rng.integers(items, size=len(owners))))
    used, everyone, found = csr_array(uses, (users, items)), np.arange(users), {}
    scorer, liked = Scorer(peer.user_factors.__getitem__, peer.item_factors), csr_matrix(used)

    def ours():
        found["ours"] = top_k(scorer, used, everyone, K).columns

    def theirs():
        parts = np.array_split(everyone, max(1, users // 10_000))
        found["peer"] = np.vstack([peer.recommend(part, liked[part], K)[0] for part in parts])

    seconds = race({"ours": ours, "peer": theirs}, rounds=1)
    print(
        f"Top {K} of {items:,} items for {users:,} users: {seconds['ours']:.1f} s against "
        f"implicit's {seconds['peer']:.1f} s, {seconds['peer'] / seconds['ours']:.1f}× "
        f"(target 1×); {(found['ours'] == found['peer']).mean():.3%} of entries agree"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=2_187_334)
    parser.add_argument("--items", type=int, default=3000)
    arguments = parser.parse_args()
    print(f"{torch.get_num_threads()} threads on {os.cpu_count()} cores")
    attention()
    lists(arguments.users, arguments.items)
