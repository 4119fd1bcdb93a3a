"""Newer records of the platform: edits, compliance, withheld tweets, long posts and new names."""

import json
import shutil

import pytest

import spillover
from tests.jobs.readers.samples import lines, retweet, status

WITHHELD = "This Post from @User1 has been withheld in India in response to a legal demand."


def ingested(lake, *dumps):
    for dump in dumps:
        spillover.ingest([dump], lake=lake)
    opened = spillover.open_lake(lake)
    assert len(opened.read("rejects")) == 0
    return [row for row in opened.read("tweets").to_pylist() if not row["embedded"]]


CASES = """4cat-csv archive-note-tweet bluesky-appview bluesky-jetstream hydrator-csv ira-538
mastodon pandas-json-normalize python-repr-cells reddit telegram twint-csv twitwi-csv v2-compliance
v2-edits v2-post-names withheld zeeschuimer-x"""


@pytest.fixture(scope="module")
def cases(tmp_path_factory, data):
    """The top-level tweets of each case, from one lake that holds them all."""
    lake = tmp_path_factory.mktemp("cases")
    tweets = ingested(lake, data / "cases" / "*" / "input")
    sightings = spillover.open_lake(lake).read("sightings").to_pylist()
    seen = {(row["path"].split("/cases/")[1].split("/")[0], row["tweet_id"]) for row in sightings}
    return lambda name: [row for row in tweets if (name, row["tweet_id"]) in seen]


@pytest.mark.parametrize("name", CASES.split())
def test_shared_cases(cases, data, name):
    expected = json.loads((data / "cases" / name / "expected.json").read_text())
    tweets = cases(name)
    kinds, times = [row["kind"] for row in tweets], [row["created_at"] for row in tweets]
    found = {
        "posts": len(tweets),
        "authors": len({row["user_id"] for row in tweets}),
        "reposts": kinds.count("retweet"),
        "replies": kinds.count("reply"),
        "first": f"{min(times):%FT%TZ}",
        "last": f"{max(times):%FT%TZ}",
    }
    assert found == {key: expected[key] for key in found}
    assert {row["text"] for row in tweets} >= set(expected["texts"])


def archive(folder, tweets, notes=()):
    folder.mkdir(exist_ok=True)
    parts = {
        "account": [{"account": {"accountId": "901"}}],
        "tweets": [{"tweet": tweet} for tweet in tweets],
        "note-tweet": [{"noteTweet": {"createdAt": at, "core": {"text": t}}} for at, t in notes],
    }
    for name, records in parts.items():
        script = f"window.YTD.{name.replace('-', '_')}.part0 = {json.dumps(records, indent=1)}"
        (folder / f"{name}.js").write_text(script)
    return folder / "tweets.js"


def test_every_format_names_the_versions_of_an_edited_tweet(read, tmp_path):
    ids, history = ["9", "10"], {"edit_history": {"edit_tweet_ids": ["9", "10"]}}
    post = {"id": "10", "author_id": "7", "created_at": "2023-01-01T00:00:00Z", "text": "hi"}
    activity = {"id": "tag:search.twitter.com,2005:10", "verb": "post", "actor": {"id": "x:7"}}
    edit = {"edit": {"initialTweetId": "9", "editControlInitial": {"editTweetIds": ids}}}
    for dump in (
        lines(status(10, **history)),
        lines(post | {"edit_history_tweet_ids": ids}),
        lines({"data": post | {"edit_history_post_ids": ids}}),
        lines(activity | {"postedTime": post["created_at"], "body": "hi"} | history),
        archive(tmp_path, [status(10, edit_info=edit)]),
        b'id,author_id,created_at,text,edit_history_tweet_ids\n10,7,2023-01-01,hi,"[9, 10]"',
    ):
        assert [tweet.edit_ids for tweet in read(dump).tweets] == [ids]
    assert read(lines(post | {"edit_history_tweet_ids": "10"})).tweets[0].edit_ids is None


def test_only_a_delete_of_a_tweet_deletes(read):
    found = read(
        lines(
            {"id": "1", "action": "delete", "reason": "suspended"},
            {"id": "2", "action": "delete", "reason": "scrub_geo"},
            {"id": "3", "action": "rehydrate", "reason": "tweet_edited"},
            {"data": {"withheld": {"tweet": {"id": "4"}, "withheld_in_countries": ["DE"]}}},
            {"data": {"delete": {"post": {"id": "5"}}}},
            {"data": {"user_protect": {"user": {"id": "6"}}}},
            {"delete": {"favorite": {"tweet_id_str": "7"}}},
            {"user_suspend": {"id": 8}},
        )
    )
    assert ([each.tweet_id for each in found.deletions], found.tally.notices) == (["1", "5"], 8)


@pytest.mark.parametrize(
    "text",
    [
        WITHHELD,
        "@User1's account has been withheld in Germany based on local law(s). Learn more.",
        "@User1's account is temporarily unavailable because it violates the Twitter Media Policy.",
    ],
)
def test_a_placeholder_is_no_text_unless_someone_pasted_it(read, text):
    pasted = status(2, user=2, text=text, mentions=[1])
    assert [t.text for t in read(lines(status(1, text=text), pasted)).tweets] == [None, text]
    rows = [("User1", text), ("User2", text), ("User2", f"RT @User1: {text}")]
    table = "".join(f'{n + 1},2019-04-11,{who},"{words}"\n' for n, (who, words) in enumerate(rows))
    found = read(f"id,created,screenName,text\n{table}".encode())
    assert [tweet.text for tweet in found.tweets] == [None, text, None]


def test_any_copy_of_the_words_wins_over_a_placeholder(tmp_path):
    later, earlier = tmp_path / "later", tmp_path / "earlier"
    later.write_bytes(lines(*(status(number, text=WITHHELD) for number in (1, 2, 3))))
    earlier.write_bytes(lines(retweet(2, 1, status(1, text="Good…", truncated=True))))
    tweets = ingested(tmp_path / "lake", earlier, later)
    assert sorted((row["tweet_id"], row["kind"], row["text"]) for row in tweets) == [
        ("1", "original", "Good…"),
        ("2", "retweet", "Good…"),
        ("3", "original", None),
    ]


def test_long_posts_find_their_own_notes_in_a_zip(read, tmp_path):
    tweets = [
        status(1, text="@User2 Tea &amp; cake https://t.co/a for… https://t.co/b", mentions=[2]),
        status(2, minute=1, text="Second of a thread…"),
        status(3, text="Second of a thread…"),
    ]
    notes = [
        ("2019-04-11T00:01:00.000Z", "Second of a thread, #posted together"),
        ("2019-04-11T00:00:59.000Z", "Tea & cake https://example.org for @User3"),
    ]
    archive(tmp_path / "data", tweets, notes)
    found = read(shutil.make_archive(tmp_path / "mine", "zip", tmp_path, "data"))
    assert [(t.text, t.hashtags, t.mention_ids, t.truncated) for t in found.tweets] == [
        (f"@User2 {notes[1][1]}", [], ["902", None], False),
        (notes[0][1], ["posted"], [], False),
        ("Second of a thread…", [], [], True),
    ]
