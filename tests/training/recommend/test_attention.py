import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from spillover_training.recommend.data.history import History
from spillover_training.recommend.models.links import edges_of, visible
from spillover_training.recommend.models.neural.attention import _Fused, attend_in_torch
from spillover_training.recommend.models.neural.attention_fair import AttentionRanker, fairest
from spillover_training.recommend.models.neural.examples import Examples
from spillover_training.recommend.models.neural.ranker import SoftmaxLoss
from spillover_training.recommend.models.neural.views import Instances, draw_instances


@given(st.integers(0, 10_000), st.integers(1, 3), st.integers(1, 4))
def test_the_fused_kernel_and_its_gradients_equal_torch(seed, paths, users):
    rng = np.random.default_rng(seed)
    indptr = np.r_[0, np.cumsum(rng.integers(0, 5, paths * users))]
    bags = np.r_[0, np.cumsum(rng.integers(1, 4, indptr[-1]))]
    shares, ages = (rng.random(size, np.float32) for size in (bags[-1], indptr[-1]))
    instances = Instances(
        indptr, bags, rng.integers(7, size=bags[-1], dtype=np.int32), shares, ages, ages
    )
    shapes = (7, 16), (paths, 2, 8), (paths * users, 2), (paths, 2), (paths * users, 16)
    *inputs, pull = (
        torch.tensor(rng.standard_normal(s, np.float32), requires_grad=True) for s in shapes
    )
    results = []
    for attend in (_Fused.apply, attend_in_torch):
        pooled, weights = attend(*inputs, instances)
        results.append([pooled, weights, *torch.autograd.grad((pooled * pull).sum(), inputs)])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@given(st.integers(0, 10_000), st.integers(1, 6), st.integers(1, 9))
def test_the_ranking_loss_and_its_gradients_equal_torch(seed, rows, columns):
    torch.manual_seed(seed)
    sides = [torch.randn(size, 3, requires_grad=True) for size in (rows, columns)]
    role, pull = torch.randint(3, (rows, columns)), torch.randn(rows)
    role[:, 0] = 1
    is_seen, is_target = role == 0, role == 1
    chances = (sides[0] @ sides[1].T).masked_fill(is_seen, -1e9).log_softmax(1)
    plain = -(chances * is_target).sum(1) / is_target.sum(1)
    fused = SoftmaxLoss.apply(*sides, torch.where(is_seen), torch.where(is_target))
    results = [[losses, *torch.autograd.grad(losses @ pull, sides)] for losses in (fused, plain)]
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.fixture(params=["timed", "untimed"])
def drawn(request, clubs, quick, read):
    corpus, _ = read(clubs[0] if request.param == "timed" else clubs[0].drop(columns="time"))
    history = History(corpus, corpus.valid_from, quick().recommend)
    examples = Examples(history)
    return history, examples.draw(np.arange(len(examples)), np.random.default_rng(0))


def test_a_target_is_hidden_from_every_path(drawn):
    history, batch = drawn
    instances, size = draw_instances(history, batch.view, 0), len(batch.periods)
    first_nodes = instances.slots[instances.bags[:-1]]
    assert instances.indptr[-1] > instances.indptr[size] > 0
    for row in range(size):
        own = batch.row == row
        seen, targets = (
            set(history.column[batch.use[own & m]]) for m in (batch.is_seen, batch.is_target)
        )
        direct, through = (
            set(first_nodes[slice(*instances.indptr[r : r + 2])]) for r in (row, size + row)
        )
        assert targets
        assert not targets & seen
        assert through <= direct == seen


def test_a_target_is_hidden_from_the_graph_of_the_baselines(drawn):
    history, batch = drawn
    adjacency = visible(history, edges_of(history), batch).graph().matrix().toarray()
    targets = batch.use[batch.is_target]
    assert adjacency.any()
    assert not adjacency[
        history.user[targets] + len(history.vocabulary), history.column[targets]
    ].any()


@pytest.mark.parametrize("aim", ["opportunity", "parity"])
def test_the_fairness_terms_follow_their_definitions(aim, drawn, quick):
    history = History(drawn[0].corpus, drawn[0].horizon, quick(fairness=aim).recommend)
    ranker = AttentionRanker(history, {"fairness": 2, "reads_group": False, "debias": "none"})
    few = torch.tensor(history.corpus.groups[drawn[1].view.users] == 0)
    users, losses = torch.randn(len(few), 16), torch.rand(len(few)) + few
    distances = [(users[side].mean(0) - users.mean(0)).norm() for side in (few, ~few)]
    term = losses[few].mean() - losses.mean() if aim == "opportunity" else sum(distances) / 2
    torch.testing.assert_close(ranker.penalty(drawn[1], users, users, losses), 2 * term)


def test_fairness_is_never_bought_by_serving_others_worse_or_with_much_accuracy():
    def frontier(*points):
        return [
            dict(zip(("ndcg", "worst_group_recall", "equal_opportunity"), p, strict=True))
            for p in points
        ]

    plain, levelled_down, costly = (0.5, 0.2, 0.3), (0.495, 0.19, 0.01), (0.4, 0.35, 0.0)
    assert fairest(frontier(plain, levelled_down, costly), "opportunity", 0.98) == 0
    assert (
        fairest(frontier(plain, levelled_down, (0.495, 0.3, 0.1), costly), "opportunity", 0.98) == 2
    )
    blind, sighted, fairer = (0.15, 0.24, 0.15), (0.2, 0.17, 0.28), (0.199, 0.22, 0.25)
    assert fairest(frontier(blind, sighted, fairer), "opportunity", 0.98) == 2
