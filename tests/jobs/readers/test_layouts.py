"""Tables and JSON in layouts that no reader knows, and records that went through pandas."""

import csv
import io
import json

import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from spillover_graphlib.schemas.ingest import SIGHTINGS
from spillover_graphlib.settings import Settings
from spillover_jobs.ingest.decode import Piece
from spillover_jobs.readers.batches import read_pieces
from spillover_jobs.readers.tables.nested import literal
from tests.jobs.readers.samples import lines, retweet, status

FIRST, SECOND, THIRD = (str((1554940800_000 - 1288834974657 << 22) + n) for n in (1, 2, 3))
"""Ids that were made at the start of 11 April 2019 in UTC."""
MIDNIGHT = 1554940800 * 10**6


def table(header, *rows, separator=","):
    out = io.StringIO()
    csv.writer(out, delimiter=separator).writerows([header.split(","), *rows])
    return out.getvalue().encode()


def link(name, key):
    return f"http://twitter.com/{name}/statuses/{key}"


def facts(found, *names):
    assert (found.tally.skipped, found.rejects) == ([], [])
    return [tuple(getattr(tweet, name) for name in names) for tweet in found.tweets]


def test_a_vendors_export_with_ids_only_in_links(read):
    header = "Query Id,Date,Url,Author,Full Name,Full Text,Snippet,Thread Id,"
    header += "Engagement Type,X Repost of,X Reply to,X Likes"
    at, parent = "2019-04-11 02:00:00.0", link("Ann", FIRST)
    content = b"Report:,Mentions\n\n" + table(
        header,
        (1, at, parent, "Ann", "Ann A", "Tea #hot", "Tea", 77, "", "", "", 4),
        (
            1,
            at,
            link("Bob", SECOND),
            "Bob",
            "Bob B",
            "RT @Ann: Tea #hot",
            "RT",
            77,
            "RETWEET",
            parent,
            "",
            0,
        ),
        (1, at, link("Bob", THIRD), "Bob", "Bob B", "Indeed", "In", 77, "QUOTE", parent, "", 1),
        (1, at, link("Cy", 4), "Cy", "Cy C", "@Ann no", "no", 77, "REPLY", "", parent, 2),
    )
    found = read(content)
    assert facts(
        found,
        "tweet_id",
        "kind",
        "retweeted_tweet_id",
        "quoted_tweet_id",
        "replied_user_id",
        "likes",
    ) == [
        (FIRST, "original", None, None, None, 4),
        (SECOND, "retweet", FIRST, None, None, None),
        (THIRD, "quote", None, FIRST, None, 1),
        ("4", "reply", None, None, "@ann", 2),
    ]
    assert found.tweets[0].created_at == MIDNIGHT  # The id shows the export's time zone.
    [layout] = found.tally.layouts
    assert "text: 'Full Text'" in layout


def test_a_vendors_export_in_utf16_with_quoted_ids(read):
    header = (
        "Date,Headline,URL,Opening Text,Hit Sentence,Influencer,Language,Tweet Id,Twitter Id,Time"
    )
    row = (
        "10-Apr-2019 08:00PM",
        "",
        link("Ann", FIRST),
        "",
        "Tea",
        "@ann",
        "English",
        f'"{FIRST}"',
        '"7"',
        "8:00 PM",
    )
    found = read(table(header, row, separator="\t").decode().encode("utf-16"))
    assert facts(found, "tweet_id", "user_id", "created_at", "lang") == [
        (FIRST, "7", MIDNIGHT, "en")
    ]


def scraped(key, name, **more):
    post = {"id": key, "url": link(name, key), "text": "Tea\\n", "likeCount": 3, "isRetweet": False}
    author = {"userName": name, "id": str(len(name)), "followers": 8}
    return post | {"createdAt": "Thu Apr 11 00:00:00 +0000 2019", "author": author} | more


SCRAPED = [
    scraped(FIRST, "Ann"),
    scraped(SECOND, "Bo", isRetweet=True, retweet=scraped(FIRST, "Ann")),
    scraped(THIRD, "Bo", inReplyToId=FIRST, inReplyToUserId="3"),
]


@pytest.mark.parametrize(
    "content",
    [
        lines(*SCRAPED),
        json.dumps(SCRAPED, indent=1).encode(),
        lines({"tweets": SCRAPED}),
        lines({"mine": SCRAPED}),
    ],
    ids=["lines", "array", "page", "any list"],
)
def test_a_scrapers_json(read, content):
    assert facts(
        read(content), "user_id", "text", "retweeted_user_id", "replied_tweet_id", "likes"
    ) == [
        ("3", "Tea\\n", None, None, 3),
        ("2", "Tea\\n", "3", None, None),
        ("2", "Tea\\n", None, FIRST, 3),
    ]


def test_links_that_tweets_share_are_not_their_own(read):
    row = (FIRST, "Ann", "2019-04-11", "look", link("Bob", 5))
    assert facts(read(table("tweet_id,username,date,text,url", row)), "tweet_id", "user_id") == [
        (FIRST, "@ann")
    ]


def test_rows_of_other_platforms_get_the_ids_of_their_own_readers(read):
    links = [
        "https://www.reddit.com/r/Tea/comments/abc/hot/",
        "https://bsky.app/profile/ann.test.org/post/3k",
        link("Ann", 5),
    ]
    found = read(
        table(
            "Url,Author,Date,Text",
            *(
                (each, name, "2019-04-11", "hi")
                for each, name in zip(links, ("u/Ann", "ann.test.org", "Ann"), strict=True)
            ),
        )
    )
    assert facts(found, "platform", "tweet_id", "user_id") == [
        ("reddit", "reddit:t3_abc", "reddit:ann"),
        ("bluesky", "at://ann.test.org/app.bsky.feed.post/3k", "@ann.test.org"),
        ("twitter", "5", "@ann"),
    ]
    found = read(
        table("id,timestamp,author,body,subreddit", ("abc", "2019-04-11", "Ann", "hi", "Tea"))
    )
    assert facts(found, "platform", "user_id", "hashtags") == [("reddit", "reddit:ann", ["tea"])]


def test_a_repost_in_twitwis_table_of_bluesky(read):
    post = "at://did:plc:al/app.bsky.feed.post/1"
    header = "uri,timestamp_utc,user_did,user_handle,original_text,"
    header += "repost_by_user_did,repost_timestamp_utc"
    row = (post, 1554940800, "did:plc:al", "al.test.org", "hi", "did:plc:bo", 1554940860)
    assert facts(
        read(table(header, row)),
        "platform",
        "user_id",
        "created_at",
        "retweeted_tweet_id",
        "embedded",
    ) == [
        ("bluesky", "did:plc:bo", MIDNIGHT + 60 * 10**6, post, False),
        ("bluesky", "did:plc:al", MIDNIGHT, None, True),
    ]


def test_rival_columns_get_a_mapping_to_check(read):
    content = table("username,date,text,content", ("Ann", "2019-04-11", "one", "another"))
    [advice] = read(content).tally.skipped
    assert "'text' and 'content' could both be" in advice
    columns = yaml.safe_load(advice.split("`")[1])["ingest"]["columns"] | {"text": "content"}
    assert facts(read(content, ingest__columns=columns), "text") == [("another",)]


def test_a_mapping_for_json_names_paths_and_bad_records_are_rejected(read):
    record = {"wer": {"nr": 7}, "data": {"was": "hi", "wann": 1554940800}}
    columns = {
        "user_id": "wer.nr",
        "text": "data.was",
        "created_at": "data.wann",
        "lang": "sprache",
    }
    found = read(lines(record, b'{"wer": {', record | {"wer": None}), ingest__columns=columns)
    assert [(t.user_id, t.text, t.created_at) for t in found.tweets] == [("7", "hi", MIDNIGHT)]
    assert sorted(reject.record for reject in found.rejects) == [2, 3]


@pytest.mark.parametrize("frame", [pd.json_normalize, pd.DataFrame])
def test_pandas_changes_nothing(read, frame):
    first = status(1, text='[it\'s] "None"\\', tags=["a"], mentions=[2])
    v1 = [first, retweet(2, 2, first), status(3, text="nan", in_reply_to_status_id=1)]
    post = {"id": "1", "author_id": "7", "created_at": "2021-01-01T00:00:00Z", "text": "hi"}
    parent = {"referenced_tweets": [{"type": "replied_to", "id": "1"}]}
    v2 = [post | {"public_metrics": {"like_count": 2}}, post | {"id": "2"} | parent]
    for records in (v1, v2):
        assert read(frame(records).to_csv().encode()).tweets == read(lines(*records)).tweets


@given(
    st.dictionaries(
        st.text(),
        st.recursive(
            st.text() | st.integers(-(2**63), 2**63) | st.none() | st.booleans(),
            st.lists,
            max_leaves=5,
        ),
    )
)
def test_a_cell_is_what_repr_or_json_was_given(value):
    assert literal(repr(value)) == literal(json.dumps(value)) == value


def test_nothing_in_a_cell_is_run(tmp_path):
    assert literal(f"[open({str(tmp_path / 'made')!r}, 'w'), nan, 1]") == [None, None, 1]
    assert list(tmp_path.iterdir()) == []


def test_a_frame_that_went_through_a_spreadsheet_too(read):
    content = pd.DataFrame([status(1234)]).to_csv(index=False)
    resaved = content.replace("created_at", "Created At").replace(
        ",1234,1234,", ',"1,234.0","1,234",'
    )
    assert read(resaved.encode()).tweets == read(lines(status(1234))).tweets


def test_a_day_a_clock_and_a_zone_in_columns_of_their_own(read):
    rows = (
        (1, "ann", "2019-04-11", "03:00:00", "+0300", "a"),
        (2, "ann", 43565, "19:00:00", -500, "b"),
    )
    found = read(table("id,username,date,time,timezone,tweet", *rows))
    assert facts(found, "created_at") == [(MIDNIGHT,)] * 2


def test_many_rows_give_by_column_what_few_do(read, tmp_path):
    rows = [
        (n, f"u{n % 9}", "2019-04-11", f"RT @u1: #a{n}" if n % 2 else "hi @u2", n)
        for n in range(300)
    ]
    path = tmp_path / "dump"
    path.write_bytes(table("tweet_id,username,date,text,likes", *rows))
    batches = dict(read_pieces([(Piece(str(path), "", "{}", 0), Settings())], {}))
    names = ["tweet_id", "user_id", "kind", "text", "hashtags", "mentions", "likes", "platform"]
    found = [tuple(row.values()) for row in batches[SIGHTINGS].select(names).to_pylist()]
    assert found == facts(read(path), *names)
