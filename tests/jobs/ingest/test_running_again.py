"""What was ingested stays, until a notice or an explicit request takes it out."""

import gzip

import pytest

import spillover
from spillover_graphlib.errors import InputError
from tests.jobs.readers.samples import deletion, lines, retweet, status

SHEET = (b"n,who,when,body,title,score", b"1,ann,2019-04-11 09:00,a good day,awful,-0.25")
MAPPING = {"tweet_id": "n", "screen_name": "who", "created_at": "when", "text": "body"}


def ids(result):
    return sorted(map(int, result["tweets"]["tweet_id"]))


def test_an_overwritten_file_keeps_its_tweets_and_its_deletes(lake, dumps, write):
    for night in ([1, 2, 3], [3, 4], [1, 2, 3], [5]):
        write("stream.jsonl", *map(status, night))
        write("deletes.jsonl", deletion(night[0] + 1))
        result = spillover.ingest(dumps, lake.uri)
    assert ids(result) == [1, 3, 5]
    assert len(result["sightings"]) == 5
    assert not spillover.status(lake.uri).facts["stale"]
    write("stream.jsonl")
    assert ids(spillover.ingest(dumps, lake.uri)) == [1, 3, 5]


@pytest.mark.parametrize("saved", [lambda text: text[:-20], gzip.compress], ids=["cut", "packed"])
def test_a_file_that_grew_is_held_once(lake, dumps, saved):
    for size in (4, 8, 12):
        records = (retweet(n, n, status(99, tags=["a"])) for n in range(1, size))
        (dumps / "stream").write_bytes(saved(lines(deletion(1), *records, status(size))))
        grown = spillover.ingest(dumps, lake.uri)
    whole = spillover.ingest(dumps, f"{lake.uri} at once")
    if saved is gzip.compress:  # Tweets 4 and 8 were first originals, which the file now lacks.
        assert len(grown["sightings"]) == len(whole["sightings"]) + 2
    else:
        for table in ("sightings", "profiles", "tombstones", "rejects", "dump_files", "tweets"):
            assert len(grown[table]) == len(whole[table])
        assert grown.facts["records"] == whole.facts["records"]


def test_a_files_rows_are_taken_out_and_stay_out_until_it_is_read_again(lake, dumps, write):
    write("good", status(1))
    for number in (2, 3, 4):
        wrong = write("it's wrong", status(number, number))
        files = spillover.ingest(dumps, lake.uri)["sightings"].set_index("tweet_id")
    assert ids(spillover.ingest(files["checksum"]["2"], lake.uri, remove=True)) == [1, 3, 4]
    result = spillover.ingest(wrong, lake.uri, remove=True)
    assert (ids(result), list(result["users"]["user_id"])) == ([1], ["901"])
    assert result.summary.startswith("Took out the rows of 2 files.")
    assert ids(spillover.ingest([dumps, wrong], lake.uri)) == [1]
    assert ids(spillover.ingest(wrong, lake.uri, reread=True)) == [1, 4]
    with pytest.raises(InputError, match="has read no file at"):
        spillover.ingest(dumps / "goo", lake.uri, remove=True)


def test_a_corrected_mapping_replaces_a_files_rows(lake, write):
    sheet = write("sheet.csv", *SHEET)
    spillover.ingest(sheet, lake.uri, settings={"ingest.columns": MAPPING | {"text": "title"}})
    result = spillover.ingest(sheet, lake.uri, settings={"ingest.columns.text": "body"})
    assert list(result["sightings"]["text"]) == list(result["tweets"]["text"]) == ["a good day"]
    assert """ingest.columns.text changes from "title" to "body".""" in result.summary


def test_a_plain_ingest_keeps_own_scores_and_how_each_file_is_read(lake, dumps, write):
    first = {"ingest.columns": MAPPING, "ingest.sentiment_column": "score"}
    spillover.ingest(write("a.csv", *SHEET), lake.uri, settings=first)
    tokyo = write("b.csv", SHEET[0], b"2,bob,2019-04-11 09:00,fine,,0.5")
    spillover.ingest(tokyo, lake.uri, settings={"read.timezone": "Asia/Tokyo"})
    write("a.csv", *SHEET, b"3,ann,2019-04-11 09:00,bad,,1")
    write("c.csv", SHEET[0], b"4,cat,2019-04-11 09:00,bad,,0")
    tweets = spillover.ingest(dumps, lake.uri)["tweets"].sort_values("tweet_id")
    assert list(tweets["sentiment"]) == [-0.25, 0.5, 1, 0]
    assert list(tweets["created_at"].dt.hour) == [9, 0, 9, 0]
    result = spillover.ingest(dumps, lake.uri, settings={"ingest.sentiment": "vader"})
    assert result["tweets"].set_index("tweet_id")["sentiment"]["1"] == 0.4404
    assert """sentiment_column changes from "score" to null.""" in result.summary


@pytest.mark.parametrize("order", [1, -1], ids=["tweet first", "notice first"])
def test_nothing_stays_of_a_deleted_tweet_but_its_id(lake, write, order):
    doomed = status(1, 1, "a regret #oops", tags=["oops"])
    files = [
        write("tweets", doomed, retweet(2, 2, doomed), status(3, 3, quoted_status=doomed)),
        write("sheet", b"text,created,id,screenName", b"RT @user1: a regret #oops,2019-04-11,2,b"),
        write("notices", deletion(1)),
    ]
    for file in files[::order]:
        result = spillover.ingest(file, lake.uri)
    assert ids(result) == [3]
    gone = result["sightings"].query("tweet_id != '3'").dropna(axis=1, how="all")
    assert set(gone) == {"tweet_id", "embedded", "path", "checksum"}
