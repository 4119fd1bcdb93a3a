"""From the dumps of a confounded world to a headline, or to the reason why there is none."""

import json

import pytest

import spillover
from spillover_graphlib.errors import Unanswerable


def studied(folder, world, users, quick):
    spillover.simulate("tweets", folder / "dumps", users=users, world=world, effect=0.1)
    spillover.ingest(folder / "dumps", folder / "lake")
    spillover.build(folder / "lake", settings={"build.topics": []})
    settings = quick.updated({"effects.top_hashtags": 1}).model_dump(exclude_unset=True)
    truth = json.loads((folder / "dumps" / "truth.json").read_text())
    return spillover.effects(folder / "lake", settings=settings), truth, settings


def verdicts(result):
    return result["checks"].query("study == 'all'").set_index("check")["passed"].to_dict()


@pytest.fixture(scope="module")
def hard(tmp_path_factory, quick):
    folder = tmp_path_factory.mktemp("everything")
    return folder / "lake", *studied(folder, "everything", 2000, quick)


def test_the_headline_is_right_where_comparing_people_is_wrong(hard):
    _, result, truth, _ = hard
    rows = result["effects"].query("study == 'all'").set_index(["estimator", "estimand"])
    assert list(rows.query("headline").index) == [("imputation", "att")]
    assert result.facts["ci_low"] < truth["effect"] < result.facts["ci_high"]
    assert rows.loc["cross_fitted_aipw", "att"]["ci_low"] > truth["effect"]
    assert result.facts["treated_units"] == pytest.approx(truth["treated_units"], abs=2)
    passed = verdicts(result)
    assert (passed["no_earlier_trend"], passed["later_exposure"]) == (True, False)
    assert "each author with themselves" in result.summary
    assert "no more than an association" in result.summary


def test_policy_does_not_call_a_confounded_comparison_causal(hard):
    result = spillover.policy(hard[0])
    assert not result["policy_values"]["supported"].any()
    assert "They are associations" in result.summary


def test_the_report_shows_the_event_study_and_the_checks(hard):
    lake = hard[0]
    spillover.report(lake)
    page = (lake / "report.html").read_text()
    for words in ("The outcome before and after treatment", "The checks", "FAILED", "Borusyak"):
        assert words in page


def test_authors_are_compared_even_where_people_cannot_be(hard, monkeypatch):
    def no_overlap(*_):
        raise Unanswerable("The arms do not overlap.")

    lake, usual, _, settings = hard
    monkeypatch.setattr("spillover_training.effects.job.Analysis.of", no_overlap)
    result = spillover.effects(lake, name="alone", settings=settings)
    assert list(result["effects"]["estimate"]) == [usual.facts["estimate"]]
    assert "People cannot be compared" in result.summary
    spillover.report(lake)
    assert "People cannot be compared" in (lake / "report.html").read_text()


def test_a_hidden_stance_among_single_posts_gives_no_headline(tmp_path, quick):
    result, _, _ = studied(tmp_path, "stance,single-posts", 3000, quick)
    assert not result["effects"]["headline"].any()
    assert result.facts["estimate"] is None
    assert verdicts(result)["later_exposure"] is False
    assert result.summary.startswith("No effect can be given of exposure to a hashtag")
    assert "later_exposure failed" in result.summary
