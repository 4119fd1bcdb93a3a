"""Keeping forgotten accounts out of the tables, knowing only hashes of their ids and handles."""

import hashlib
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.schemas.ingest import TOMBSTONES

if TYPE_CHECKING:
    from spillover_graphlib.lake.step import Step

TWEET = "tweet:"
"""Sets a tweet's id apart from an account's, before both are hashed."""

_WORD = re.compile(r"\w+", re.ASCII)
_HANDLE = re.compile(r"([@＠]|\b(?:twitter|x)\.com/)(\w+)", re.ASCII | re.IGNORECASE)
_PASTED = re.compile(r"\b(?:RT|MT):? ?[@＠](\w+)", re.ASCII)
_QUOTATION = re.compile(r"""(?<!\w)b?['"].*""", re.DOTALL)
_HIDDEN = "…"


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

    def among(self, names: pa.Array, prefix: str = "") -> pa.BooleanArray:
        """Which of the names are forgotten; a null is not."""
        distinct = pc.unique(names).drop_null().to_pylist()
        found = [name for name in distinct if prefix + name in self]
        return pc.is_in(names, pa.array(found, names.type))

    def scrub(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        """Rows of any ingest table without what is by these accounts or names them."""
        if not self:
            return rows
        names = rows.schema.names
        for column in {"user_id", "retweeted_user_id"}.intersection(names):
            rows = rows.filter(pc.invert(self.among(rows[column])))
        if "mention_ids" in names:
            rows = rows.filter(pc.invert(self.among(rows["retweeted_tweet_id"], TWEET)))
            return self._without_mentions(rows)
        edits: dict[str, Callable[[str], str | None]] = {
            "location": self._without_handles,
            "value": self._without_handles,
            # A record may break off before it says whose words it holds.
            "raw": lambda _: None,
            "reason": lambda reason: _QUOTATION.sub(_HIDDEN, reason),
            "member": self._unless_named,
            "skipped": self._unless_named,
        }
        for name in edits.keys() & names:
            rows = _with(
                rows, name, [text and edits[name](text) for text in rows[name].to_pylist()]
            )
        return rows

    def is_named_in(self, text: str) -> bool:
        """Whether any word is a forgotten id or, even without its `@`, a forgotten handle."""
        words = set(_WORD.findall(text))
        return any(word.removeprefix("x") in self or f"@{word}" in self for word in words)

    def _unless_named(self, text: str) -> str:
        return _HIDDEN if self.is_named_in(text) else text

    def _handles_in(self, text: str) -> set[str]:
        return {name.lower() for _, name in _HANDLE.findall(text) if f"@{name}" in self}

    def _without_handles(self, text: str) -> str:
        return _hidden(text, self._handles_in(text))

    def _without_mentions(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        """Others' tweets lose the handles. One that pastes `RT @handle: ...` goes altogether."""
        has_mentions = pc.list_value_length(rows["mentions"]).cast(pa.bool_())
        has_handles = pc.match_substring_regex(rows["text"], r"(?i)[@＠]|\.com/")
        suspects = pc.indices_nonzero(pc.or_kleene(has_mentions, has_handles))
        columns = ["text", "mentions", "mention_ids"]
        changes, pasted = {}, set()
        read = rows.select(columns).take(suspects).to_pydict().values()
        for at, text, mentions, ids in zip(suspects.to_pylist(), *read, strict=True):
            listed = dict(zip(mentions or (), ids or (), strict=False))
            gone = self._handles_in(text or "")
            gone |= {name for name, id_ in listed.items() if id_ in self or f"@{name}" in self}
            if gone:
                kept = {name: id_ for name, id_ in listed.items() if name not in gone}
                changes[at] = text and _hidden(text, gone), list(kept), list(kept.values())
                if not gone.isdisjoint(map(str.lower, _PASTED.findall(text or ""))):
                    pasted.add(at)
        if not changes:
            return rows
        for place, name in enumerate(columns):
            values = rows[name].to_pylist()
            for at, change in changes.items():
                values[at] = change[place]
            rows = _with(rows, name, values)
        return rows.filter(pa.array([at not in pasted for at in range(len(rows))]))


def add_tombstones(step: "Step", names: Iterable[str]) -> Forgotten:
    """Returns all that are now forgotten."""
    earlier = Forgotten.of(step.before).hashes
    added = sorted(set(map(account_hash, names)) - earlier)
    step.append(TOMBSTONES, pa.table({"account": pa.array(added, pa.string())}))
    return Forgotten(earlier.union(added))


def _hidden(text: str, handles: set[str]) -> str:
    return _HANDLE.sub(lambda at: at[1] + _HIDDEN if at[2].lower() in handles else at[0], text)


def _with(rows: pa.RecordBatch, name: str, values: list[Any]) -> pa.RecordBatch:
    field = rows.schema.field(name)
    return rows.set_column(rows.schema.get_field_index(name), field, pa.array(values, field.type))
