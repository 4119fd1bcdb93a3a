"""After `forget`, no byte of the lake names the account, whatever interrupts it."""

import json
import shutil
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from deltalake import DeltaTable

import spillover
from spillover import erasure
from spillover.erasure_request import account_names
from spillover_graphlib.errors import InputError
from spillover_graphlib.lake import step as steps
from spillover_graphlib.lake import storage
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.schemas import TABLES
from spillover_graphlib.schemas.table import STRING, column, result_table
from spillover_graphlib.settings import Settings
from spillover_jobs.forget.forgotten import Forgotten, account_hash
from tests.jobs.readers.samples import lines, retweet, status
from tests.lake.lakes import contents, traces

ID, HANDLE, WORDS = "555000111222", "Quiet_Heron", "zebra marmalade"
COLUMNS = {"tweet_id": "id", "screen_name": "username", "created_at": "created_at", "text": "text"}
BY_HANDLE = {"ingest.columns": COLUMNS}


def own_run(lake, name="own", users=("u-ann", "u-zed", "12")):
    """A recommender's results, in which both `u-zed` and the number 12 are also items."""
    with steps.begin(lake, "recommend", Settings(), name) as step:
        pairs = [{"user_id": u, "item_id": i} for u in users for i in ("u-zed", "12", "film")]
        step.replace(TABLES["recommendations"], pairs)
        step.replace(TABLES["outcome_counts"], pairs)
        ends = [("user-item-user", "12"), ("user-item", "12"), ("user-item", None)]
        paths = [{"user_id": "u-ann", "metapath": path, "node_id": id} for path, id in ends]
        step.replace(TABLES["recommendation_explanations"], paths)
        step.commit("")


def pairs(snapshot):
    rows = snapshot.read("recommendations").to_pylist()
    return sorted((row["user_id"], row["item_id"]) for row in rows)


def test_own_tables_lose_the_account_in_every_run_version_and_file(lake, tmp_path):
    for name in ("own", "own", "a/b %c"):
        own_run(lake, name)
    with steps.begin(lake, "effects", Settings(), "killed") as dead:
        dead.replace(TABLES["unit_effects"], [{"unit_id": "u-zed"}])
    leftovers = (
        "_checkpoints/effects/a",
        f"models/own/{dead.id}.safetensors",
        "report.html.7.partial",
    )
    for name in (*leftovers, "recommendations/_delta_log/00000000000000000099.json#1"):
        storage.write_bytes(lake.path(name), b"u-zed")
    storage.write_bytes(lake.path("models", "mine", "weights.safetensors"), b"not the lake's")
    storage.write_bytes(lake.path("_checkpoints", "my stream", "offsets"), b"not the lake's")
    spillover.maintain(lake.uri)
    (users := tmp_path / "users.csv").write_text("\ufeffUser ID\r\n u-zed \r\n")

    result = spillover.forget(lake.uri, users=users)

    assert traces(lake, "u-zed") == {}
    assert storage.read_bytes(lake.path("models", "mine", "weights.safetensors"))
    assert result.facts["result_rows"] == 2 * 2 * 5
    left = [(user, item) for user in ("12", "u-ann") for item in ("12", "film")]
    assert pairs(lake.at(lake.last("recommend", "a/b %c"))) == left
    assert len(pl.read_delta(lake.path("recommendations"))) == 8
    with pytest.raises(InputError, match="no longer kept"):
        lake.at(lake.commits()[0])
    assert storage.read_bytes(lake.path("_checkpoints", "my stream", "offsets"))
    own_run(lake, users=["new", "u-zed"])
    assert traces(lake, "u-zed") == {}
    spillover.maintain(lake.uri)
    assert len(pairs(lake.latest())) == 4 + 2


def test_an_item_that_shares_a_users_serial_number_stays(any_lake):
    own_run(any_lake)
    result = spillover.forget(any_lake.uri, users=[12])
    assert {user for user, _ in pairs(result.tables)} == {"u-ann", "u-zed"}
    assert ("u-ann", "12") in pairs(result.tables)
    assert result["recommendation_explanations"]["metapath"].tolist() == ["user-item"] * 2
    assert "5 rows were kept" in result.summary


def test_it_can_die_at_any_write_and_be_repeated(lake, tmp_path, monkeypatch):
    class Death(BaseException):
        pass

    with steps.begin(lake, "effects", Settings(), "own") as step:
        step.replace(TABLES["unit_effects"], [{"unit_id": "u-zed"}, {"unit_id": "u-ann"}])
        step.replace(TABLES["effects"], [{"estimate": 1.0}])
        step._record({name: lake.existing(t).version() for name, t in step._prepared.items()})

    def mortal(function, calls, last):
        def call(*args, **kwargs):
            function(*args, **kwargs)
            if next(calls) == last:
                raise Death

        return call

    for last in count():
        copy, calls = Lake(shutil.copytree(lake.uri, tmp_path / str(last))), count()
        with monkeypatch.context() as patch:
            patch.setattr(steps.Step, "_undo", lambda _: None)
            patch.setattr(steps, "_write", mortal(steps._write, calls, last))
            for name in ("seal", "erase_history"):
                patch.setattr(erasure.upkeep, name, mortal(vars(erasure.upkeep)[name], calls, last))
            try:
                spillover.forget(copy.uri, users=["u-zed"])
                break
            except Death:
                assert spillover.status(copy.uri).facts["unfinished_forget"]
        assert len(copy.at(copy.last("effects")).read("effects")) == 1
        result = spillover.forget(copy.uri, users=["u-zed"])
        assert result["unit_effects"]["unit_id"].tolist() == ["u-ann"]
        assert traces(copy, "u-zed") == {}
        assert not spillover.status(copy.uri).facts["unfinished_forget"]
    assert last > 8


def test_another_forget_does_not_clear_the_marker_of_an_interrupted_one(lake, monkeypatch):
    def die(*_):
        raise KeyboardInterrupt

    own_run(lake)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(steps, "_write", die)
        spillover.forget(lake.uri, users=["u-zed"])
    assert "interrupted" in spillover.forget(lake.uri, users=["u-ann"]).summary
    assert spillover.status(lake.uri).facts["unfinished_forget"]
    spillover.forget(lake.uri, users=["u-zed"])
    assert not spillover.status(lake.uri).facts["unfinished_forget"]


@pytest.mark.parametrize(
    "users",
    [
        [12.0, None, float("nan")],
        np.array([12], "float32"),
        pd.Series([12, None]),
        pa.array([12]),
        range(12, 13),
        ["12.0", "@nobody"],
        pd.DataFrame({"user_id": ['="12"', "@nobody"]}),
    ],
)
def test_an_id_is_the_same_however_it_is_held(users):
    assert set(account_names(users, Settings().read)) - {"@nobody"} == {"12"}


def test_a_link_to_a_profile_gives_its_account():
    links = {
        "mobile.twitter.com/Ann?s=2": "@ann",
        "https://bsky.app/profile/Ann.bsky.social": "@ann.bsky.social",
        "https://bsky.app/profile/did:plc:a2": "did:plc:a2",
        "https://www.reddit.com/user/A-n/": "@u/a-n",
        "https://a.org/@Ann": "@ann@a.org",
        "https://a.org/@ann@b.org": "@ann@b.org",
    }
    assert account_names(list(links), Settings().read) == sorted(links.values())


def test_a_study_that_named_the_account_is_still_sql(lake):
    where = f"(user_id={ID}) OR user_id IN ({ID}, '{ID}') OR (screen_name='{HANDLE}')"
    settings = Settings().updated({"build.studies": {"s": {"where": where}}})
    with steps.begin(lake, "effects", settings, "own") as step:
        step.commit("")
    spillover.forget(lake.uri, users=[ID, f"@{HANDLE}"])
    assert lake.last("effects").chosen("build").build.studies["s"].where == (
        "(user_id=00000000) OR user_id IN (00000000, '00000000') OR (screen_name='…')"
    )


def test_a_float_removes_its_account_unless_it_was_rounded(lake):
    own_run(lake)
    with pytest.raises(InputError, match="rounded"):
        spillover.forget(lake.uri, users=["@a", 1234567890123456789.0])
    result = spillover.forget(lake.uri, users=[12.0, "u-typo"])
    assert {user for user, _ in pairs(result.tables)} == {"u-ann", "u-zed"}
    assert result.facts["known_accounts"] == 1
    assert "such as u-typo" in result.summary


def test_a_new_table_and_the_record_of_a_question_lose_the_account(lake, monkeypatch):
    columns = tuple(column(name, STRING, "New.") for name in ("peer_user_id", "label"))
    monkeypatch.setitem(TABLES, "new", result_table("new", "effects", "thing", columns))
    with steps.begin(lake, "effects", Settings(), "own") as step:
        rows = [("quiet_HERON", "a"), (f"x{ID}", "b"), ("7", f"name={HANDLE}"), ("8", ID)]
        step.replace(TABLES["new"], pd.DataFrame(rows, columns=["peer_user_id", "label"]))
        step.replace(TABLES["unit_effects"], [{"unit_id": "3"}])
        step.facts |= {"where": f"name <> '{HANDLE}' AND id <> {ID} AND age > 3", "key": None}
        step.commit("")
    result = spillover.forget(lake.uri, users=[f"https://x.com/{HANDLE}", ID, 3])
    assert traces(lake, ID, HANDLE) == {}
    assert sorted(result["new"]["label"]) == ["name=…", "…"]
    assert lake.last("effects").facts["where"] == "name <> '…' AND id <> … AND age > 3"
    assert len(result["unit_effects"]) == 1  # Its 3 is a row number.


def test_new_columns_of_a_tweet_lose_the_account():
    rows = {
        "user_id": ["1", "2", "3"],
        "replied_user_id": ["5", ID, "5"],
        "quoted_tweet_id": ["6", "7", None],
        "urls": [["https://x.com/a"], None, ["https://b.org", "https://x.com/Heron/status"]],
    }
    forgotten = Forgotten(map(account_hash, [ID, "@heron", "tweet:7"]))
    assert forgotten.scrub(pa.record_batch(rows).slice(1)).to_pydict() == {
        "user_id": ["2", "3"],
        "replied_user_id": [None, "5"],
        "quoted_tweet_id": [None, None],
        "urls": [None, ["https://b.org", "https://x.com/…/status"]],
    }


def test_a_reply_does_not_point_to_the_accounts_tweet():
    rows = {
        "replied_user_id": [ID, "5"],
        "replied_tweet_id": ["6", "7"],
        "conversation_id": ["6", "7"],
    }
    left = Forgotten([account_hash(ID)]).scrub(pa.record_batch(rows)).to_pydict()
    assert left == {name: [None, values[1]] for name, values in rows.items()}


@pytest.mark.parametrize(
    ("platform", "handle", "text", "left"),
    [
        ("twitter", "ann", "x.com/Ann/status/12?s=1 @anna", "x.com/…?s=1 @anna"),
        ("bluesky", "ann.bsky.social", "@Ann.bsky.social. @ann.org", "@…. @ann.org"),
        ("bluesky", "ann.org", "bsky.app/profile/ann.org/post/3k", "bsky.app/profile/…"),
        (
            "mastodon",
            "ann@a.org",
            "@ann, @ann@a.org https://a.org/@ann/1",
            "@…, @… https://a.org/@…",
        ),
        ("reddit", "u/a-n", "/u/A-n reddit.com/user/a-n u/a-n2", "/u/… reddit.com/user/… u/a-n2"),
        ("telegram", "tg/ann lee", "Ask Ann Lee", "Ask …"),
    ],
)
def test_each_platforms_way_of_naming_the_account_goes(platform, handle, text, left):
    post = {"user_id": "1", "platform": platform, "text": text, "mention_ids": [ID]}
    rows = pa.RecordBatch.from_pylist([post | {"mentions": [handle]}], TABLES["sightings"].schema)
    [row] = Forgotten([account_hash(ID)]).scrub(rows).to_pylist()
    assert (row["text"], row["mentions"]) == (left, [])


@pytest.mark.parametrize("case", ["bluesky-jetstream", "mastodon", "reddit", "telegram"])
def test_no_file_holds_the_busiest_account_of_another_platform(lake, data, case):
    users = spillover.ingest(data / "cases" / case, lake.uri)["tweets"]["user_id"]
    spillover.forget(lake.uri, users=[account := users.mode()[0]])
    assert traces(lake, account.removeprefix(f"{case}:").partition("@")[0]) == {}
    assert len(lake.latest().read("tweets")) > 0


def test_copies_and_links_that_name_the_account_in_other_ways(lake, tmp_path):
    def comment(id, author, body, subreddit="pics"):
        post = {"id": id, "author": author, "body": body, "subreddit": subreddit}
        return post | {"created_utc": 1555000000}

    places = (f"#!/{HANDLE}", f"i/user/{ID}", f"intent/follow?screen_name={HANDLE}")
    links = [f"https://twitter.com/{place}" for place in (*places, "i/web/status/9911223344")]
    links += f"https://fxtwitter.com/{HANDLE}/status/1", "https://x.com/i/web/status/3"
    linking = status(2, entities={"urls": [{"expanded_url": link} for link in links]})
    (tmp_path / "a").write_bytes(lines(heron(1, WORDS) | {"id_str": "9911223344"}, linking))
    theirs = [comment(id, "RedKite", WORDS) for id in ("a1", "a2")]
    nameless = [each | {"author": "[deleted]"} for each in theirs]
    others = comment("a3", "ann", "see r/u_RedKite", "u_RedKite")
    (tmp_path / "b").write_bytes(lines(*theirs, nameless[0], others))
    (tmp_path / "c").write_bytes(lines(*nameless))
    spillover.ingest([tmp_path / "a", tmp_path / "b"], lake.uri)
    spillover.forget(lake.uri, users=[ID, "@u/RedKite"])
    tweets = spillover.ingest(tmp_path / "c", lake.uri)["tweets"].set_index("tweet_id")
    assert traces(lake, ID, HANDLE, "9911223344", "marmalade", "RedKite") == {}
    assert sorted(tweets.index) == ["2", "reddit:t1_a3"]
    assert tweets["urls"]["2"][-1] == links[-1]


def test_a_namesake_on_another_platform_stays_whole():
    post = {"tweet_id": "https://example.org/@ann/1", "screen_name": "bob@example.org"}
    forgotten = Forgotten(map(account_hash, ["@ann", "@example", "@example.org"]))
    assert forgotten.scrub(pa.RecordBatch.from_pylist([post])).to_pylist() == [post]


LEFT = {
    "hi @quiet_heron and @Quiet": "hi @… and @Quiet",
    "＠QUIET_HERON!": "＠…!",
    "see https://twitter.com/Quiet_Heron/status": "see https://twitter.com/…/status",
    "RT @other: ask @quiet_heron": "RT @other: ask @…",
    "@quiet_heron: I like your art @quiet_heron": "@…: I like your art @…",
    '"@quiet_heron is right", I said': '"@… is right", I said',
}
"""What becomes of others' own words."""
PASTES = [
    *(f"so true {credit} @{HANDLE}: {WORDS}" for credit in ("rt", "Rt.", "mt", "QT:", "♻️")),
    *(f"{mark}@{HANDLE}: {WORDS}” yes" for mark in ("“", '"', "« ", "rt", "Retweeting ")),
    f"{WORDS} (via @{HANDLE})",
    f"“{WORDS}” – @{HANDLE}",
    f"{WORDS} — A Heron (@{HANDLE}) April 11, 2019",
]


def heron(number, text, handle=HANDLE):
    user = {"id_str": ID, "screen_name": handle, "location": "Heronsgate"}
    return status(number, text=text) | {"user": user}


def write_dumps(folder):
    """Every way in which a dump can hold the account, beside tweets that must stay."""
    said = heron(1, f"{WORDS} is good #vote")
    mention = {"hashtags": [], "user_mentions": [{"screen_name": "Older_Name", "id_str": ID}]}
    fan = {"id_str": "907", "screen_name": "fan", "location": f"beside @{HANDLE}"}
    folder.mkdir()
    (folder / "a.json").write_bytes(
        lines(
            said,
            heron(2, f"{WORDS} again", handle="Oldest_Name"),
            retweet(3, 2, said),
            retweet(4, 2, heron(5, f"{WORDS}, seen only in a retweet")),
            status(6, 3, "quoting", is_quote_status=True, quoted_status=said),
            status(7, 3, f"hello @{HANDLE.upper()}"),
            status(8, 3, "hello @Older_Name", entities=mention),
            status(9, 4, f"wow RT @{HANDLE}: {WORDS}"),
            status(10, 4, "fan") | {"user": fan},
            json.dumps(heron(11, f"{WORDS} cut short")).encode().partition(b'"user"')[0],
            *(status(number, 5) for number in range(20, 23)),
            *(status(number, 6, text) for number, text in enumerate(LEFT, 30)),
            *(status(number, 7, text) for number, text in enumerate(PASTES, 40)),
        )
    )
    unnamed = {"id": "12", "author_id": "906", "created_at": "2019-04-11T01:00:00.000Z"}
    unnamed |= {"text": WORDS, "referenced_tweets": [{"type": "retweeted", "id": "1"}]}
    (folder / "b.json").write_bytes(lines({"data": [unnamed]}))
    (folder / "c.csv").write_text(
        "id,username,created_at,text\n"
        f"13,{HANDLE},2019-04-11 02:00:00,{WORDS} by handle\n"
        "23,someone,2019-04-11 02:00:00,stays\n"
    )
    (folder / "headless.csv").write_text(f"{ID},{HANDLE},{WORDS}\n1,b,c\n")
    return folder


def test_a_whole_lake_holds_no_trace_and_the_same_dumps_bring_none_back(sample, tmp_path):
    lake, accounts = sample, pd.DataFrame({"user_id": [ID, "903"], "party": ["Heronists", "b"]})
    dumps = write_dumps(tmp_path / "dumps")
    spillover.ingest(dumps, lake.uri, accounts=accounts, settings=BY_HANDLE)
    with steps.begin(lake, "effects", Settings(), "by screen name") as step:
        step.replace(TABLES["unit_effects"], [{"unit_id": HANDLE}, {"unit_id": "older_name"}])
        step.facts = lake.last("effects").facts.copy()
        del step.facts["build_id"]
        for table in (t for t in TABLES.values() if t.step == "effects"):
            if table.name != "unit_effects":
                step.replace(table, lake.latest().read(table).drop_columns(["run_name", "run_id"]))
        step.commit("")
    spillover.report(lake.uri)
    for name in ("sightings", "nodes", "unit_effects"):
        DeltaTable(lake.path(name)).alter.set_table_description("Edited in a catalogue.")
    before = lake.latest()
    edges, units, users = (
        before.read(name).to_pandas() for name in ("retweet_edges", "unit_effects", "users")
    )
    star = edges[edges["author_id"].isin(units["user_id"])]["author_id"].mode()[0]
    star_handle = users.set_index("user_id")["screen_name"][star]
    tweets = before.read("tweets").to_pandas()
    theirs = tweets[["user_id", "retweeted_user_id"]].isin([star, ID]).any(axis=1)
    words = [ID, HANDLE, "Older_Name", "Oldest_Name", "Herons", "Heronists", "marmalade"]
    words += [star, star_handle, *tweets.query("user_id == @star")["tweet_id"]]
    places = {name.partition("/")[0] for name in traces(lake, *words)}
    assert places >= {"rejects", "accounts", "nodes", "unit_effects", "dump_files"}

    with pytest.raises(InputError, match=f"write @{HANDLE}"):
        spillover.forget(lake.uri, users=[HANDLE])
    result = spillover.forget(lake.uri, users=[f"@{HANDLE.lower()}", star])

    assert traces(lake, *words) == {}
    kept = tweets[~theirs & (tweets["user_id"] != "907") | (tweets["tweet_id"] == "10")]
    assert set(result["tweets"]["tweet_id"]) == set(kept["tweet_id"]) - {"9"}
    assert set(result["tweets"].query("user_id == '906'")["text"]) == set(LEFT.values())
    assert len(result["unit_effects"]) == (units["user_id"] != star).sum() - 2
    assert "Out of date" in Path(lake.path("report.html")).read_text()
    assert lake.last("build").settings["build"]["topics"] == [3]
    assert len(result["nodes"]) > 0
    assert list(Path(lake.uri).rglob("*.safetensors")) == []

    forgotten = contents(lake.latest(), "ingest")
    copies = shutil.copytree(dumps, tmp_path / "copies")
    spillover.ingest(copies, lake.uri, accounts=accounts, settings=BY_HANDLE)
    assert traces(lake, *words) == {}
    again = contents(lake.latest(), "ingest")
    assert [again[name] == forgotten[name] for name in ("tweets", "users")] == [True, True]


def test_a_handle_that_changed_hands_never_takes_a_second_account(lake, tmp_path):
    def sam(number, id):
        user = {"id_str": id, "screen_name": "Sam", "followers_count": 1}
        return status(number, text=f"by {id}") | {"user": user}

    def mention(number, id):
        entities = {"hashtags": [], "user_mentions": [{"screen_name": "Sam", "id_str": id}]}
        return status(number, text="hi @Sam", entities=entities)

    def texts(result):
        return dict(result["tweets"][["tweet_id", "text"]].values)

    records = [sam(1, "71"), mention(2, "71"), sam(3, "72"), mention(4, "72"), sam(5, "73")]
    (tmp_path / "a.json").write_bytes(lines(*records))
    (tmp_path / "b.csv").write_text(
        "id,username,created_at,text\n1,sam,2019-04-11 00:01,by 71\n6,sam,2019-04-12 00:00,by 73\n"
    )
    dumps = [tmp_path / "a.json", tmp_path / "b.csv"]
    before = texts(spillover.ingest(dumps, lake.uri, settings=BY_HANDLE))
    with pytest.raises(InputError, match="71, 72, 73"):
        spillover.forget(lake.uri, users=["@sam"])
    assert not spillover.status(lake.uri).facts["unfinished_forget"]

    del before["1"]
    assert texts(spillover.forget(lake.uri, users=["71"])) == before | {"2": "hi @…"}
    left = texts(spillover.forget(lake.uri, users=["73"]))
    assert left == {"2": "hi @…", "3": "by 72", "4": "hi @Sam"}
    with pytest.raises(InputError, match="belonged to 72"):
        spillover.forget(lake.uri, users=["@sam"])
