"""What the link to a post tells: its platform, its id, and often its author."""

import re
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.tabular.cells import blank_out, count, matches
from spillover_jobs.readers.tweets import ADDRESS

_BLUESKY = r"(?:bsky\.app/profile|^at:/)/([^/]+)/(?:app\.bsky\.feed\.)?post/(\w+)"
_REDDIT = r"(?:reddit\.com|^)/r/[^/]+/comments/(\w+)(?:/[^/]*/(\w+))?"
_TELEGRAM = r"\bt\.me/(?:[sc]/)?(\w+/\d+)"
_MASTODON = r"^https?://[^/]+/(?:@[^/]+|users/[^/]+/statuses)/\d+"
_OTHER = r"tiktok\.com/@|instagram\.com/(?:p|reel)/|facebook\.com/.|youtube\.com/watch|threads\."
POST_ADDRESS = "|".join((ADDRESS.pattern, _BLUESKY, _REDDIT, _TELEGRAM, _MASTODON, _OTHER))
_HANDLE_MARKS = {"reddit": "u", "telegram": "tg"}


class Address(NamedTuple):
    platform: str
    tweet_id: str | None
    author: str | None = None


def tweets_at(links: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The handle and the id in each link to a tweet."""
    if not count(pc.match_substring(links, "/")):
        return (pa.nulls(len(links), links.type),) * 2
    found = pc.extract_regex(links, ADDRESS.pattern)
    handle = pc.struct_field(found, "handle")
    return blank_out(handle, pc.equal(handle, "")), pc.struct_field(found, "id")


def is_elsewhere(links: pa.Array) -> pa.Array:
    """Whether each is a link to some other site than Twitter."""
    is_link = matches(links, r"(?s)(?:\w+://|/r/).*")
    is_twitter = pc.match_substring_regex(links, r"(?i)^\w+://(?:\w+\.)?(?:twitter|x)\.com/")
    return pc.fill_null(pc.and_not(is_link, is_twitter), False)


def address_of(link: str) -> Address:
    """For a link that `is_elsewhere`. Ids are those that the platform's own reader gives."""
    if found := re.search(_BLUESKY, link):
        author = found[1] if found[1].startswith("did:") else f"@{found[1].lower()}"
        return Address("bluesky", f"at://{found[1]}/app.bsky.feed.post/{found[2]}", author)
    if found := re.search(_REDDIT, link):
        return Address("reddit", f"reddit:t1_{found[2]}" if found[2] else f"reddit:t3_{found[1]}")
    if link.startswith("/r/"):
        return Address("reddit", None)
    if found := re.search(_TELEGRAM, link):
        return Address("telegram", f"telegram:{found[1].lower()}")
    if re.search(_MASTODON, link):
        return Address("mastodon", link)
    return Address(link.split("/")[2].lower().removeprefix("www."), link)


def post_id(platform: str, key: str | None) -> str | None:
    """An id or a link as an id that no other platform can have."""
    if key is None or key.startswith("at://"):
        return key
    return address_of(key).tweet_id if "://" in key else f"{platform}:{key}"


def account_id(platform: str, key: str | None) -> str | None:
    """A Bluesky handle is a domain, so it can wait for its DID like a Twitter handle for its id."""
    if key is None or (platform == "bluesky" and re.match(r"did:|@.*\.", key)):
        return key
    return f"{platform}:{key.lstrip('@').removeprefix('/').removeprefix('u/')}"


def handle_on(platform: str, name: str | None) -> str | None:
    if name is None or (platform in ("bluesky", "mastodon") and "." in name):
        return name
    return f"{_HANDLE_MARKS.get(platform, platform)}/{name.removeprefix('/').removeprefix('u/')}"
