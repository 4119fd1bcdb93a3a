"""Keeping forgotten accounts out of the tables, knowing only hashes of their ids and handles."""

import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.lake.tombstones import account_hash
from spillover_graphlib.schemas.ingest import TOMBSTONES
from spillover_jobs.forget.naming import HIDDEN, MAY_NAME, handles_in, hidden, is_pasted_from

if TYPE_CHECKING:
    from spillover_graphlib.lake.step import Step

TWEET = "tweet:"
"""Sets a tweet's id apart from an account's, before both are hashed."""
IDENTIFIED = "identified:"
"""Marks a handle that was forgotten together with its id. Under another id it is someone else's."""

_WITHOUT_ID = r"^(@|reddit:\[deleted\])"
"""Matches an author whom a copy of a tweet gives only by handle, or no longer names."""
_OWNERS = ("user_id", "retweeted_user_id")
"""The columns that say whose words or profile a row holds."""
_WORD = re.compile(r"\w+", re.ASCII)
_QUOTATION = re.compile(r"""(?<!\w)b?['"].*""", re.DOTALL)


def tweet_references(schema: pa.Schema) -> list[str]:
    """The columns in which a row points to a tweet other than its own."""
    return [n for n in schema.names if n.endswith("_tweet_id") or n == "conversation_id"]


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
        """Rows of any ingest table without what is by these accounts or names them.

        A column's name and type say how it is treated, so a new table or column needs no code.
        """
        if not self:
            return rows
        names = rows.schema.names
        for column in set(_OWNERS).intersection(names):
            rows = rows.filter(pc.invert(self.among(rows[column])))
        if "tweet_id" in names:  # Of a deleted post, only its id is left to say whose it was.
            rows = rows.filter(pc.invert(self._names_one(rows["tweet_id"])))
        if "retweeted_tweet_id" in names:
            # A copy that gives no account's id is known by the id of the tweet that it repeats.
            has_no_id = pc.match_substring_regex(rows["user_id"], _WITHOUT_ID)
            own = pc.if_else(has_no_id, rows["tweet_id"], None)
            repeated = pc.coalesce(rows["retweeted_tweet_id"], own)
            rows = rows.filter(pc.invert(self.among(repeated, TWEET)))
        if "mention_ids" in names:
            rows = self._without_mentions(rows)
        return pa.record_batch([self._scrubbed(rows, name) for name in names], schema=rows.schema)

    def is_named_in(self, text: str) -> bool:
        """Whether any word is a forgotten id or, even without its `@`, a forgotten handle."""
        words = set(_WORD.findall(text))
        return any(word.removeprefix("x") in self or f"@{word}" in self for word in words)

    def without_handles(self, text: str) -> str:
        return hidden(text, self._handles_in(text))

    def _scrubbed(self, rows: pa.RecordBatch, name: str) -> pa.Array:
        column = rows[name]
        is_done = name == "text" and "mention_ids" in rows.schema.names
        if is_done or name in (*_OWNERS, "tweet_id", "path"):  # A file is found again by its path.
            return column
        if name == "raw":  # A record may break off before it says whose words it holds.
            return pa.nulls(len(column), column.type)
        if name == "reason":
            return edited(column, lambda reason: _QUOTATION.sub(HIDDEN, reason))
        if name in ("member", "skipped"):
            return edited(column, lambda text: HIDDEN if self.is_named_in(text) else text)
        if name == "hashtags":  # On Reddit, an account's own page is the subreddit `u_name`.
            return edited(
                column, lambda tag: f"u_{HIDDEN}" if f"@u/{tag[2:]}" in self else tag, "^u_"
            )
        if name in tweet_references(rows.schema):
            return pc.if_else(self._are_theirs(rows, column), None, column)
        if name.endswith("_user_id"):
            return pc.if_else(self.among(column), None, column)
        return edited(column, self.without_handles, MAY_NAME)

    def _are_theirs(self, rows: pa.RecordBatch, ids: pa.Array) -> pa.BooleanArray:
        """Which tweets are known to be by these accounts, from a tombstone, the id or any row."""
        found = pc.or_(self.among(ids, TWEET), self._names_one(ids))
        for verb in ("replied", "quoted"):
            if f"{verb}_tweet_id" in rows.schema.names and f"{verb}_user_id" in rows.schema.names:
                theirs = rows[f"{verb}_tweet_id"].filter(self.among(rows[f"{verb}_user_id"]))
                found = pc.or_(found, pc.is_in(ids, theirs.drop_null()))
        return found

    def _names_one(self, ids: pa.Array) -> pa.BooleanArray:
        """On Bluesky and Mastodon, a post's id holds that of its author."""
        nameless = edited(ids, lambda id: hidden(id, self._handles_in(id, False)), MAY_NAME)
        return pc.not_equal(ids, nameless).fill_null(False)

    def _handles_in(self, text: str, on_twitter: bool = True) -> set[str]:
        return {name for name in handles_in(text, on_twitter) if self._is_meant(name, None)}

    def _is_meant(self, handle: str, account: str | None) -> bool:
        """Whether a mention, which may give the account's id, is of a forgotten account."""
        if handle.startswith(("did:", "id:")):
            return handle.removeprefix("id:") in self
        if account is not None and f"{IDENTIFIED}@{handle}" in self:
            return account in self
        return account in self or f"@{handle}" in self

    def _without_mentions(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        """Others' tweets lose the handles. One that pastes the account's words goes altogether."""
        has_mentions = pc.list_value_length(rows["mentions"]).cast(pa.bool_())
        has_handles = pc.match_substring_regex(rows["text"], MAY_NAME)
        suspects = pc.indices_nonzero(pc.or_kleene(has_mentions, has_handles))
        columns = ["text", "mentions", "mention_ids"]
        changes, pasted = {}, set()
        read = rows.select([*columns, "platform"]).take(suspects).to_pydict().values()
        for at, text, mentions, ids, platform in zip(suspects.to_pylist(), *read, strict=True):
            listed = dict(zip(mentions or (), ids or (), strict=False))
            named = self._handles_in(text or "", platform in (None, "twitter")).union(listed)
            if gone := {name for name in named if self._is_meant(name, listed.get(name))}:
                kept = {name: id_ for name, id_ in listed.items() if name not in gone}
                left = text and hidden(text, gone, gone & listed.keys())
                changes[at] = left, list(kept), list(kept.values())
                if is_pasted_from(text or "", gone):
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


def edited(column: pa.Array, edit: Callable[[str], str], suspect: str = "") -> pa.Array:
    """A column with each text edited that matches `suspect`, also within lists."""
    if pa.types.is_list(column.type):
        values = edited(column.values, edit, suspect)
        if values.equals(column.values):
            return column
        offsets = pa.array(column.offsets.to_numpy())
        return pa.ListArray.from_arrays(offsets, values, column.type, mask=column.is_null())
    if not pa.types.is_string(column.type) and not pa.types.is_large_string(column.type):
        return column
    texts = pc.unique(column.filter(pc.match_substring_regex(column, suspect)))
    edits = pa.array(map(edit, texts.to_pylist()), column.type)
    return pc.coalesce(edits.take(pc.index_in(column, texts)), column)


def _with(rows: pa.RecordBatch, name: str, values: list[Any]) -> pa.RecordBatch:
    field = rows.schema.field(name)
    return rows.set_column(rows.schema.get_field_index(name), field, pa.array(values, field.type))
