from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from spillover.reporting.sections.recommend import part
from spillover_graphlib.errors import InputError, Unanswerable
from spillover_graphlib.lake.snapshot import Lake
from spillover_training.recommend.data.history import History
from spillover_training.recommend.job import recommend
from spillover_training.recommend.models.base import Trained
from spillover_training.recommend.models.registry import SCALABLE
from spillover_training.recommend.serving import lists
from spillover_training.runtime.worker import Worker


def lists_of(result):
    columns = ["user_id", "rank", "item_id", "score"]
    return result["recommendations"][columns].sort_values(columns, ignore_index=True)


@pytest.fixture(scope="module")
def run(tmp_path_factory, clubs, quick):
    lake = Lake(tmp_path_factory.mktemp("lake"))
    tables = {"interactions": clubs[0], "users": clubs[1], "group": "side"}
    return lake, recommend(lake, quick(serve="blend"), name="../clubs", **tables)


def test_lists_cover_every_user_and_hold_nothing_used(run, clubs):
    lists = lists_of(run[1])
    assert lists.groupby("user_id")["rank"].agg(tuple).to_dict() == dict.fromkeys(
        clubs[1]["user_id"], (1, 2, 3, 4, 5)
    )
    assert lists.merge(clubs[0]).empty
    assert (lists.groupby("user_id")["score"].diff().dropna() <= 0).all()
    first = lists[(lists["rank"] == 1) & lists["user_id"].between("u009", "u149")]
    assert (
        first["user_id"].str[1:].astype(int) % 3 == first["item_id"].str[1].astype(int)
    ).mean() > 0.95


def test_metrics_have_intervals_slices_and_one_served_model(run):
    metrics = run[1]["recommendation_metrics"]
    assert set(metrics["model"]) == {*SCALABLE, "blend"}
    assert set(metrics[metrics["served"]]["model"]) == {"blend"}
    assert {"all", "few", "many", "activity 2-4"} <= set(metrics["slice"])
    assert metrics["value"].between(metrics["ci_low"], metrics["ci_high"]).all()
    values = metrics.set_index(["slice", "metric", "model", "split"])["value"].sort_index()
    gap = abs(values["few", "recall@5"] - values["many", "recall@5"])
    np.testing.assert_allclose(values["all", "equal_opportunity@5"], gap)
    frontier = run[1]["fairness_frontier"]
    assert len(frontier) == 3
    assert frontier["chosen"].sum() == 1


def test_explanations_name_what_the_user_used(run, clubs):
    why = run[1]["recommendation_explanations"]
    assert why.groupby("user_id")["weight"].sum().between(0, 1.001).all()
    own = why[why["metapath"] == "user-item"].rename(columns={"node_id": "item_id"})
    assert len(own.merge(clubs[0])) == 150


def test_the_order_of_rows_does_not_matter(run, lake, clubs, quick):
    tables = {"interactions": clubs[0][::-1], "users": clubs[1][::-1], "group": "side"}
    again = recommend(lake, quick(serve="blend"), **tables)
    pd.testing.assert_frame_equal(lists_of(again), lists_of(run[1]))


def test_a_saved_recommender_repeats_its_lists_and_scores_newer_data(run, clubs, quick):
    lake, first = run
    with pytest.raises(InputError, match="dimensions=16, which cannot change"):
        recommend(lake, quick(saved="../clubs", dimensions=64), interactions=clubs[0])
    settings = quick(saved="../clubs")
    same = recommend(lake, settings, name="again", interactions=clubs[0], users=clubs[1])
    pd.testing.assert_frame_equal(lists_of(same), lists_of(first))

    news = [("a", "i10", 101), ("a", "i11", 101), ("a", "i12", 101), ("b", "brand new", 101)]
    rows = pd.concat([clubs[0], pd.DataFrame(news, columns=clubs[0].columns)])
    newer = recommend(lake, settings, name="again", interactions=rows, users=clubs[1])
    offered = lists_of(newer).query("user_id == 'a'")["item_id"]
    assert offered.between("i13", "i19").all()
    assert newer["recommendation_metrics"].empty
    assert len(list(Path(lake.path("models")).glob("*/*.safetensors"))) == 2
    assert "not tested" in part(newer.tables, lake.last("recommend")).blocks[0]


def test_the_report_states_the_served_recall(run):
    lake, result = run
    section = part(result.tables, lake.last("recommend", "../clubs"))
    wanted = "served and split == 'test' and slice == 'all' and metric == 'recall@5'"
    recall = result["recommendation_metrics"].query(wanted)["value"].item()
    assert f"{recall:.1%}" in section.answers[0].finding
    titles = [getattr(block, "title", "") for block in section.blocks]
    assert {"The leaderboard", "What fairness costs", "A few lists"} <= set(titles)


def test_the_test_split_decides_nothing(lake, clubs, quick):
    rows = clubs[0].drop(columns="time")
    rows = rows.assign(
        split=np.resize(["Train", "train", "validation", "train", "TEST"], len(rows))
    )
    changed = rows.assign(item_id=rows["item_id"].where(rows["split"] != "TEST", "unheard of"))
    runs = [recommend(lake, quick(), interactions=table) for table in (rows, changed)]
    columns = ["model", "slice", "metric", "value"]
    first, second = (
        run["recommendation_metrics"]
        .query("split == 'valid'")[columns]
        .sort_values(columns, ignore_index=True)
        for run in runs
    )
    pd.testing.assert_frame_equal(first, second)
    assert runs[0].facts["options"] == runs[1].facts["options"]
    assert (
        not runs[1]["recommendation_metrics"]
        .query("split == 'test' and metric == 'hr@5'")["value"]
        .any()
    )


def test_a_split_column_keeps_times_only_if_it_follows_them(clubs, read):
    rows = clubs[0].sort_values("time")
    eras = np.repeat(["train", "valid", "test"], [len(rows) - 200, 100, 100])
    assert read(rows.assign(split=eras))[0].timed
    mixed, _ = read(rows.assign(split=np.random.default_rng(0).permutation(eras)))
    assert not mixed.timed
    assert np.bincount(mixed.log.at.astype(int)).tolist() == [len(rows) - 200, 100, 100]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda rows: rows.rename(columns={"time": "Timestamp"}), "split by time"),
        (lambda rows: rows.assign(time=rows["time"] // 50), "split at random"),
        (
            lambda rows: rows.assign(split=np.resize(["train", "train", "valid"], len(rows))),
            "the test drawn at random",
        ),
    ],
)
def test_the_summary_and_the_report_say_how_the_split_was_made(change, words, lake, clubs, quick):
    result = recommend(lake, quick(models="popularity"), interactions=change(clubs[0]))
    assert words in result.summary
    assert words.removeprefix("split") in part(result.tables, lake.last("recommend")).methods


def test_two_ray_workers_list_everyone_and_agree_with_one(run, lake, clubs, quick, ray_cluster):
    settings = quick(serve="blend").updated({"training.workers": 2})
    shared = recommend(lake, settings, interactions=clubs[0], users=clubs[1], group="side")
    lists = lists_of(shared)
    pd.testing.assert_frame_equal(lists.iloc[:, :2], lists_of(run[1]).iloc[:, :2])
    assert lists.merge(clubs[0]).empty
    assert shared["recommendation_explanations"]["user_id"].nunique() == 150
    one, two = (
        result["recommendation_metrics"]
        .query("split == 'test' and slice == 'all' and metric == 'ndcg@5'")
        .set_index("model")["value"]
        .sort_index()
        for result in (run[1], shared)
    )
    drawn = ["attention_fair", "blend"]  # Each worker draws its own batches.
    np.testing.assert_allclose(two.drop(drawn), one.drop(drawn), atol=0.01)
    np.testing.assert_allclose(two[drawn], one[drawn], atol=0.1)


def test_only_the_first_worker_keeps_the_lists(clubs, quick, read, monkeypatch):
    history = History(read(clubs[0])[0], np.inf, quick().recommend)
    popular = lists.Recommender("popularity", {"popularity": Trained({"half_life": None})}, None)
    whole = lists.serve(Worker(), history, popular).parts[0].lists.columns
    rounds = []

    def share(worker, function, items):
        rounds.append(len(items))
        return [function(worker, item) for item in items]

    monkeypatch.setattr(Worker, "share", share)
    monkeypatch.setattr(lists, "_USERS_IN_A_PART", 35)
    monkeypatch.setattr(lists, "_PARTS_IN_A_ROUND", 1)
    first, second = (lists.serve(Worker(rank=r, count=2), history, popular) for r in (0, 1))
    np.testing.assert_array_equal(np.vstack([part.lists.columns for part in first.parts]), whole)
    assert (second.parts, rounds) == ([], [2, 2, 1] * 2)


def test_a_blend_of_nothing_is_refused(quick):
    with pytest.raises(InputError, match="add another model"):
        quick(models="popularity", serve="blend", debias="pd")


@pytest.mark.parametrize(("prefix", "is_offered_self"), [("account", False), ("", True)])
def test_an_account_is_not_offered_itself(prefix, is_offered_self, lake, quick):
    pairs = [(f"{prefix}{n}", f"{prefix}{(n + step) % 8}") for n in range(8) for step in (1, 2)]
    rows = pd.DataFrame(pairs, columns=["user_id", "item_id"])
    lists = lists_of(recommend(lake, quick(models="popularity", k=8), interactions=rows))
    assert (lists["user_id"] == lists["item_id"]).any() == is_offered_self


def test_an_unused_item_is_placed_by_its_attributes(lake, clubs, quick):
    items = pd.DataFrame({"id": [f"i{item:02}" for item in range(30)] + ["new0", "new1", "new2"]})
    items["shelf"] = [*np.repeat(list("abc"), 10), *"abc"]
    settings = quick(models="attention_fair", k=40)
    lists = lists_of(recommend(lake, settings, interactions=clubs[0], items=items))
    first = lists[lists["item_id"].str.startswith("new")].groupby("user_id")["item_id"].first()
    assert (first.index.str[1:].astype(int) % 3 == first.str[3].astype(int)).mean() > 0.9


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda rows: rows.drop(columns="item_id"), {}, "item_id"),
        (lambda rows: rows.assign(split="holdout"), {}, "write train, valid or test"),
        (lambda rows: rows.assign(split="test"), {}, "nothing to train on"),
        (lambda rows: rows.assign(time=rows["time"].shift()), {}, "have no time"),
        (lambda rows: rows.assign(time=rows["time"].shift(fill_value=np.inf)), {}, "infinite"),
        (lambda rows: rows, {"group": "party"}, "--group names party"),
        (lambda rows: rows.assign(g=rows["item_id"]), {"group": "g"}, "more than one g"),
        (lambda rows: rows, {"users": pd.DataFrame({"user_id": ["7"], "a": [1]})}, "the same way"),
    ],
)
def test_bad_input_names_its_cause(change, options, message, lake, clubs, quick):
    with pytest.raises(InputError, match=message):
        recommend(lake, quick(), interactions=change(clubs[0]), **options)


def test_too_little_data_is_declined(lake, clubs, quick):
    with pytest.raises(Unanswerable, match="at least 10"):
        recommend(lake, quick(), interactions=clubs[0][:9])


@pytest.mark.parametrize("seed", range(6))
def test_tiny_tables_get_lists(seed, lake, quick):
    rng = np.random.default_rng(seed)
    users, items = [(1, 12), (12, 2), (4, 4)][seed % 3]
    pairs = rng.choice(users * items, 11, replace=False)
    rows = pd.DataFrame({"user_id": pairs // items, "item_id": pairs % items}).astype(str)
    result = recommend(
        lake, quick(steps=2), interactions=rows.assign(time=rng.integers(1 + seed, size=11))
    )
    unused = rows["user_id"].nunique() * rows["item_id"].nunique() - 11
    assert len(lists_of(result)) == unused
    assert part(result.tables, lake.last("recommend")).answers
