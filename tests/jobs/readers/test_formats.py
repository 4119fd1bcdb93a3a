import json
import shutil

import pytest

from spillover_graphlib.errors import InputError
from tests.jobs.readers.samples import lines, status

SAMPLES = {
    "v1-stream.jsonl": "v1.1",
    "v1-full-text.jsonl": "v1.1",
    "v1-array-trimmed-user.json": "v1.1",
    "v1-mongoexport.json": "v1.1",
    "v2-twarc2-pages.jsonl": "v2",
    "v2-twarc2-flat.jsonl": "v2",
    "v2-academictwitter": "v2",
    "gnip-activity-streams.jsonl": "gnip",
    "snscrape.jsonl": "snscrape",
    "archive": "archive",
    "twarc-csv.csv": "twarc-csv",
    "rtweet.csv": "rtweet",
    "twitteR-resaved-by-spreadsheet.csv": "twitteR",
    "kaggle-style.csv": "kaggle",
}


def top_level(findings):
    return {tweet.tweet_id: tweet for tweet in findings.tweets if not tweet.embedded}


@pytest.mark.parametrize(("name", "form"), SAMPLES.items())
def test_samples_give_the_expected_counts(read, data, name, form):
    sample = data / "formats" / name
    expected = json.loads((data / "formats" / "expected.json").read_text())[name]
    found = [read(path) for path in (sample, *sample.rglob("*")) if path.is_file()]
    assert sum(len(top_level(each)) for each in found) == expected["tweets"]
    assert sum(each.tally.notices for each in found) == expected.get("notices", 0)
    assert [(each.tally.formats, each.rejects) for each in found] == [({form}, [])] * len(found)


def test_flattened_tweets_equal_those_of_their_page(read, data):
    flat = top_level(read(data / "formats" / "v2-twarc2-flat.jsonl"))
    paged = top_level(read(data / "formats" / "v2-twarc2-pages.jsonl"))

    def facts(tweet):
        return tweet.user_id, tweet.created_at, tweet.kind, tweet.text, tweet.retweeted_user_id

    assert [facts(tweet) for tweet in flat.values()] == [facts(paged[key]) for key in flat]


def test_formats_may_be_mixed_in_one_file(read, data):
    names = [name for name in SAMPLES if name.endswith(".jsonl")]
    parts = [(data / "formats" / name).read_bytes().strip() for name in names]
    expected = {key for part in parts for key in top_level(read(part))}
    mixed = read(lines(*parts))
    assert (set(top_level(mixed)), mixed.rejects) == (expected, [])


def test_a_zipped_personal_archive_finds_its_author(read, data, tmp_path):
    zipped = shutil.make_archive(tmp_path / "mine", "zip", data / "formats" / "archive")
    assert [tweet.user_id for tweet in read(zipped).tweets] == ["1000001"] * 10


def test_a_personal_archive_without_its_account_says_so(read):
    with pytest.raises(InputError, match=r"account\.js"):
        read(b'window.YTD.tweets.part0 = [{"tweet": {}}]')


def test_accounts_that_have_gone_do_not_become_one_in_an_archive(read, tmp_path):
    def entry(number, name):
        entities = {"user_mentions": [{"screen_name": name, "id_str": "-1", "id": "-1"}]}
        return {"tweet": status(number, text=f"RT @{name}: hi", entities=entities)}

    (tmp_path / "account.js").write_text('x = [{"account": {"accountId": "9"}}]')
    path = tmp_path / "tweets.js"
    path.write_text("window.YTD.tweets.part0 = " + json.dumps([entry(1, "Ann"), entry(2, "Bob")]))
    assert [tweet.retweeted_user_id for tweet in read(path).tweets] == ["@ann", "@bob"]


def test_an_archive_from_before_2018(read):
    record = status(1, created_at="2019-04-11 00:01:00 +0000")
    content = "Grailbird.data.tweets_2019_04 = \n" + json.dumps([record], indent=2)
    assert read(content.encode()).tweets == read(lines(status(1))).tweets


def test_streamed_v2_with_its_notices(read):
    post = {"id": "2", "author_id": "7", "created_at": "2021-01-01T00:00:00.000Z"}
    retweet = post | {
        "text": "RT @Ann: #Vote n…",
        "referenced_tweets": [{"type": "retweeted", "id": "1"}],
    }
    found = read(
        lines(
            {"data": retweet, "matching_rules": []},
            {"meta": {"result_count": 0}},
            {"data": {"delete": {"tweet": {"id": "5", "author_id": "7"}}}},
            {"data": {"id": "3", "text": "no author", "edit_history_tweet_ids": ["3"]}},
        )
    )
    [tweet] = found.tweets
    assert (tweet.retweeted_tweet_id, tweet.retweeted_user_id, tweet.hashtags) == (
        "1",
        "@ann",
        ["vote"],
    )
    assert (found.tally.notices, [each.tweet_id for each in found.deletions]) == (2, ["5"])
    assert "author_id" in found.rejects[0].reason


def test_tweets_that_a_stream_stamped_are_counted(read):
    stamp = {"timestamp_ms": "1554940860000"}
    quoting = status(2, quoted_status=status(1, **stamp), **stamp)
    assert read(lines(quoting, status(3))).tally.streamed == 1


def test_an_array_under_a_logged_line_is_read(read):
    found = read(b"Fetched 2 tweets\n" + json.dumps([status(1), status(2)], indent=1).encode())
    assert (len(found.tweets), len(found.rejects)) == (2, 1)


def test_a_long_cell_does_not_cost_its_row_beside_a_bad_one(read):
    found = read(
        b"id,created,screenName,text,raw\n1,2019-04-11,ann,hi," + b"x" * 200_000 + b"\n2\n"
    )
    assert (len(found.tweets), [reject.record for reject in found.rejects]) == (1, [3])
