import json

import numpy as np
import pandas as pd
import pytest

from spillover.reporting.blocks import Chart, Grid
from spillover.reporting.sections.bounds import part
from spillover_graphlib.errors import InputError, Unanswerable
from spillover_graphlib.lake import step
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.settings import Settings
from spillover_training.bounds.job import bounds
from spillover_training.bounds.store import store_bounds

SETTINGS = Settings()


def interactions():
    """North likes vote 80% and rally 20%; South the reverse; ann and bo have no part in that."""
    blocks = [
        ("North", "vote", 80),
        ("North", "rally", 20),
        ("South", "vote", 10),
        ("South", "rally", 40),
    ]
    rows = [
        (f"{group}{item}{at}", item, group, float(at < likes))
        for group, item, likes in blocks
        for at in range(100 if group == "North" else 50)
    ]
    rows += [("ann", "vote", None, outcome) for outcome in (1, 0, 0, np.nan)]
    rows += [("ann", "rally", None, 1), ("bo", "news", "South", 1)]
    return pd.DataFrame(rows, columns=["user_id", "item_id", "group", "outcome"])


def stored(lake, log, settings=SETTINGS, name="log"):
    with step.begin(lake, "recommend", settings, name) as run:
        store_bounds(run, log)
        return run.commit("")


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    lake = Lake(tmp_path_factory.mktemp("bounds"))
    stored(lake, interactions())
    return lake


def test_a_group_by_hand(filled):
    result = bounds(filled, SETTINGS, items="#Vote, rally", group="north")
    # At Γ = 2 the unseen half likes vote 60% to 90%, and rally 10% to 40%.
    expected = {"estimate": 0.6, "low": 0.4, "high": 0.7, "manski_low": -0.2, "manski_high": 0.8}
    assert {key: result.facts[key] for key in expected} == pytest.approx(expected)
    # At Γ = 4 it may like vote 20% and rally 80%, which cancels the seen half.
    assert result.facts["breakeven_gamma"] == pytest.approx(4, abs=1e-5)
    assert 1 < result.facts["ci_breakeven_gamma"] < 4
    assert "vote beats rally until Γ = 4.00" in result.summary
    assert "for the group North (200 users)" in result.summary


def test_swapping_the_items_mirrors_the_answer(filled):
    one, other = (
        bounds(filled, SETTINGS, items=i).facts for i in ("vote,rally", ["rally", "vote"])
    )
    assert (one["low"], one["ci_low"]) == pytest.approx((-other["high"], -other["ci_high"]))
    assert one["breakeven_gamma"] == pytest.approx(other["breakeven_gamma"])
    assert json.loads(json.dumps(one)) == one


def test_a_user_is_judged_on_their_own_rows_with_unknown_outcomes_as_unseen(filled):
    result = bounds(filled, SETTINGS, items="vote,rally", user="ann")
    assert result.facts["estimate"] == pytest.approx(1 / 3 - 1)
    assert [item["share"] for item in result.facts["items"]] == [3 / 5, 1 / 5]
    assert "chance alone could explain" in result.summary


def test_a_group_figure_is_never_passed_off_as_the_user_s(filled):
    result = bounds(filled, SETTINGS, items="vote,rally", user="bo")
    assert [result.facts[key] for key in ("estimate", "low", "high")] == [None, -1, 1]
    assert result.facts["wider"]["estimate"] == pytest.approx(-0.6)
    assert "the group South (101 users), which is not this user's own" in result.summary


def test_stored_bounds_agree_with_the_command(filled):
    rows = filled.latest().read("bounds").to_pylist()
    assert (
        sorted(str(row["user_group"]) for row in rows) == ["None"] * 3 + ["North"] + ["South"] * 3
    )
    for row in rows:
        items = [row["item_id"], row["other_item_id"]]
        facts = bounds(filled, SETTINGS, items=items, group=row["user_group"]).facts
        assert row["estimate"] >= 0
        assert all(facts[key] == value for key, value in row.items() if not key.startswith("run_"))


def test_settings_apply_when_asking(filled):
    settings = SETTINGS.updated({"bounds.gamma": 1, "bounds.outcome_range": [0, 2]})
    facts = bounds(filled, settings, items="vote,rally", group="North").facts
    assert (facts["low"], facts["high"], facts["manski_high"]) == pytest.approx((0.6, 0.6, 1.3))
    with pytest.raises(Unanswerable, match="outcome_range"):
        bounds(filled, SETTINGS.updated({"bounds.outcome_range": [1, 5]}), items="vote,rally")


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"items": "vote"}, "two items"),
        ({"items": "vote,#VOTE"}, "twice"),
        ({"items": "vote,cats"}, "the item 'cats'"),
        ({"user": "cy"}, "the user 'cy'"),
        ({"group": "West"}, "Its groups: North, South"),
        ({"user": "ann", "group": "North"}, "not both"),
        ({"name": "other"}, "no recommend run called 'other'"),
    ],
)
def test_a_bad_question_is_named(filled, asked, message):
    with pytest.raises(InputError, match=message):
        bounds(filled, SETTINGS, **{"items": "vote,rally"} | asked)


@pytest.mark.parametrize("outcome", [1.0, np.nan, None])
def test_a_log_without_negatives_is_declined(lake, outcome):
    result = stored(lake, interactions().assign(outcome=outcome))
    assert "negatives" in result.facts["bounds_declined"]
    assert part(result.tables, lake.last("recommend")) is None
    with pytest.raises(Unanswerable, match="negatives"):
        bounds(lake, SETTINGS, items="vote,rally")


@pytest.mark.parametrize("rows", [0, 2])
def test_thin_logs_are_stored_without_error(lake, rows):
    log = interactions().assign(group=None)[79 : 79 + rows].astype({"item_id": "category"})
    result = stored(lake, log)
    assert (len(result["item_bounds"]), len(result["bounds"])) == (rows // 2, 0)


def test_the_report_leads_with_the_two_most_used_items(filled):
    commit = filled.last("recommend")
    opening, chart, firmest, by_group = part(filled.at(commit), commit).blocks
    assert "vote beats rally until" in opening
    assert (type(chart), type(firmest)) == (Chart, Grid)
    assert by_group.rows[["Group", "Ahead"]].values.tolist() == [
        ["North", "vote"],
        ["South", "rally"],
    ]
