import io
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from spillover_graphlib.errors import InputError

TCAT = (
    "id,time,created_at,from_user_name,text,lang,from_user_id,from_user_followercount\n"
    '11,1554940800,2019-04-11 00:00:00,Ann,"café &amp; ""tea""\nat #Noon",en,1,1200\n'
    "12,1554940860,2019-04-11 00:01:00,Bob,RT @Ann: café,en,2,5\n"
)
TWITTER = "text,created,id,screenName,isRetweet\n"


def micros(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp() * 10**6


def test_tcat_marks_retweets_by_text_alone(read):
    first, second = read(TCAT.encode()).tweets
    assert (first.text, first.hashtags) == ('café & "tea"\nat #Noon', ["noon"])
    assert first.created_at == micros(2019, 4, 11)
    assert (second.kind, second.retweeted_user_id, second.text) == ("retweet", "@ann", "café")


@pytest.mark.parametrize(
    "content",
    [
        TCAT.encode("utf-8-sig"),
        TCAT.encode("cp1252"),
        TCAT.replace(",", "\t").encode("utf-16"),
        TCAT.replace(",", ";").replace("1200", "1.200").encode(),
        TCAT.replace("\n", "\r\n").encode(),
        f"Export of 11 April\n\n{TCAT}\n,,,,,,,\n".encode(),
        TCAT.replace("from_user_name", " From User Name").encode(),
    ],
    ids=range(7),
)
def test_files_as_people_save_them(read, content):
    found, clean = read(content), read(TCAT.encode())
    assert (found.tweets, found.profiles, found.rejects) == (clean.tweets, clean.profiles, [])


def test_a_late_byte_decides_the_encoding(read):
    header, row = TCAT.split("\n")[0], "1,1554940800,,Ann,{},en,1,1"
    content = "\n".join([header, *[row.format("x" * 250)] * 5000, row.format("café")])
    assert read(content.encode("cp1252")).tweets[-1].text == "café"


def test_election_integrity_trusts_its_retweet_field(read):
    found = read(
        b"tweetid,userid,tweet_text,tweet_time,is_retweet,retweet_userid,retweet_tweetid,hashtags\n"
        b"1,ab+c=,RT @x: one,2016-01-02 03:04,true,77,9,\"['Maga', 'USA']\"\n"
        b"2,ab+c=,RT @x: two,2016-01-02 03:05,false,,,[]\n"
    )
    assert [
        (each.user_id, each.kind, each.retweeted_user_id, each.hashtags) for each in found.tweets
    ] == [
        ("ab+c=", "retweet", "77", ["maga", "usa"]),
        ("ab+c=", "original", None, []),
    ]


@pytest.mark.parametrize(
    "ids", [["8.01496E+17"] * 4, [f"80149612345678{n}000" for n in (1, 2, 3, 3)]]
)
def test_rounded_ids_are_derived_and_every_row_is_kept(read, ids):
    rows = [
        f"{text},23-11-2016 18:40,{id_},ann,FALSE\n" for text, id_ in zip("abcc", ids, strict=True)
    ]
    found, backwards = (read((TWITTER + "".join(order)).encode()) for order in (rows, rows[::-1]))
    derived = {tweet.tweet_id for tweet in found.tweets}
    assert len(derived) == found.tally.derived_ids == 4
    assert derived == {tweet.tweet_id for tweet in backwards.tweets}


def test_day_and_month_are_settled_by_the_whole_file_or_asked_for(read):
    unclear = TWITTER + "a,01/02/2016 10:00,1,ann,FALSE\n" * 9000
    with pytest.raises(InputError, match=r"Line 2.*read\.date_order"):
        read(unclear.encode())
    settled = read((unclear + "b,13/02/2016 10:00,2,ann,FALSE\n").encode())
    assert settled.tweets[0].created_at == micros(2016, 2, 1, 10)
    assert read(unclear.encode(), read__date_order="mdy").tweets[0].created_at == micros(
        2016, 1, 2, 10
    )


def test_bad_rows_cost_only_themselves(read):
    rows = [
        '"open,2016-01-01,1,ann,FALSE',
        "b,2016-01-01,2,ann,FALSE",
        "c,never,3,ann,FALSE",
        "d,4",
    ]
    found = read((TWITTER + "\n".join([*rows, '"e",2016-01-01,5,ann,FALSE'])).encode())
    assert [tweet.tweet_id for tweet in found.tweets] == ["2", "5"]
    assert sorted(reject.record for reject in found.rejects) == [2, 4, 5]


def test_an_unknown_header_shows_a_mapping_that_works(read):
    content = b"Post ID,Author,Posted on,Message,mood\n5,Ann,2020-01-01,RT @bob: hi,positive\n"
    [advice] = read(content).tally.skipped
    columns = yaml.safe_load(advice.split("`")[1])["ingest"]["columns"]
    [tweet] = read(content, ingest__columns=columns, ingest__sentiment_column="Mood").tweets
    assert (tweet.tweet_id, tweet.user_id, tweet.retweeted_user_id, tweet.sentiment) == (
        "5",
        "@ann",
        "@bob",
        1,
    )


def test_parquet_through_a_mapping(read):
    columns = {
        "k": [2**60 + 1],
        "who": [12.0],
        "at": [datetime(2020, 1, 1)],
        "said": ["hi"],
        "tags": [["A", "b"]],
    }
    buffer = io.BytesIO()
    pq.write_table(pa.table(columns), buffer)
    mapping = dict(
        zip(("tweet_id", "user_id", "created_at", "text", "hashtags"), columns, strict=True)
    )
    [tweet] = read(buffer.getvalue(), ingest__columns=mapping).tweets
    assert (tweet.tweet_id, tweet.user_id, tweet.hashtags) == (str(2**60 + 1), "12", ["a", "b"])
    assert tweet.created_at == micros(2020, 1, 1)
