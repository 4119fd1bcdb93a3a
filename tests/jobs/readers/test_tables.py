import csv
import gzip
import io
import zlib
from datetime import UTC, datetime
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from spillover_graphlib.errors import InputError
from spillover_graphlib.packing import delimited
from spillover_graphlib.packing.delimited import DelimitedText
from spillover_graphlib.tabular.layout import Layout
from spillover_jobs.readers.findings import Findings
from spillover_jobs.readers.tables import words
from spillover_jobs.readers.tweets import new_tweet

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
        TCAT.replace("\n", "\r").replace("\rat", "\nat").encode(),
        f"Export of 11 April\n\n{TCAT}\n,,,,,,,\n".encode(),
        TCAT.replace("from_user_name", " From User Name").encode(),
    ],
    ids=range(8),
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
    content = b"Post ID,Author,When,Message,mood\n5,Ann,2020-01-01,RT @bob: hi,positive\n"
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


def test_parquet_with_nested_columns_and_counted_times(read):
    record = {"id": 5, "ns": 1554940800 * 10**9, "text": "hi", "user": {"id": 7, "fans": 2.0}}
    buffer = io.BytesIO()
    pq.write_table(pa.Table.from_pylist([record, record | {"ns": None}]), buffer)
    mapping = {"user_id": "user.id", "followers": "user.fans", "created_at": "ns", "text": "text"}
    found = read(gzip.compress(buffer.getvalue()), ingest__columns=mapping)
    [tweet], [profile], [reject] = found.tweets, found.profiles, found.rejects
    assert (tweet.user_id, tweet.created_at) == ("7", micros(2019, 4, 11))
    assert (profile.followers, reject.record) == (2, 2)


def test_a_mapping_for_another_file_leaves_a_known_format_whole(read, data):
    mapping = {name: name for name in ("text", "created_at", "screen_name")}
    sample = data / "formats" / "rtweet.csv"
    assert read(sample, ingest__columns=mapping).tweets == read(sample).tweets


def tcat(*rows, separator=","):
    """Rows of time, text and followers."""
    table = [("id", "from_user_name", "time", "text", "from_user_followercount")]
    table += [(str(number), "ann", *row) for number, row in enumerate(rows, 1)]
    return "".join(separator.join(row) + "\n" for row in table).encode(errors="surrogateescape")


def test_each_time_and_count_is_read_by_itself(read):
    times = ["1554940800", "1554940800000", "43566", "2019-04-11", "soon", "1.55494E+09"]
    counts = ["49165", "4.9165E+04", "49165.000", '"49,165"', "", ""]
    found = read(tcat(*zip(times, "abcdef", counts, strict=True)))
    assert [tweet.created_at for tweet in found.tweets] == [micros(2019, 4, 11)] * 4
    assert {profile.followers for profile in found.profiles} == {49165}
    assert [(each.record, each.raw[0]) for each in found.rejects] == [(6, "5"), (7, "6")]


@pytest.mark.parametrize(
    ("separator", "written", "texts"),
    [
        ("\t", ['"Hi" she said', "b"], None),
        ("\t", ['"never closed', "b", 'five feet 3"'], None),
        ("\t", ['"two\nlines"', "b"], ["two\nlines", "b"]),
        (",", ["one\rtwo", "b"], None),
        (",", [r'"R says \"hi\", twice"', r'"C:\"'], ['R says "hi", twice', "C:\\"]),
        (",", ["भारत", "caf\udce9", "भा\udce0"], ["भारत", "café", "भाà"]),
    ],
    ids=["quoted word", "open quote", "quoted tsv", "return", "backslash", "mixed encodings"],
)
def test_text_as_other_tools_write_it(read, separator, written, texts):
    found = read(tcat(*(("1554940800", text, "1") for text in written), separator=separator))
    assert ([tweet.text for tweet in found.tweets], found.rejects) == (texts or written, [])


def test_emoji_as_r_writes_them_on_windows(read):
    row = "<ed><U+00A0><U+00BD><ed><U+00B8><U+0082> <U+092D>,2019-04-11,1,ann,FALSE"
    assert read((TWITTER + row).encode()).tweets[0].text == "😂 भ"


def test_a_cut_gzip_keeps_every_whole_row(read):
    whole = gzip.compress(tcat(*[("1554940800", f'"a\n{n**5}"', "1") for n in range(3000)]))
    cut = whole[: len(whole) // 2]
    sound = zlib.decompressobj(31).decompress(cut).count(b'",1\n')
    found = read(cut)
    assert (len(found.tweets), [each.record for each in found.rejects]) == (sound, [2 * sound + 2])


@given(
    st.lists(
        st.text('a ,"\né', min_size=1, max_size=5).map("<{}>".format), min_size=1, max_size=30
    ),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n", "\r\r\n"]),
    st.integers(1, 200),
)
def test_rows_and_their_lines_do_not_depend_on_where_blocks_end(texts, quoting, end, size):
    out, starts = io.StringIO(), []
    writer = csv.writer(out, quoting=quoting, lineterminator=end)
    writer.writerow(["id", "text"])
    for number, text in enumerate(texts):
        starts.append(out.getvalue().count("\n") + 1)
        writer.writerow([number, text])
    content, findings = out.getvalue().encode(), Findings()
    chunks = (content[at : at + size] for at in range(0, len(content), size))
    reader = DelimitedText(Layout("utf-8", ",", ("id", "text"), 1), {"text": 1}, findings.reject)
    with mock.patch.multiple(delimited, _BLOCK_BYTES=size, CHUNK_BYTES=20):
        found = [
            (batch.origin(row)[0], text)
            for batch in reader.batches(chunks, None)
            for row, text in enumerate(batch.columns["text"].to_pylist())
        ]
    assert (found, findings.rejects) == (list(zip(starts, texts, strict=True)), [])


@given(
    st.lists(
        st.text("#＃@＠a1é_ .…&/:\u200d", max_size=12).map("x{} http://t.co/a,".format), min_size=1
    )
)
def test_a_column_has_the_hashtags_mentions_and_links_of_each_text(texts):
    tweets = [new_tweet("1", "2", 0, text, *[None] * 4, quotes=0, replies=0) for text in texts]
    for name, by_column in {
        "hashtags": words.hashtags,
        "mentions": words.mentions,
        "urls": words.links,
    }.items():
        assert by_column(pa.array(texts)).to_pylist() == [getattr(each, name) for each in tweets]
