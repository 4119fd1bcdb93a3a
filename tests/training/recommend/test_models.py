"""The contract that every recommender keeps."""

import numpy as np
import pytest

from spillover_training.recommend.data.history import History
from spillover_training.recommend.evaluation.heldout import HeldOut
from spillover_training.recommend.models.base import Trial
from spillover_training.recommend.models.registry import MODELS
from spillover_training.recommend.serving.scoring import top_k
from spillover_training.runtime.worker import Worker


def scores(scorer, users):
    return np.vstack([block.copy() for _, block in scorer.blocks(np.asarray(users))])


def tuned(name, corpus, settings):
    history = History(corpus, corpus.valid_from, settings.recommend)
    valid = HeldOut(history, corpus.test_from, 1000, 0)
    trained = MODELS[name].tune(Trial(Worker(), name, history, 0, valid), valid)
    return history, valid, trained


@pytest.fixture(scope="module", params=MODELS)
def fitted(request, clubs, quick, read):
    corpus, _ = read(clubs[0])
    history, valid, trained = tuned(request.param, corpus, quick(fairness_weights=[0.5], steps=50))
    return request.param, history, valid, trained, MODELS[request.param].scorer(history, trained)


def test_everyone_gets_a_full_list_of_unused_items(fitted):
    _, history, _, _, scorer = fitted
    assert {0, 1} <= set(history.activity)
    lists = top_k(scorer, history.barred, np.arange(history.corpus.users), 5)
    assert np.isfinite(lists.scores).all()
    for row, used in zip(lists.columns, history.matrix().toarray(), strict=True):
        assert len(set(row)) == 5
        assert not used[row].any()


def test_finds_the_clubs(fitted):
    name, _, valid, _, scorer = fitted
    auc = np.nanmean(valid.mark(scorer, auc=True).auc)
    # One club is a group, which these two are meant to hide.
    least = 0.6 if name in ("fairgnn", "fairhin") else 0.75
    assert auc < 0.6 if name == "popularity" else auc > least


def test_scores_do_not_depend_on_who_shares_the_batch(fitted):
    *_, scorer = fitted
    together = scores(scorer, range(153))
    for users in ([152], [40], [77, 3, 40]):
        np.testing.assert_allclose(scores(scorer, users), together[users], atol=1e-4)


def test_the_same_weights_come_back_whatever_is_held_out(fitted, clubs, read):
    """Held-out rows get other users and items, new ones too: edges, paths and popularity change."""
    name, history, _, trained, _ = fitted
    rows = clubs[0].copy()
    late = rows["time"] >= history.horizon
    rng = np.random.default_rng(1)
    rows.loc[late, "user_id"] = rng.permutation(rows["user_id"][late])
    rows.loc[late, "item_id"] = rng.choice(["a", "i00", "i15x", "i29", "z"], late.sum())
    other = History(read(rows)[0], history.horizon, history.settings)
    model, options = MODELS[name], trained.options | {"epochs": 2}
    first, second = (
        scores(model.scorer(h, model.train(Trial(Worker(), name, h, 0), options)), range(153))
        for h in (history, other)
    )
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("name", ["ease", "ials", "attention_fair", "gcn", "lightgcn", "dhne"])
def test_finds_the_clubs_without_times(name, clubs, quick, read):
    corpus, _ = read(clubs[0].drop(columns="time"))
    history, valid, trained = tuned(name, corpus, quick(fairness_weights=[0]))
    assert np.nanmean(valid.mark(MODELS[name].scorer(history, trained), auc=True).auc) > 0.75


def test_ease_is_a_ridge_regression_of_each_item_on_the_others(clubs, quick, read):
    history, _, trained = tuned("ease", read(clubs[0])[0], quick())
    uses, expected = history.matrix().toarray().astype(float), []
    for item in range(30):
        others = np.delete(uses, item, axis=1)
        gram = others.T @ others + trained.options["ridge"] * np.eye(29)
        expected.append(others @ np.linalg.solve(gram, others.T @ uses[:, item]))
    found = scores(MODELS["ease"].scorer(history, trained), range(153))
    np.testing.assert_allclose(found, np.transpose(expected), atol=1e-4)


def test_balanced_ease_is_a_weighted_ridge_regression(clubs, quick, read):
    history, _, trained = tuned("balanced_ease", read(clubs[0])[0], quick())
    uses = history.matrix().toarray().astype(float)
    uses = uses[uses.any(axis=1)]
    weighted = uses / np.sqrt(uses.sum(axis=1, keepdims=True))
    gram = uses.T @ weighted * uses.sum() / weighted.sum()
    ridges = trained.options["ridge"] * np.sqrt(gram.diagonal() + 0.1)
    expected = np.linalg.solve(gram + np.diag(ridges), gram) * (1 - np.eye(30))
    np.testing.assert_allclose(trained.weights["links"], expected, atol=1e-5)


def test_ials_solves_the_weighted_least_squares_of_each_user(clubs, quick, read):
    history, _, trained = tuned("ials", read(clubs[0])[0], quick())
    items, options = trained.weights["item_factors"].astype(float), trained.options
    found = scores(MODELS["ials"].scorer(history, trained), range(153))
    for row, used in zip(found, history.matrix().toarray(), strict=True):
        weighted = items.T * (1 + options["confidence"] * used)
        user = np.linalg.solve(weighted @ items + options["ridge"] * np.eye(16), weighted @ used)
        np.testing.assert_allclose(row, items @ user, atol=2e-3)
