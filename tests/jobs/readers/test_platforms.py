"""Bluesky, Mastodon, Reddit, Telegram and X's web client, in records made for these tests."""

import json

import pytest
import zstandard

from tests.jobs.readers.samples import lines

AT, SECONDS = "2024-11-05T10:00:00.000Z", 1_730_800_800
MICROS = SECONDS * 10**6
POST, REPOST = "app.bsky.feed.post", "app.bsky.feed.repost"


def uri(who, key, collection=POST):
    return f"at://did:plc:{who}/{collection}/{key}"


def commit(who, key, record, collection=POST, operation="create"):
    change = {"operation": operation, "collection": collection, "rkey": key}
    change |= {"record": {"createdAt": AT} | record} if record else {}
    return {"did": f"did:plc:{who}", "time_us": MICROS + 9, "kind": "commit", "commit": change}


def second_version(event):
    kind = "network.bsky.jetstream.subscribeEvents#commit"
    return {
        "$type": "message",
        "payload": {"$type": kind, "did": event["did"], "time": AT} | event["commit"],
    }


def tapped(event):
    change = {"did": event["did"], "action": event["commit"]["operation"]} | event["commit"]
    del change["operation"]
    return {"id": 1, "type": "record", "record": change}


FACETS = [
    {"index": {"byteStart": 3, "byteEnd": 15}, "features": [{"did": "did:plc:bo"}]},
    {"features": [{"tag": "Vote"}, {"uri": "https://example.org/long"}]},
]
EVENTS = [
    commit("al", "1", {"text": "é @Bo.test.org & #Vote", "langs": ["en-GB"], "facets": FACETS}),
    commit("bo", "2", {"subject": {"uri": uri("al", 1)}}, REPOST),
    commit(
        "bo",
        "3",
        {"text": "", "reply": {"parent": {"uri": uri("al", 1)}, "root": {"uri": uri("cy", 0)}}},
    ),
    commit("bo", "4", {"text": "see", "embed": {"record": {"record": {"uri": uri("al", 1)}}}}),
    commit("bo", "5", {"subject": 7, "text": []}, "org.example.game"),
    commit("bo", "6", None, REPOST, "delete"),
]


@pytest.mark.parametrize("form", [dict, second_version, tapped])
def test_every_stream_of_bluesky_gives_the_same_posts(read, form):
    found = read(lines(*map(form, EVENTS)))
    first, repost, reply, quote = found.tweets
    assert (first.tweet_id, first.created_at, first.lang) == (uri("al", 1), MICROS, "en")
    assert (first.hashtags, first.urls) == (["vote"], ["https://example.org/long"])
    assert (first.mentions, first.mention_ids) == (["bo.test.org"], ["did:plc:bo"])
    assert (repost.retweeted_tweet_id, repost.retweeted_user_id) == (uri("al", 1), "did:plc:al")
    assert (reply.replied_user_id, reply.conversation_id) == ("did:plc:al", uri("cy", 0))
    assert (quote.kind, quote.quoted_tweet_id) == ("quote", uri("al", 1))
    assert [each.tweet_id for each in found.deletions] == [uri("bo", 6, REPOST)]
    assert (found.tally.notices, found.tally.streamed) == (2, 0 if form is tapped else 4)


def test_a_time_that_cannot_be_true_gives_way_to_the_servers(read):
    event = commit("al", "1", {"text": "hi", "createdAt": "2999-01-01T00:00:00Z"})
    assert read(lines(event)).tweets[0].created_at == MICROS + 9


def view(who, key, **more):
    author = {"did": f"did:plc:{who}", "handle": f"{who}.test.org"}
    record = {"text": f"post {key}", "createdAt": AT}
    return {"uri": uri(who, key), "author": author, "record": record, "likeCount": 3} | more


def test_a_feed_gives_reposts_and_a_thread_all_its_posts(read):
    reason = {"by": {"did": "did:plc:bo"}, "indexedAt": AT}
    feed = {
        "feed": [{"post": view("al", 1), "reason": reason}, {"post": view("al", 2), "reason": {}}]
    }
    assert [(t.user_id[-2:], t.kind, t.embedded, t.likes) for t in read(lines(feed)).tweets] == [
        ("al", "original", True, 3),
        ("bo", "retweet", False, None),
        ("al", "original", False, 3),
    ]
    replies = [{"post": view("bo", 2)}, {"uri": uri("cy", 3), "notFound": True}]
    found = read(lines({"thread": {"post": view("al", 1), "replies": replies}}))
    assert ([tweet.text for tweet in found.tweets], found.rejects) == (["post 1", "post 2"], [])


def test_the_python_clients_spelling(read):
    dumped = json.dumps(view("al", 1, py_type="app.bsky.feed.defs#postView"))
    spelled = dumped.replace("createdAt", "created_at").replace("likeCount", "like_count")
    assert read(spelled.encode()).tweets == read(dumped.encode()).tweets != []


def toot(number, name="al", host="a.example", **more):
    account = {"id": f"7{len(name)}", "acct": name, "url": f"https://{host}/@{name}"}
    content = (
        '<p>Tea &amp; cake<br><a href="https://a.example/tags/tea" class="mention hashtag">#<span>'
        'Tea</span></a></p><p><a href="https://example.org/?a=1&amp;b=2">example.org</a></p>'
    )
    address = f"https://{host}/users/{name}/statuses/{number}"
    status = {"id": str(number), "uri": address, "created_at": AT, "account": account}
    return status | {"content": content, "tags": [{"name": "tea"}], "favourites_count": 2} | more


def test_a_status_is_plain_text_and_the_same_from_every_server(read):
    remote = toot(1) | {"id": "99"}
    remote["account"] |= {"id": "5", "acct": "al@a.example"}
    own, other, namesake = read(lines(toot(1), remote, toot(1, host="b.example"))).tweets
    assert (own.text, own.hashtags) == ("Tea & cake\n#Tea\n\nexample.org", ["tea"])
    assert (own.urls, own.likes) == (["https://example.org/?a=1&b=2"], 2)
    assert (own.tweet_id, own.user_id) == (other.tweet_id, other.user_id)
    assert own.tweet_id != namesake.tweet_id
    assert own.user_id != namesake.user_id


def test_boosts_replies_quotes_and_the_stream(read):
    mention = toot(1)["account"]
    statuses = [
        toot(2, "bob", content="", reblog=toot(1)),
        toot(3, "bob", in_reply_to_id="1", in_reply_to_account_id="72", mentions=[mention]),
        toot(4, "bob", quote={"state": "accepted", "quoted_status": toot(1)}),
    ]
    events = [("update", json.dumps(each)) for each in statuses] + [("delete", "3")]
    found = read(lines(*({"stream": ["public"], "event": e, "payload": p} for e, p in events)))
    original, boost, reply, quote = found.tweets
    assert boost.retweeted_tweet_id == quote.quoted_tweet_id == original.tweet_id
    assert reply.replied_tweet_id in original.edit_ids
    assert reply.replied_user_id == original.user_id
    assert found.deletions[0].tweet_id in reply.edit_ids
    assert found.tally.streamed == found.tally.tweets == 3
    assert {profile.profile_at for profile in found.profiles} == {MICROS}


def comment(key, **more):
    record = {"id": key, "author": "Al", "subreddit": "Tea", "created_utc": str(SECONDS)}
    return record | {"body": "&gt; ask /u/Bob", "link_id": "t3_s", "parent_id": "t3_s"} | more


def test_reddit_in_zstd_with_a_long_window(read):
    submission = {"id": "s", "author": "al", "subreddit": "Tea", "created_utc": SECONDS}
    submission |= {"title": "Hot", "selftext": "[removed]", "score": -2, "num_comments": 3}
    gone = {"author": "[deleted]", "body": "[deleted]"}
    content = lines(
        submission, comment("s"), comment("b", parent_id=28, **gone), comment("c", **gone)
    )
    window = zstandard.ZstdCompressionParameters(window_log=31)
    packer = zstandard.ZstdCompressor(compression_params=window).compressobj()
    first, reply, deleted, other = read(packer.compress(content) + packer.flush()).tweets
    assert (first.text, first.hashtags, first.likes, first.replies) == ("Hot", ["tea"], -2, 3)
    assert (reply.text, reply.mention_ids) == ("> ask /u/Bob", ["reddit:bob"])
    assert (reply.replied_tweet_id, reply.user_id) == (first.tweet_id, first.user_id)
    assert (deleted.replied_tweet_id, deleted.text) == (reply.tweet_id, None)
    assert deleted.user_id != other.user_id


def test_a_listing_of_reddits_api(read):
    listing = {"kind": "Listing", "data": {"children": [{"kind": "t1", "data": comment("a")}]}}
    assert read(lines(listing)).tweets == read(lines(comment("a"))).tweets != []


def message(number, **more):
    sent = {"id": number, "type": "message", "date": "2024-11-05T11:00:00"}
    return (
        sent
        | {"date_unixtime": str(SECONDS), "from": "Al", "from_id": "user7", "text": "hi"}
        | more
    )


def chat(number, *messages, kind="public_channel"):
    return {"name": "Tea Party!", "type": kind, "id": number, "messages": list(messages)}


@pytest.mark.parametrize("indent", [None, 1])
def test_a_whole_telegram_account(read, indent):
    pieces = ["see ", {"type": "text_link", "text": "this", "href": "https://example.org"}]
    blocks = [{"type": "paragraph", "text": {"type": "plain", "text": word}} for word in "ab"]
    chats = [
        chat(
            1,
            message(1, text=pieces, reactions=[{"count": 2}, {"count": 1}]),
            message(2, type="service"),
        ),
        chat(2),
        chat(
            3, message(1, forwarded_from="Bo", forwarded_from_id="channel9"), kind="personal_chat"
        ),
        chat(4, message(2, reply_to_message_id=1, text=None, rich_message={"blocks": blocks})),
    ]
    export = {
        "about": "Your data from Telegram.",
        "contacts": {"list": [{"date": "x"}]},
        "chats": {"list": chats},
    }
    found = read(json.dumps(export, indent=indent).encode())
    first, forward, reply = found.tweets
    assert (first.tweet_id, first.text, first.likes) == ("telegram:1/1", "see this", 3)
    assert (first.hashtags, first.urls) == (["tea_party"], ["https://example.org"])
    assert (forward.retweeted_user_id, forward.hashtags) == ("telegram:channel9", [])
    assert (reply.replied_tweet_id, reply.text) == ("telegram:4/1", "a\nb")
    assert (found.tally.notices, found.rejects) == (1, [])


def test_an_old_telegram_export_is_in_the_zone_that_is_given(read):
    content = json.dumps(chat(1, message(1, date_unixtime=None))).encode()
    assert read(content, read__timezone="Europe/Paris").tweets[0].created_at == MICROS


def captured(number, **legacy):
    author = {"rest_id": "7", "core": {"screen_name": "Al"}, "legacy": {"followers_count": 4}}
    own = {"created_at": "Tue Nov 05 10:00:00 +0000 2024", "full_text": "cut…", "favorite_count": 5}
    note = {"note_tweet_results": {"result": {"text": "whole #Tea"}}}
    return {
        "rest_id": str(number),
        "core": {"user_results": {"result": author}},
        "legacy": own | legacy,
        "note_tweet": note,
    }


def zeeschuimer(post):
    return {
        "source_platform": "twitter.com",
        "timestamp_collected": 1000 * SECONDS + 1,
        "data": post,
    }


def test_a_capture_of_the_web_client(read):
    retweet = captured(2, retweeted_status_result={"result": {"tweet": captured(1)}})
    found = read(lines(zeeschuimer(retweet)))
    original, outer = found.tweets
    assert (original.text, original.likes, original.counts_at) == ("whole #Tea", 5, MICROS + 1000)
    assert (outer.retweeted_tweet_id, outer.likes) == ("1", None)
    assert [(each.screen_name, each.followers) for each in found.profiles] == [("Al", 4)]


@pytest.mark.parametrize(
    ("make", "bad"),
    [
        (lambda n: commit("al", str(n), {"text": "hi"}), (AT, "soon")),
        (lambda n: view("al", n), ('"text"', '"words"')),
        (toot, ('"acct": "al"', '"acct": ""')),
        (lambda n: comment(str(n)), (str(SECONDS), "never")),
        (lambda n: zeeschuimer(captured(n)), ("Nov 05", "Nov 55")),
        (message, (f'"{SECONDS}"', '"never"')),
    ],
    ids=["jetstream", "bluesky", "mastodon", "reddit", "zeeschuimer", "telegram"],
)
def test_bad_and_cut_records_are_rejected_with_their_lines(read, make, bad):
    records = [json.dumps(make(number)) for number in range(1, 6)]
    records[0], records[2] = records[0].replace(*bad), records[2][:20]
    content = "\n".join(records)
    if make is message:
        content = json.dumps(chat(1))[:-2] + content.replace("}\n", "},\n") + "]}"
    found = read(content.encode())
    assert (found.tally.read, [reject.record for reject in found.rejects]) == (3, [1, 3])
