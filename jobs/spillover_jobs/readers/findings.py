"""The rows and counts that reading one file gives."""

from collections.abc import Collection
from typing import Any, Protocol

import msgspec

from spillover_jobs.readers.records import STREAMED, Deletion, Items, Profile, Reject, Tweet

_RAW_KEPT = 1 << 16
_BATCH_ROWS = 16_384
_BATCH_REJECTS = 512


class Tally(msgspec.Struct):
    """`schemas.ingest.DUMP_FILES` describes the counts."""

    formats: set[str] = set()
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
        for name in self.__struct_fields__[1:]:
            setattr(self, name, getattr(self, name) + getattr(other, name))


class Store(Protocol):
    """Where the rows of a large file wait."""

    def keep(self, findings: "Findings") -> None: ...
    def discard(self) -> None: ...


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
        self._embedded: set[tuple[str, str | None]] = set()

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
                elif (item.tweet_id, item.text) in self._embedded:
                    continue
                else:
                    self._embedded.add((item.tweet_id, item.text))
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
