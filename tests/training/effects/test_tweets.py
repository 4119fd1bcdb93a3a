"""The command on a build's tables."""

import numpy as np
import pandas as pd
import pytest

from spillover.simulators.study import simulate_study
from spillover_graphlib.errors import InputError, Unanswerable
from spillover_graphlib.lake import step
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.schemas import build as tables
from spillover_graphlib.schemas.ingest import ACCOUNTS
from spillover_training.effects.job import effects

CUTOFF = pd.Timestamp("2019-04-01", tz="UTC")
DAY = pd.Timedelta(days=1)
EFFECTS = {"all": 0.05, "vote": 0.25, "rare": 0.15}


def write_build(lake, settings, *, later_retweets=0, treated_authors=None):
    """Posts on three hashtags, by authors whose party comes from `--accounts`."""
    simulated, rng = simulate_study(1200, 0, effect=0, posts=2, degree=3), np.random.default_rng(0)
    authors, posts = simulated.authors, simulated.posts
    ids = authors.index.astype(str)
    if treated_authors:
        posts["treated"] = posts["author"] < treated_authors
    hashtag = pd.Series(rng.choice(list(EFFECTS), len(posts), p=[0.5, 0.49, 0.01]))
    exposures = {
        "unit_id": posts.index.astype(str) + "#" + hashtag,
        "user_id": ids[posts["author"]],
        "node": posts["author"],
        "hashtag": hashtag,
        "at": CUTOFF + DAY * rng.integers(30, size=len(posts)),
        "treated": posts["treated"],
        "neighbour_exposure": posts["exposure"],
        "outcome": posts["outcome"] / 12 + posts["treated"] * hashtag.map(EFFECTS),
    }
    covariates = {
        "node": authors.index,
        "has_history": authors.index % 4 > 0,
        "account_age_days": authors["x1"],
        "retweeted_sentiment": authors["x2"],
        "topics": [[share, 1 - share] for share in authors["x3"] / 10 + 0.5],
        "mean_sentiment": authors["x1"] / 10 + rng.normal(0, 0.1, len(ids)),
    }
    later = pd.DataFrame(rng.integers(len(ids), size=(later_retweets, 2)), columns=["src", "dst"])
    earlier = simulated.edges.set_axis(["src", "dst"], axis=1)
    events = pd.concat([earlier.assign(at=CUTOFF - DAY), later.assign(at=CUTOFF)])
    with step.begin(lake, "build", settings) as build:
        build.facts["cutoff"] = CUTOFF.isoformat()
        build.replace(
            tables.NODES, pd.DataFrame({"type": "user", "node": authors.index, "key": ids})
        )
        build.replace(tables.EVENTS, events.assign(relation="retweeted_account"))
        for table, columns in ((tables.EXPOSURES, exposures), (tables.USER_COVARIATES, covariates)):
            build.replace(table, pd.DataFrame(columns).sample(frac=1, random_state=later_retweets))
        party = {"user_id": ids, "attribute": "party", "value": authors["kind"]}
        build.replace(ACCOUNTS, pd.DataFrame(party))
        build.commit("")
    return hashtag.map(EFFECTS).mean()


@pytest.fixture(scope="module")
def studied(tmp_path_factory, quick):
    lake = Lake(tmp_path_factory.mktemp("tweets"))
    return write_build(lake, quick), effects(lake, quick)


def test_the_pooled_study_and_each_hashtag_find_their_effects(studied):
    pooled, result = studied
    rows = result["effects"].query("headline").set_index("study")
    truths = {"all": pooled, "#all": EFFECTS["all"], "vote": EFFECTS["vote"]}
    assert sorted(rows.index) == sorted(truths)
    for study, truth in truths.items():
        assert 0 < rows.loc[study, "ci_low"] < truth < rows.loc[study, "ci_high"]
    for table in ("balance", "overlap", "sensitivity"):
        assert set(result[table]["study"]) == set(truths)
    assert "at least 15" in result.facts["declined_studies"]["rare"]


def test_the_summary_says_what_the_figure_rests_on(studied):
    _, result = studied
    assert {"account_party", "hashtag", "days_since_cutoff", "topic_0"} < set(
        result.facts["covariates"]
    )
    for words in ("One negative control passes", "history before", "who posts", "own: #rare"):
        assert words in result.summary


def test_retweets_from_the_cutoff_on_and_row_order_change_nothing(studied, lake, quick):
    write_build(lake, quick, later_retweets=500)
    assert effects(lake, quick).summary == studied[1].summary


def test_two_ray_workers_give_the_same_estimates(studied, lake, quick, ray_cluster):
    write_build(lake, quick)
    shared = effects(lake, quick.updated({"training.workers": 2}))
    one, other = (result["effects"]["estimate"] for result in (studied[1], shared))
    np.testing.assert_allclose(other, one, atol=1e-4)


def test_many_units_from_few_authors_are_declined(lake, quick):
    write_build(lake, quick, treated_authors=14)
    with pytest.raises(Unanswerable, match="14 treated and 1,186 untreated authors"):
        effects(lake, quick)


def test_a_lake_without_a_build(lake, quick):
    with pytest.raises(InputError, match="spillover build"):
        effects(lake, quick)
