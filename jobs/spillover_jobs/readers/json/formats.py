"""The known shapes of JSON record, and the envelopes that APIs and collectors put around them."""

from typing import Any

from spillover_jobs.readers.platforms import bluesky, jetstream, mastodon, reddit
from spillover_jobs.readers.twitter import archive, gnip, graphql, notices, snscrape, v1, v2

FORMATS = (
    *v1.FORMATS,
    *v2.FORMATS,
    *notices.FORMATS,
    *gnip.FORMATS,
    *snscrape.FORMATS,
    *archive.FORMATS,
    *graphql.FORMATS,
    *jetstream.FORMATS,
    *bluesky.FORMATS,
    *mastodon.FORMATS,
    *reddit.FORMATS,
)

ENVELOPES = (
    *("data", "items", "results", "records", "hits", "_source", "children", "payload"),
    *("tweets", "posts", "statuses", "feed", "thread", "comments", "messages"),
    *("ancestors", "descendants"),
)
"""The keys under which an envelope holds its records."""

_WORDS = ("text", "full_text", "content", "body", "title")


def contents(record: Any, any_list: bool = False) -> list[dict[str, Any]]:
    """The records one level within an envelope; none if this has words of its own."""
    if not isinstance(record, dict) or any(isinstance(record.get(key), str) for key in _WORDS):
        return []
    held = [record[key] for key in ENVELOPES if key in record]
    if any_list and not held:
        held = [value for value in record.values() if isinstance(value, list)]
    listed = (each for value in held for each in (value if isinstance(value, list) else [value]))
    return [each for each in listed if isinstance(each, dict)]
