"""The rows and counts that reading one file gives."""

from collections.abc import Collection
from typing import Any, Protocol

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from spillover_jobs.readers.records import STREAMED, Deletion, Items, Profile, Reject, Tweet

_RAW_KEPT = 1 << 16
_BATCH_ROWS = 16_384
_BATCH_REJECTS = 512
_FEW_ROWS = 256
"""Fewer rows than this share a batch with those of other files."""


class Tally(msgspec.Struct):
    """`schemas.ingest.DUMP_FILES` describes the counts."""

    formats: set[str] = set()
    layouts: set[str] = set()
    """For each unknown layout that was recognised, which columns were used."""
    skipped: list[str] = []
    read: int = 0
    notices: int = 0
    rejected: int = 0
    blank_lines: int = 0
    tweets: int = 0
    streamed: int = 0
    derived_ids: int = 0
    by_handle: int = 0
    cut: int = 0
    unread_bytes: int = 0
    """How much of the file was left out as damaged."""

    def add(self, other: "Tally") -> None:
        self.formats |= other.formats
        self.layouts |= other.layouts
        for name in self.__struct_fields__[2:]:
            setattr(self, name, getattr(self, name) + getattr(other, name))


class Store(Protocol):
    """Where the rows of a large file wait."""

    def keep(self, findings: "Findings") -> None: ...
    def keep_columns(self, tweets: pa.Table, profiles: pa.Table) -> None: ...
    def discard(self) -> None: ...


def _age(tweet: Tweet) -> tuple[int, int]:
    """Counts mostly grow, so they tell the later copy where no time does."""
    return tweet.counts_at or 0, (tweet.retweets or 0) + (tweet.likes or 0)


class Findings:
    """Collects rows. Whenever a batch is full it goes to `store`, if given, and is forgotten."""

    def __init__(self, store: Store | None = None) -> None:
        self.tally = Tally()
        self.member: str | None = None
        """The archive member being read."""
        self._store = store
        self._clear()

    def rows(self) -> tuple[Collection[Any], ...]:
        return self.tweets, self.profiles, self.deletions, self.rejects

    def discard(self) -> None:
        """Forget all that was found, since it cannot be trusted."""
        self.tally = Tally()
        self._clear()
        if self._store is not None:
            self._store.discard()

    def _clear(self) -> None:
        self.tweets: list[Tweet] = []
        self.profiles: dict[Profile, None] = {}
        self.deletions: list[Deletion] = []
        self.rejects: list[Reject] = []
        self._embedded: dict[tuple[str, str | None], int] = {}
        """Where in `tweets` each embedded tweet is. Of its copies, the latest is kept."""

    def add(self, items: Items, records: int = 1) -> None:
        """Count sound records, and keep what they hold."""
        tally, is_notice = self.tally, True
        for item in items:
            if type(item) is Profile:
                self.profiles[item] = None
                is_notice = False
            elif type(item) is Tweet:
                is_notice = False
                if not item.embedded:
                    tally.tweets += 1
                else:
                    last = len(self.tweets)
                    if (at := self._embedded.setdefault((item.tweet_id, item.text), last)) < last:
                        if _age(item) > _age(self.tweets[at]):
                            self.tweets[at] = item
                        continue
                if item.user_id[0] == "@" or (item.retweeted_user_id or " ")[0] == "@":
                    tally.by_handle += 1
                self.tweets.append(item)
            elif type(item) is Deletion:
                self.deletions.append(item)
            elif item is STREAMED:
                tally.streamed += 1
        if is_notice:
            tally.notices += records
        else:
            tally.read += records
        if len(self.tweets) + len(self.profiles) + len(self.deletions) >= _BATCH_ROWS:
            self._flush()

    def add_columns(self, tweets: pa.Table, profiles: pa.Table, records: int) -> None:
        """As `add`, for columns that are named after the fields of `Tweet` and `Profile`."""
        if self._store is None or records < _FEW_ROWS:
            found: Items = [Tweet(**row) for row in tweets.to_pylist()]
            self.add(found + [Profile(**row) for row in profiles.to_pylist()], records)
            return
        authors = (tweets[name] for name in ("user_id", "retweeted_user_id"))
        by_handle = pc.or_kleene(*(pc.starts_with(author, "@") for author in authors))
        self.tally.by_handle += pc.sum(by_handle, min_count=0).as_py()
        self.tally.tweets += records
        self.tally.read += records
        self._store.keep_columns(tweets, profiles)

    def reject(self, line: int, reason: str, raw: bytes) -> None:
        self.tally.rejected += 1
        text = raw[:_RAW_KEPT].decode(errors="replace")
        self.rejects.append(Reject(self.member, line, reason[:300], text))
        if len(self.rejects) >= _BATCH_REJECTS:
            self._flush()

    def _flush(self) -> None:
        if self._store is not None:
            self._store.keep(self)
            self._clear()
