"""Users' own questions in SQL, on an election that plants their answers and on their own tables."""

import json

import numpy as np
import pandas as pd
import pytest

import spillover
from spillover import InputError

HASHTAGS = {"treatment": "size(hashtags) > 0", "outcome": "ln(1 + retweets)"}
REPLIES = {
    "treatment": "first_day_replies > 0",
    "outcome": "next_week_posts > 0",
    "where": "post_number = 1",
}


@pytest.fixture(scope="module")
def election(tmp_path_factory):
    folder = tmp_path_factory.mktemp("questions")
    dumps, lake = folder / "dumps", folder / "lake"
    spillover.simulate("tweets", dumps, users=5000, world="questions")
    spillover.ingest(dumps, lake, accounts=dumps / "simulated-accounts.csv")
    tweets = spillover.open_lake(lake).read("tweets").to_pandas()
    labels = pd.DataFrame({"tweet_id": tweets["tweet_id"], "warm": tweets["sentiment"] > 0})
    labels.assign(stars=np.arange(len(labels)) % 3).to_csv(folder / "labels.csv", index=False)
    studies = {"replies": REPLIES, "labelled": {"treatment": "warm", "outcome": "stars / 2"}}
    settings = {"topics": [7], "labels": str(folder / "labels.csv"), "studies": studies}
    built = spillover.build(lake, settings={"build": settings})
    return lake, json.loads((dumps / "truth.json").read_text()), built


def figures(result, study="all"):
    """The headline, and the unadjusted difference."""
    rows = result["effects"].query("study == @study")
    return rows[rows["headline"]].iloc[0], rows.set_index("estimator").loc["difference_in_means"]


def near(row, truth):
    return abs(row["estimate"] - truth) < 3 * row["standard_error"]


def test_hashtags_and_retweets_by_party(election):
    lake, truth, _ = election
    result = spillover.effects(lake, **HASHTAGS, by="party")
    for party in "RD":
        found, naive = figures(result, party)
        planted = truth[f"hashtag_on_log_retweets_{party}"]
        assert found["estimator"] == "imputation"
        assert near(found, planted)
        assert naive["ci_low"] > planted + 0.2
    assert result.facts["groups_p_value"] < 0.01
    assert not {"post_hashtags", "retweets"} & set(result.facts["covariates"])
    spillover.report(lake)
    assert "The effect by party" in (lake / "report.html").read_text()


def test_retweeting_a_topic(election):
    lake, truth, _ = election
    found, _ = figures(spillover.effects(lake, exposure="topic = 3"))
    assert found["ci_low"] > 0
    assert near(found, truth["topic_on_sentiment"])


def test_a_reply_to_a_newcomer_as_a_named_study(election):
    lake, truth, _ = election
    result = spillover.effects(lake, study="replies")
    found, naive = figures(result)
    assert near(found, truth["reply_on_posting_again"])
    assert naive["estimate"] > found["estimate"] + 0.03
    assert set(result["effects"]["run_name"]) == {"replies"}


def test_what_followed_a_post_equals_a_loop(election):
    built = election[2]
    tweets = built["tweets"].query("not embedded").set_index("tweet_id")
    own, day = tweets.query("kind != 'retweet'"), pd.Timedelta(days=1)
    first = own.sort_values(["created_at", "tweet_id"]).drop_duplicates("user_id")
    last, cutoff = tweets["created_at"].max(), pd.Timestamp(built.facts["cutoff"])
    first = first[(first["created_at"] >= cutoff) & (first["created_at"] + 8 * day <= last)]
    units = built["study_units"].query("study == 'replies' and at >= @cutoff").set_index("tweet_id")
    assert sorted(units.index) == sorted(first.index)
    for tweet_id, post in first[::20].iterrows():
        since = own["created_at"] - post["created_at"]
        mine = own["user_id"] == post["user_id"]
        replied = ((own["replied_tweet_id"] == tweet_id) & ~mine & (since <= day)).any()
        again = (mine & (since > day) & (since <= 8 * day)).any()
        assert tuple(units.loc[tweet_id, ["treated", "outcome"]]) == (replied, again)


def test_labels_keep_their_types(election):
    built = election[2]
    units = built["study_units"].query("study == 'labelled'").merge(built["tweets"], on="tweet_id")
    assert (units["treated"] == (units["sentiment"] > 0)).all()
    assert set(units["outcome"]) == {0, 0.5, 1}
    assert units["post_sentiment"].isna().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"where": "partyy = 'R'"},
            "no column partyy. The columns are: .*first_day_replies.*party",
        ),
        ({"treatment": "retweets"}, "must be true or false"),
        ({"outcome": "text"}, "must be a number"),
        ({"outcome": "nonsense(retweets)"}, "nonsense"),
        ({"outcome": "cast(text AS int)"}, "fails on some row"),
        ({"by": "user_id"}, "a few large groups"),
        ({"treatment": "true", "exposure": "true"}, "not both"),
        ({"study": "absent"}, "it has: replies, labelled"),
    ],
)
def test_a_bad_question_gets_one_message(election, options, message):
    with pytest.raises(InputError, match=message):
        spillover.effects(election[0], **options)


@pytest.mark.parametrize(
    "text",
    [
        "x > 0; DROP TABLE tweets",
        "SELECT 1",
        "x IN (SELECT * FROM csv.`other.csv`)",
        "EXISTS (TABLE tweets)",
        "x = (FROM tweets SELECT max(x))",
        "java_method('java.lang.System', 'getenv') = ''",
        "`reflect`('java.lang.Math', 'random') > 0",
        "IDENTIFIER('ref' || 'lect')('a', 'b') = ''",
        "x = '${env:HOME}'",
        "rand() < 0.5",
        "x > avg(x) OVER ()",
        "(" * 3000 + "x" + ")" * 3000,
        "",
    ],
    ids=lambda text: text[:30],
)
def test_an_expression_is_an_expression_only(text):
    from spillover_jobs.studies.expressions import Expression

    with pytest.raises(InputError, match="The columns are: x"):
        Expression.parse("where", text, ["x"])


def test_where_and_by_on_a_table(tmp_path, quick):
    rng = np.random.default_rng(0)
    age, region = rng.uniform(10, 70, 1500), rng.choice(["north", "o'hare"], 1500)
    treated = rng.logistic(size=1500) < (age - 40) / 20
    gain = np.where(age < 18, 9, np.where(region == "north", 1, 2))
    outcome = age / 10 + treated * gain + rng.normal(size=1500)
    units = pd.DataFrame({"Age now": age, "region": region, "treated": treated, "y": outcome})
    config = quick.model_dump(exclude_unset=True)
    asked = {"units": units, "treatment": "treated", "outcome": "y", "config": config}
    result = spillover.effects(tmp_path, **asked, where="`age now` >= 18", by="Region")
    assert result.facts["units"] == (age >= 18).sum()
    assert near(figures(result, "north")[0], 1)
    assert near(figures(result, "o'hare")[0], 2)
    assert "estimates differ" in result.summary
