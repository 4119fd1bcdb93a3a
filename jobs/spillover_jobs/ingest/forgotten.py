"""Keeping forgotten accounts out of the tables, knowing only hashes of their ids and handles."""

import hashlib
import re
from collections.abc import Iterable
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.lake import Snapshot
from spillover_graphlib.schemas.ingest import TOMBSTONES
from spillover_jobs.readers.tweets import MENTION

_WORD = re.compile(r"[A-Za-z0-9_]+")
_ANONYMOUS = "@…"


@lru_cache(maxsize=65_536)
def account_hash(name: str) -> str:
    """Of an id, or of an `@handle` in any case."""
    return hashlib.sha256((name.lower() if name.startswith("@") else name).encode()).hexdigest()


class Forgotten:
    """The forgotten accounts; false if there are none."""

    def __init__(self, hashes: Iterable[str]) -> None:
        self.hashes = frozenset(hashes)

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Forgotten":
        rows = snapshot.read(TOMBSTONES, ["account"], pc.field("account").is_valid())
        return cls(rows["account"].to_pylist())

    def __bool__(self) -> bool:
        return bool(self.hashes)

    def __contains__(self, name: str | None) -> bool:
        return name is not None and account_hash(name) in self.hashes

    def scrub(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        """Rows of any ingest table without what is by these accounts or names them."""
        if not self:
            return rows
        names = rows.schema.names
        for column in {"user_id", "retweeted_user_id"}.intersection(names):
            rows = rows.filter(
                pa.array([name not in self for name in rows[column].to_pylist()], pa.bool_())
            )
        if "raw" in names:
            kept = [not self._named_in(f"{row['raw']} {row['reason']}") for row in rows.to_pylist()]
            rows = rows.filter(pa.array(kept, pa.bool_()))
        return self._without_mentions(rows) if "mention_ids" in names else rows

    def _named_in(self, raw: str) -> bool:
        words = set(_WORD.findall(raw))
        return any(word.removeprefix("x") in self or f"@{word}" in self for word in words)

    def _without_mentions(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        changed = {name: rows[name].to_pylist() for name in ("text", "mentions", "mention_ids")}
        texts, mentions, mention_ids = changed.values()
        for at, text in enumerate(texts):
            if not mentions[at] and "@" not in (text or ""):
                continue
            ids = dict.fromkeys(map(str.lower, MENTION.findall(text or "")))
            listed = dict(zip(mentions[at] or (), mention_ids[at] or (), strict=False))
            gone = {
                name for name, id_ in (ids | listed).items() if id_ in self or f"@{name}" in self
            }
            if gone:
                texts[at] = text and _without_handles(text, gone)
                mentions[at] = [name for name in listed if name not in gone]
                mention_ids[at] = [listed[name] for name in mentions[at]]
        for name, values in changed.items():
            field = rows.schema.field(name)
            rows = rows.set_column(
                rows.schema.get_field_index(name), field, pa.array(values, field.type)
            )
        return rows


def _without_handles(text: str, handles: set[str]) -> str:
    return MENTION.sub(lambda found: _ANONYMOUS if found[1].lower() in handles else found[0], text)
