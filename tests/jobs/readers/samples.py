"""Small API v1.1 records, for the tests of readers and of the ingest job."""

import json
from datetime import UTC, datetime, timedelta

START = datetime(2019, 4, 11, tzinfo=UTC)


def status(number, user=1, text="a good day", minute=None, tags=(), mentions=(), **more):
    at = START + timedelta(minutes=number if minute is None else minute)
    return {
        "created_at": at.strftime("%a %b %d %H:%M:%S +0000 %Y"),
        "id": number,
        "id_str": str(number),
        "text": text,
        "lang": "en",
        "source": '<a href="https://example.org">Web</a>',
        "user": {"id_str": f"90{user}", "screen_name": f"User{user}", "followers_count": number},
        "entities": {
            "hashtags": [{"text": tag} for tag in tags],
            "user_mentions": [{"screen_name": f"User{n}", "id_str": f"90{n}"} for n in mentions],
        },
    } | more


def retweet(number, user, original):
    text = f"RT @{original['user']['screen_name']}: {original['text'][:5]}…"
    return status(number, user, text, retweeted_status=original)


def deletion(number):
    return {"delete": {"status": {"id": number, "id_str": str(number)}}}


def lines(*records):
    return b"".join(
        (record if isinstance(record, bytes) else json.dumps(record).encode()) + b"\n"
        for record in records
    )
