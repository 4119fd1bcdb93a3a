import os
import shutil

import pandas as pd
import pytest

from spillover_graphlib.errors import InputError
from spillover_graphlib.lake import step
from spillover_graphlib.lake.delta import data_files
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.schemas import ingest as schemas
from spillover_graphlib.settings import Settings
from spillover_jobs.forget.job import forget_accounts
from spillover_jobs.ingest import job
from spillover_jobs.ingest.listing import Pending, pending_files
from tests.jobs.readers.samples import deletion, lines, retweet, status
from tests.lake.lakes import traces

WHOLE = status(1, 1, "a good day, all told #Vote", tags=["Vote"])
SHORT = status(1, 1, "a good…", truncated=True)
DOOMED = status(3, 3, "regret")
MONDAY = (
    SHORT,
    retweet(2, 2, SHORT),
    DOOMED,
    retweet(4, 2, DOOMED),
    deletion(7),
    status(5, 4, "hi @User1", mentions=[1]),
)
TUESDAY = (
    retweet(6, 5, WHOLE),
    status(7, 5),
    deletion(3),
    retweet(8, 2, status(9, 6, "bad", minute=0)),
    MONDAY[-1],
)


def ingest(lake, *dumps, accounts=None, **options):
    return job.ingest(lake, Settings().updated({"ingest": options}), dumps=dumps, accounts=accounts)


def rows(lake, table):
    found = lake.latest().read(table).to_pylist()
    return (
        {next(iter(row.values())): row for row in found} if table in ("tweets", "users") else found
    )


def files_of(lake):
    walk = os.walk(lake.uri)
    return {f"{folder}/{name}" for folder, _, names in walk for name in names}


@pytest.fixture(scope="module")
def both_days(tmp_path_factory):
    folder = tmp_path_factory.mktemp("it's a week")
    (folder / "monday").write_bytes(lines(*MONDAY))
    (folder / "tuesday").write_bytes(lines(*TUESDAY, b'{"user": {"id_str": "901", "scr'))
    (folder / "README").write_text("Two days.")
    lake = Lake(folder / "lake")
    accounts = pd.DataFrame({"user_id": ["901", "902"], "party": ["a", "b"]})
    return lake, folder, ingest(lake, folder, accounts=accounts)


def test_the_best_copy_wins_and_retweets_carry_it(both_days):
    lake, _, result = both_days
    tweets = rows(lake, "tweets")
    assert len(result["tweets"]) == len(tweets)
    assert {key: row["embedded"] for key, row in tweets.items()} == dict.fromkeys(
        "12568", False
    ) | {"9": True}
    for key in "126":
        assert [tweets[key][name] for name in ("text", "hashtags", "sentiment")] == [
            WHOLE["text"],
            ["vote"],
            0.4404,
        ]
    assert rows(lake, "users")["902"]["followers"] == 8


def test_every_record_is_accounted_for(both_days):
    lake, folder, result = both_days
    counts = {
        os.path.basename(row["path"]): [
            row[name] for name in ("format", "records", "read", "notices", "rejected")
        ]
        for row in rows(lake, "dump_files")
    }
    assert counts == {
        "README": [None, 0, 0, 0, 0],
        "monday": ["v1.1", 6, 5, 1, 0],
        "tuesday": ["v1.1", 6, 4, 1, 1],
    }
    assert [(row["path"], row["record"]) for row in rows(lake, "rejects")] == [
        (f"{folder}/tuesday", 6)
    ]
    assert "1 duplicate," in result.summary
    assert f"Skipped {folder}/README" in result.summary


def test_tables_keep_their_declared_schema_and_protocol(both_days):
    for table in schemas.TABLES:
        delta = both_days[0].delta(table)
        declared = [(field.name, field.metadata[b"comment"].decode()) for field in table.columns]
        assert [
            (field.name, field.metadata["comment"]) for field in delta.schema().fields
        ] == declared
        assert delta.protocol().min_reader_version == 1


def test_a_day_has_files_of_its_own_which_a_later_day_leaves_alone(lake, write, monkeypatch):
    def files():
        found = data_files(lake.existing(schemas.TWEETS)).to_pylist()
        assert all(f["min.created_at"].date() == f["max.created_at"].date() for f in found)
        return {file["path"]: file["num_records"] for file in found}

    monkeypatch.setattr("spillover_jobs.ingest.load._INCREMENTAL_SHARE", 100)
    old = [status(n, text="secret words", minute=n * 360) for n in range(1, 12)]
    ingest(lake, write("first", *old))
    first = files()
    assert sorted(first.values()) == [3, 4, 4]
    ingest(lake, write("next", *(retweet(5000 + n, 2, old[n]) for n in range(11))))
    assert [rows for path, rows in files().items() if path not in first] == [11]
    assert files().items() > first.items()
    assert not [name for name in traces(lake, "secret") if "_delta_log" in name]


def test_a_rerun_starts_nothing_and_writes_nothing(both_days, monkeypatch):
    lake, folder, _ = both_days
    monkeypatch.setattr("spillover_jobs.spark.engine.spark_session", None)
    before = files_of(lake)
    os.utime(folder / "monday", (1, 1))
    assert pending_files(lake) == Pending([], [], [])
    result = ingest(lake, folder)
    assert (files_of(lake), len(result["tweets"])) == (before, 6)
    assert result.summary.startswith("No new or changed dumps.")


@pytest.mark.parametrize(
    "days", [(MONDAY, TUESDAY), (TUESDAY, MONDAY)], ids=["forwards", "backwards"]
)
def test_days_in_any_order_equal_both_at_once(both_days, lake, dumps, write, monkeypatch, days):
    monkeypatch.setattr("spillover_jobs.ingest.load._INCREMENTAL_SHARE", 100)
    write("first", *days[0])
    second = write("it's second", *days[1][:2])
    ingest(lake, dumps)
    write(second.name, *days[1])
    third = write("third", b"Notes.")
    assert pending_files(lake) == Pending([str(third)], [str(second)], [])
    result = ingest(lake, dumps)
    for table in "tweets", "users":
        assert rows(lake, table) == rows(both_days[0], table)
        assert len(result[table]) == len(rows(lake, table))
    assert result.facts["new"]["files"] == 1


def test_handles_are_joined_to_ids_and_own_scores_are_kept(lake, dumps, write):
    write("api", status(1, 1, mentions=[2], mood=0.5))
    write(
        "sheet.csv",
        b"text,created,id,screenName,isRetweet,mood",
        b"RT @user2: hi,2019-01-01,2,USER1,TRUE,negative",
        b"RT @other: hi,2019-01-01,3,ann,TRUE,",
    )
    ingest(lake, dumps, sentiment_column="mood")
    found = {
        key: (row["user_id"], row["retweeted_user_id"], row["sentiment"])
        for key, row in rows(lake, "tweets").items()
    }
    assert found == {
        "1": ("901", None, 0.5),
        "2": ("901", "902", -1),
        "3": ("@ann", "@other", None),
    }
    assert set(rows(lake, "users")) == {"901", "@ann"}


def test_a_reddit_comment_keeps_the_author_that_a_later_dump_lacks(lake, write):
    comment = {"id": "x", "body": "hi", "link_id": "t3_a", "created_utc": 1_655_000_000}
    ingest(lake, write("both", comment | {"author": "ann"}, comment | {"author": "[deleted]"}))
    assert rows(lake, "tweets")["reddit:t1_x"]["user_id"] == "reddit:ann"


def test_tweets_that_share_an_id_are_not_taken_for_duplicates(lake, dumps, write):
    header = b"id,from_user_name,created_at,text"
    write("monday.csv", header, b"1,ann,2019-04-08 10:00,rain")
    write("tuesday.csv", header, b"1,bob,2019-04-09 09:00,sun")
    with pytest.raises(InputError, match=r"the id 1 in .*monday.csv and .*tuesday.csv"):
        ingest(lake, dumps)
    assert lake.commits() == []


def test_a_large_file_that_cannot_be_unpacked_is_more_than_one_reject(lake, dumps, write):
    write("good", *map(status, range(1, 30)))
    write("half.zip", b"PK\x03\x04" + bytes(50_000))
    with pytest.raises(InputError, match=r"49,975 of .* new bytes .*half.zip"):
        ingest(lake, dumps)


def test_attributes_given_by_handle_reach_the_account(both_days, lake):
    shutil.copytree(both_days[0].uri, lake.uri)
    given = pd.DataFrame({"user_id": ["@USER1", "@user2", "902", "@gone"], "party": list("abcd")})
    result = ingest(lake, accounts=given)
    found = {row["user_id"]: row["value"] for row in rows(lake, "accounts")}
    assert found == {"901": "a", "902": "c", "@gone": "d"}
    assert "3 accounts, 2 of them in the dumps" in result.summary
    commits = lake.commits()
    ingest(lake, accounts=given)
    assert lake.commits() == commits


def test_mostly_unreadable_input_fails_and_leaves_no_rows(lake, write):
    dump = write("broken", *[status(1)] * 20, *[b'{"id_str": "cut'] * 10)
    with pytest.raises(InputError, match=r"10 of 30 new records.*broken; on line 21"):
        ingest(lake, dump)
    assert lake.commits() == []
    assert not [name for name in files_of(lake) if name.endswith(".parquet")]


def test_a_forgotten_account_leaves_and_never_returns(both_days, lake, write):
    shutil.copytree(both_days[0].uri, lake.uri)

    def everything():
        return str(
            [rows(lake, table.name) for table in schemas.TABLES if table.name != "dump_files"]
        ).lower()

    with step.begin(lake, "ingest", Settings()) as forgetting:
        forget_accounts(forgetting, ["901"])
        forgetting.commit("")
    words = ["'901'", '"901"', "user1", "a good day, all", "a good…"]
    assert [trace for trace in words if trace in everything()] == []
    assert rows(lake, "tweets")["5"]["text"] == "hi @…"

    accounts = pd.DataFrame({"user_id": ["901", "905"], "party": ["a", "b"]})
    ingest(lake, write("again", *MONDAY, *TUESDAY, b'{"text": "@USER1'), accounts=accounts)
    assert [trace for trace in words if trace in everything()] == []
    assert set(rows(lake, "tweets")) == {"5", "8", "9"}


def test_stocknet_gives_its_published_counts(lake, data):
    result = ingest(lake, data / "dumps" / "stocknet")
    tweets = result["tweets"].query("not embedded")
    retweets = tweets.query("kind == 'retweet'")
    edges = retweets.query("user_id != retweeted_user_id").groupby(["user_id", "retweeted_user_id"])
    counts = (
        result.facts["records"],
        len(tweets),
        tweets["user_id"].nunique(),
        len(retweets),
        edges.ngroups,
    )
    assert counts == (119_844, 96_826, 35_622, 24_186, 22_596)
