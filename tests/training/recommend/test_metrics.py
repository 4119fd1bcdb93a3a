import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn import metrics as reference

from spillover_training.recommend.data.corpus import make_trails
from spillover_training.recommend.data.history import History
from spillover_training.recommend.evaluation import metrics
from spillover_training.recommend.evaluation.heldout import HeldOut
from spillover_training.recommend.evaluation.sentiment import sentiment_figures
from spillover_training.recommend.serving.scoring import Scorer, top_k


def table_scorer(table):
    return Scorer(table.astype(np.float32).__getitem__, np.eye(table.shape[1], dtype=np.float32))


@given(
    st.integers(0, 10_000), st.integers(1, 400), st.integers(1, 150), st.sampled_from([2, 10**6])
)
def test_top_k_equals_a_stable_sort(seed, items, k, levels):
    rng = np.random.default_rng(seed)
    table, barred = (
        rng.integers(levels, size=(6, items)),
        rng.random((6, items)) < rng.random((6, 1)),
    )
    found = top_k(table_scorer(table), csr_array(barred), np.arange(6), k).columns
    for row, scores, used in zip(found, table, barred, strict=True):
        best = [item for item in np.argsort(-scores, kind="stable") if not used[item]][:k]
        assert row.tolist() == best + [-1] * (k - len(best))


@given(st.lists(st.tuples(*[st.integers(0, n) for n in (2, 5, 9, 3)]), min_size=1, max_size=200))
def test_trails_are_sorted_by_user_and_time(rows):
    owner, at, end, via = np.array(rows).T
    trails = make_trails(3, owner, via, end, at)
    assert list(zip(trails.owners(), trails.at, trails.end, trails.via, strict=True)) == sorted(
        rows
    )


def test_marks_equal_scikit_learn(clubs, quick, read):
    corpus, _ = read(clubs[0])
    history = History(corpus, 50, quick().recommend)
    held, table = HeldOut(history, np.inf, 1000, 0), np.random.default_rng(0).random((153, 30))
    marks, used = held.mark(table_scorer(table), auc=True), history.matrix().toarray() > 0
    late = clubs[0][clubs[0]["time"] >= 50].groupby("user_id")["item_id"]
    assert len(late) == len(held.users)
    for place, (user_id, item_ids) in enumerate(late):
        user = int(user_id[1:])
        wanted = np.isin(history.catalogue, [int(item[1:]) for item in item_ids])[~used[user]]
        scores = table[user][~used[user]]
        hits = wanted[np.argsort(-scores)[:5]].sum()
        assert (marks.recall[place], marks.hr[place]) == (hits / len(item_ids), hits > 0)
        assert marks.ndcg[place] == pytest.approx(reference.ndcg_score([wanted], [scores], k=5))
        assert marks.auc[place] == pytest.approx(reference.roc_auc_score(wanted, scores))


def test_an_item_outside_the_catalogue_counts_as_a_miss(clubs, quick, read):
    history = History(read(clubs[0])[0], 50, quick(catalogue=5).recommend)
    held = HeldOut(history, np.inf, 1000, 0)
    found = held.mark(table_scorer(np.ones((153, 5)))).recall @ held.sizes
    late = clubs[0][clubs[0]["time"] >= 50]["item_id"].str[1:].astype(int)
    assert held.sizes.sum() == len(late)
    assert found == pytest.approx(late.isin(history.catalogue).sum())


@given(st.lists(st.tuples(st.integers(1, 50), st.integers(1, 4)), min_size=1, max_size=20))
def test_gini_is_half_the_relative_mean_difference(pairs):
    values, counts = np.array(pairs).T
    spread = np.repeat(values, counts)
    expected = abs(spread[:, None] - spread).mean() / spread.mean() / 2
    assert metrics.gini(values, counts[None])[0] == pytest.approx(expected)


def test_group_gaps_by_hand():
    groups, recall = np.array([0, 0, 1, 1, -1]), np.array([1, 0.5, 0.25, 0.25, 0])
    shown = metrics.exposure(np.array([[0, 1], [0, 1], [0, 2], [1, 3], [3, 2]]), 4)
    gaps = metrics.group_gaps(groups, recall, shown, np.ones((1, 5)))
    expected = {"worst_group_recall": 0.25, "equal_opportunity": 0.5, "demographic_parity": 0.5}
    assert {name: values[0] for name, values in gaps.items()} == expected


def test_intervals_of_a_mean_cover_it():
    rng, weights = np.random.default_rng(0), metrics.resamples(300, 0)
    found = [
        metrics.interval(metrics.means(1.0 * (rng.random(300) < 0.3), weights)) for _ in range(400)
    ]
    assert 0.9 < np.mean([low <= 0.3 <= high for _, low, high in found]) < 0.98


@pytest.mark.parametrize(
    "rates", [[0.3, 0.3], [0.1] * 12, [0.2, 0.5], [0.3] * 6 + [0.4] * 6], ids=str
)
def test_intervals_of_the_largest_gap_and_the_worst_group_cover_them(rates):
    rng, rates = np.random.default_rng(0), np.array(rates)
    groups = np.repeat(np.arange(len(rates)), [300, *[30] * (len(rates) - 1)])
    weights, covered = metrics.resamples(len(groups), 0), []
    for _ in range(300):
        found = metrics.GroupMeans(1.0 * (rng.random(len(groups)) < rates[groups]), groups, weights)
        pairs = (found.gap(), np.ptp(rates)), (found.least(), rates.min())
        covered.append([low <= truth <= high for (_, low, high), truth in pairs])
    assert np.mean(covered, axis=0).min() > 0.92


def test_the_gap_between_two_groups_has_the_textbook_interval():
    values, groups = np.repeat([1.0, 0, 1, 0], [300, 200, 200, 300]), np.repeat([0, 1], 500)
    found = metrics.GroupMeans(values, groups, metrics.resamples(1000, 0, 2000)).gap()
    margin = 1.96 * np.sqrt(2 * 0.24 / 500)
    assert found == pytest.approx((0.2, 0.2 - margin, 0.2 + margin), abs=0.003)


def test_sentiment_figures_equal_scikit_learn():
    rng = np.random.default_rng(0)
    truth, groups = rng.integers(4, size=200), rng.integers(2, size=200)
    chances = rng.integers(1, 5, (200, 4)) + 2.0 * np.eye(4)[truth]
    chances /= chances.sum(axis=1, keepdims=True)
    guess, drawn = chances.argmax(axis=1), metrics.resamples(200, 0)
    found = {f.metric: f.value for f in sentiment_figures(truth, chances, groups, drawn, 200)}
    macro = reference.precision_recall_fscore_support(truth, guess, average="macro")
    expected = dict(zip(("precision", "recall", "f1"), macro, strict=False)) | {
        "accuracy": reference.accuracy_score(truth, guess),
        "auc": reference.roc_auc_score(truth, chances, multi_class="ovr"),
        "equal_opportunity": np.ptp(
            [(guess[(groups == g) & (truth > 1)] > 1).mean() for g in (0, 1)]
        ),
    }
    assert {name: found[f"sentiment_{name}"] for name in expected} == pytest.approx(expected)
