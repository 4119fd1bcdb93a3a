"""The hashes by which a lake remembers forgotten accounts, and keeps them out of later results."""

import hashlib
import re
from collections.abc import Iterator
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.schemas.ingest import TOMBSTONES
from spillover_graphlib.schemas.table import STRING

SERIAL = r"^\d{1,7}$"
"""An id so short that a user's own tables may well give it to several people and things."""


@lru_cache(maxsize=65_536)
def account_hash(name: str) -> str:
    """Of an id, or of an `@handle` in any case."""
    return hashlib.sha256((name.lower() if name.startswith("@") else name).encode()).hexdigest()


def spellings(key: str) -> list[str]:
    """What a key in a user's own table may stand for: an id, rtweet's `x123`, or a bare handle."""
    if key.isdigit():
        return [key]
    return [key, f"@{key.removeprefix('@').lower()}", *re.findall(r"^x(\d{8,})$", key)]


def key_columns(schema: pa.Schema) -> list[str]:
    """The columns of a result table that may name an account or a tweet."""
    return [f.name for f in schema if f.type == STRING and re.search(r"(?<!^run)_id$", f.name)]


def without_forgotten(rows: pa.RecordBatchReader, lake: Snapshot) -> pa.RecordBatchReader:
    """Results from a user's own tables, which may still hold accounts that were forgotten."""
    if not (columns := key_columns(rows.schema)):
        return rows
    hashes = {*lake.read(TOMBSTONES, ["account"], pc.field("account").is_valid())[0].to_pylist()}

    def is_forgotten(key: str) -> bool:
        is_named = not hashes.isdisjoint(map(account_hash, spellings(key)))
        return is_named and not re.match(SERIAL, key)

    def kept() -> Iterator[pa.RecordBatch]:
        for batch in rows:
            for name in columns:
                gone = filter(is_forgotten, pc.unique(batch[name]).drop_null().to_pylist())
                batch = batch.filter(pc.invert(pc.is_in(batch[name], pa.array(gone, STRING))))
            yield batch

    return pa.RecordBatchReader.from_batches(rows.schema, kept()) if hashes else rows
