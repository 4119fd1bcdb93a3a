import json
import tracemalloc
import unicodedata
from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spillover_graphlib.packing.streams import LARGEST_RECORD
from spillover_jobs.readers.json.objects import objects
from spillover_jobs.readers.values import moment
from tests.jobs.readers.samples import deletion, lines, retweet, status

THREE = [status(number, text='a "{quoted}" \\ भारत') for number in (1, 2, 3)]


def ids(findings):
    return [tweet.tweet_id for tweet in findings.tweets]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(THREE).encode(),
        json.dumps(THREE, indent=2, ensure_ascii=False).encode(),
        "\n".join(json.dumps(each, indent=0) for each in THREE).encode(),
        "".join(map(json.dumps, THREE)).encode(),
        ("[\n" + ",\n".join(map(json.dumps, THREE)) + "\n]").encode(),
        lines(THREE[:2], THREE[2:]),
        lines({"statuses": THREE, "search_metadata": {}}),
        lines(*THREE).replace(b"\n", b"\r\n"),
        lines(*THREE).replace(b"\n", b"\r"),
        lines(*THREE).decode().encode("utf-8-sig"),
        lines(*THREE).decode().encode("utf-16"),
        b"".join(lines(each).decode().encode("utf-8-sig") for each in THREE),
    ],
    ids=range(12),
)
def test_every_layout_gives_the_same_tweets(read, content):
    found = read(content)
    assert (found.tweets, found.rejects) == (read(lines(*THREE)).tweets, [])


def test_extended_text_and_entities_win(read):
    extended = {"full_text": "all of it #End", "entities": {"hashtags": [{"text": "End"}]}}
    original = status(1, text="all of…", truncated=True, extended_tweet=extended)
    inner, outer = read(lines(retweet(2, 2, original))).tweets
    assert (inner.text, inner.hashtags, inner.embedded, inner.truncated) == (
        "all of it #End",
        ["end"],
        True,
        False,
    )
    assert (outer.kind, outer.retweeted_tweet_id, outer.retweeted_user_id) == (
        "retweet",
        "1",
        "901",
    )


def test_an_embedded_profile_is_as_of_the_outer_tweet(read):
    found = read(lines(retweet(500, 2, status(1))))
    assert {profile.profile_at for profile in found.profiles} == {found.tweets[1].created_at}


def test_a_pasted_rt_is_no_retweet(read):
    [tweet] = read(lines(status(1, text="RT @User2: hello"))).tweets
    assert (tweet.kind, tweet.retweeted_user_id) == ("original", None)


def test_notices_and_blank_lines_are_counted(read):
    found = read(lines(status(1), b"", deletion(7), {"limit": {"track": 4}}, b"\r", status(2)))
    tally = found.tally
    assert (tally.read, tally.notices, tally.rejected, tally.blank_lines) == (2, 2, 0, 2)
    assert [each.tweet_id for each in found.deletions] == ["7"]


@pytest.mark.parametrize("indent", [None, 1])
def test_a_cut_record_is_rejected_with_its_line(read, indent):
    first, second, third = (json.dumps(each, indent=indent).encode() for each in THREE)
    found = read(lines(first, second[:30], third))
    [reject] = found.rejects
    assert ids(found) == ["1", "3"]
    assert (reject.record, reject.raw.strip()) == (first.count(b"\n") + 2, second[:30].decode())


def test_a_record_appended_to_a_cut_one_is_kept(read):
    cut = json.dumps(retweet(2, 2, status(1))).encode()[:-45]
    found = read(lines(status(5), cut + json.dumps(retweet(4, 2, status(3))).encode()))
    assert (ids(found), [each.raw.encode() for each in found.rejects]) == (["5", "3", "4"], [cut])


def test_a_record_cut_after_its_original_gives_no_tweet(read):
    found = read(lines(status(5), json.dumps(retweet(2, 2, status(1))).encode()[:-1]))
    assert (ids(found), found.tally.rejected) == (["5"], 1)


def test_a_bad_tweet_costs_neither_its_page_nor_a_tweet_that_quotes_it(read):
    post = {"id": "4", "author_id": "7", "created_at": "2021-01-01T00:00:00Z", "text": "hi"}
    found = read(
        lines(
            {"statuses": [status(1), status(2, created_at="?"), status(3)], "search_metadata": {}},
            {"data": [post, {"id": "5", "text": "withheld"}]},
            status(6, quoted_status={"id_str": "7"}),
        )
    )
    assert (ids(found), found.tally.read) == (["1", "3", "4", "6"], 4)
    assert [str(json.loads(each.raw)["id"]) for each in found.rejects] == ["2", "5"]


def test_trimmed_users_and_profile_files(read):
    assert ids(read(lines(status(1) | {"user": {"id": 901}}))) == ["1"]
    found = read(json.dumps(status(5)["user"], indent=1).encode())
    assert [(each.user_id, each.followers) for each in found.profiles] == [("901", 5)]


def test_text_is_unescaped_once_and_lone_surrogates_are_replaced(read):
    [tweet] = read(lines(status(1, text="a &amp; b &amp;lt; &lt;3 \ud83d\n&copy"))).tweets
    assert tweet.text == "a & b &lt; <3 \ufffd\n&copy"


def test_hashtags_stay_whole_normalised_and_folded(read):
    tags = ["लोकसभा", "क्\u200dष", unicodedata.normalize("NFD", "École"), "STRASSE", "Straße"]
    text = " ".join(f"#{tag}," for tag in tags) + " #1 a#b example.org/#c #cut…"
    for record in status(1, tags=tags), status(1, text=text, entities=None):
        assert read(lines(record)).tweets[0].hashtags == ["लोकसभा", "क्\u200dष", "école", "strasse"]


def test_mongo_and_r_values_are_plain(read):
    record = status(1, id_str=None, id={"$numberLong": "661275583813431296"}, retweeted_status={})
    record |= {"entities": {"hashtags": {}}, "created_at": {"$date": "2019-04-11T00:01:00Z"}}
    record["user"]["followers_count"] = {"$numberInt": "12"}
    found = read(lines(record))
    [tweet], [profile] = found.tweets, found.profiles
    assert (tweet.tweet_id, tweet.kind, profile.followers) == ("661275583813431296", "original", 12)
    assert tweet.created_at == read(lines(status(1))).tweets[0].created_at


def test_a_rounded_numeric_id_is_never_used(read):
    found = read(lines(status(1, id=6.6e17), status(2, id=6.6e17, id_str=None)))
    assert (ids(found), found.rejects[0].reason) == (["1"], "it has no exact id")


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b" \n",
        b"[]",
        b"# Notes\n\nSome, words.\n",
        b'{"id": 1, "name": "x"}',
        b"\x89PNG\0\0\0\0\r",
    ],
)
def test_other_files_are_skipped(read, content):
    tally = read(content).tally
    assert (len(tally.skipped), tally.read, tally.notices, tally.rejected) == (1, 0, 0, 0)


def test_a_summary_of_tweets_gets_no_mapping(read):
    summary = {"tweets": 5, "treated_authors": 2, "cutoff": "2019-04-11", "message": "all done"}
    assert read(lines(summary)).tally.skipped == ["JSON of no known tweet format"]


def test_own_sentiment_field(read):
    records = [status(n, mood=mood) for n, mood in enumerate([0.25, "Negative", None, 4], 1)]
    found = read(lines(*records), ingest__sentiment_column="mood")
    assert [tweet.sentiment for tweet in found.tweets] == [0.25, -1, None]
    assert "not from -1 to 1" in found.rejects[0].reason


def test_an_oversized_record_is_rejected_in_bounded_memory(read, tmp_path):
    path = tmp_path / "huge"
    path.write_bytes(lines(status(1), b'{"text": "' + b"a" * 8 * LARGEST_RECORD + b'"}', status(2)))
    tracemalloc.start()
    found = read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (ids(found), found.rejects[0].reason) == (["1", "2"], "it is larger than 16 MB")
    assert peak < 5 * LARGEST_RECORD


def test_deep_nesting_is_rejected(read):
    def nested(number, depth):
        return lines(status(number))[:-2] + b', "x": ' + b"[" * depth + b"]" * depth + b"}"

    found = read(lines(nested(1, 100), nested(2, 500_000)))
    assert (ids(found), found.rejects[0].reason) == (["1"], "it is nested too deeply")


@given(st.datetimes(datetime(2006, 1, 1), datetime(2100, 1, 1)), st.integers(-720, 720))
def test_times_equal_the_standard_librarys(naive, minutes):
    at = naive.replace(microsecond=0, tzinfo=timezone(timedelta(minutes=minutes)))
    spellings = at.strftime("%a %b %d %H:%M:%S %z %Y"), at.astimezone(UTC).isoformat()
    assert {moment(text) for text in spellings} == {at.timestamp() * 10**6}


VALUES = st.recursive(
    st.text() | st.integers(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=6,
)


@given(
    st.lists(st.dictionaries(st.text(), VALUES), max_size=4),
    st.sampled_from([None, 0, 2]),
    st.integers(1, 40),
)
def test_an_array_splits_into_its_objects_at_any_chunk_size(records, indent, size):
    content = json.dumps(records, indent=indent).encode()
    chunks = (content[at : at + size] for at in range(0, len(content), size))
    assert [json.loads(raw) for _, raw in objects(chunks)] == records


def test_a_tweet_keeps_its_thread_its_links_and_its_latest_counts(read):
    original = status(
        1, favorite_count=1, entities={"urls": [{"expanded_url": "https://a.example"}]}
    )
    retweets = (
        retweet(n, 2, original | {"retweet_count": count}) for n, count in ((2, 1), (3, 9), (4, 2))
    )
    reply = status(
        5, in_reply_to_status_id_str="1", in_reply_to_user_id_str="901", quoted_status=status(6, 3)
    )
    first, second, *_, last = read(lines(*retweets, reply)).tweets
    assert (first.retweets, first.likes, first.urls, second.retweets) == (
        9,
        1,
        ["https://a.example"],
        None,
    )
    assert (last.replied_tweet_id, last.replied_user_id) == ("1", "901")
    assert (last.quoted_tweet_id, last.quoted_user_id) == ("6", "903")
