"""The same posts as Bluesky's Jetstream would send them, and the profiles that it leaves out."""

import time
from collections.abc import Iterator
from html import unescape
from typing import Any

import msgspec
import numpy as np

from spillover.simulators.tweets.accounts import Accounts
from spillover.simulators.tweets.records import Records
from spillover.simulators.tweets.timeline import DAY, QUOTE, REPLY, RETWEET, START

_POST, _REPOST = "app.bsky.feed.post", "app.bsky.feed.repost"
_DIGITS = "234567abcdefghijklmnopqrstuvwxyz"
_CID = "bafyrei" + 52 * "a"
"""Stands for the hash of a record's content."""


def _base32(number: int, length: int) -> str:
    return "".join([_DIGITS[number >> shift & 31] for shift in range(5 * length - 5, -1, -5)])


def _did(user: int) -> str:
    return f"did:plc:{_base32(user, 6):2>24}"


def _stamp(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(seconds))


def profiles(accounts: Accounts) -> Iterator[bytes]:
    """A line for each account, as the AppView describes it. Bluesky's profiles have no location."""
    made = START - accounts.age_days * DAY
    columns = made, accounts.followers, accounts.friends, accounts.statuses
    rows = zip(*(column.tolist() for column in columns), strict=True)
    for user, (at, followers, follows, posts) in enumerate(rows):
        profile = {"did": _did(user), "handle": f"user{user}.example.com", "createdAt": _stamp(at)}
        counts = {"followersCount": followers, "followsCount": follows, "postsCount": posts}
        yield msgspec.json.encode(profile | counts) + b"\n"


def _tag_facets(text: str, tags: list[str]) -> list[dict[str, Any]]:
    """The hashtags end the text, and a facet gives the place of each in bytes."""
    facets, end = [], len(text.encode())
    for tag in reversed(tags):
        start = end - len(tag.encode()) - 1
        feature = {"$type": "app.bsky.richtext.facet#tag", "tag": tag}
        facets.append({"features": [feature], "index": {"byteEnd": end, "byteStart": start}})
        end = start - 1
    return facets[::-1]


class JetstreamEvents(Records):
    """Writes any rows of a study's timeline as commits of posts and reposts."""

    def lines(self, rows: np.ndarray) -> list[str]:
        texts = self._texts(rows)
        return [self._event(row, *text) for row, text in zip(rows.tolist(), texts, strict=True)]

    def _event(self, row: int, text: str, tags: list[str]) -> str:
        timeline = self.timeline
        kind, parent, at = timeline.kind[row], timeline.parent[row], int(timeline.at[row])
        collection, key = _REPOST if kind == RETWEET else _POST, self._key(row)
        record: dict[str, Any] = {"$type": collection, "createdAt": _stamp(at)}
        if kind == RETWEET:
            record["subject"] = self._reference(parent)
        else:
            record |= {"langs": ["hi" if timeline.hindi[row] else "en"], "text": unescape(text)}
            if tags:
                record["facets"] = _tag_facets(record["text"], tags)
            if kind == QUOTE:
                record["embed"] = {
                    "$type": "app.bsky.embed.record",
                    "record": self._reference(parent),
                }
            elif kind == REPLY:
                root = parent
                while timeline.kind[root] == REPLY:
                    root = timeline.parent[root]
                record["reply"] = {"parent": self._reference(parent), "root": self._reference(root)}
        commit = {"rev": key, "operation": "create", "collection": collection, "rkey": key}
        event = {"did": _did(int(timeline.user[row])), "time_us": at * 10**6, "kind": "commit"}
        whole = event | {"commit": commit | {"record": record, "cid": _CID}}
        return msgspec.json.encode(whole).decode()

    def _key(self, row: int) -> str:
        return _base32(int(self.ids[row]), 13)

    def _reference(self, row: int) -> dict[str, str]:
        author = _did(int(self.timeline.user[row]))
        return {"cid": _CID, "uri": f"at://{author}/{_POST}/{self._key(row)}"}
