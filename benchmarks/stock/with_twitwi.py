"""Prints the bytes a second that twitwi normalises: `with_twitwi.py FORMAT FILE LINES`.

It runs in an environment of its own, and keeps nothing of what it normalises. The old tweets
that it fails on count neither as bytes nor as time.
"""

import json
import sys
import time
from contextlib import suppress
from itertools import islice

from twitwi import normalize_tweet, normalize_tweets_payload_v2
from twitwi.bluesky import normalize_partial_post, normalize_post


def normalise_event(event: dict) -> None:
    """It reads only new posts, so reposts and deletes cost it nothing."""
    commit = event.get("commit", {})
    if commit.get("collection") == "app.bsky.feed.post" and "record" in commit:
        normalize_partial_post(event, collection_source="firehose")


NORMALISERS = {
    "v1.1": lambda record: normalize_tweet(record, extract_referenced_tweets=True, pure=False),
    "v2": lambda page: normalize_tweets_payload_v2(page, extract_referenced_tweets=True),
    "bluesky": lambda view: normalize_post(view, extract_referenced_posts=True),
    "jetstream": normalise_event,
}


def main() -> None:
    name, path, wanted = sys.argv[1:]
    normalise, lines = NORMALISERS[name], []
    with open(path, "rb") as file:
        for line in islice(file, int(wanted)):
            with suppress(ValueError, TypeError, KeyError):
                normalise(json.loads(line))
                lines.append(line)
    began = time.process_time()
    for line in lines:
        normalise(json.loads(line))
    print(sum(map(len, lines)) / (time.process_time() - began))


if __name__ == "__main__":
    main()
