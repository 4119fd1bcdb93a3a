"""Parquet files that tasks write straight into the lake, and that the driver then commits."""

import json
import time
from collections.abc import Iterable
from itertools import chain, islice
from typing import Any, NamedTuple
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable
from deltalake.transaction import AddAction, RemoveAction

from spillover_graphlib.lake import storage

_BATCHES_IN_ROW_GROUP = 25


class Part(NamedTuple):
    """A file in a table's folder."""

    name: str
    size: int
    rows: int


def write_part(folder: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> list[Part]:
    """Write one file, or none for no rows. Its name is new, so a task may safely run twice."""
    filled = (batch.select(schema.names).cast(schema) for batch in batches if len(batch))
    if (first := next(filled, None)) is None:
        return []
    name, rows, pending = f"part-{uuid4().hex}.parquet", 0, chain([first], filled)
    system, path = storage.filesystem(f"{folder}/{name}")
    if not storage.is_remote(folder):
        system.create_dir(path.removesuffix(name))
    with system.open_output_stream(path) as file:
        # A column of ids gives up on its dictionary only once that has reached this size.
        options = {"store_schema": False, "dictionary_pagesize_limit": 1 << 16}
        with pq.ParquetWriter(file, schema, **options) as writer:
            while group := list(islice(pending, _BATCHES_IN_ROW_GROUP)):
                writer.write_table(pa.Table.from_batches(group))
                rows += sum(map(len, group))
        size = file.tell()
    return [Part(name, size, rows)]


def commit(delta: DeltaTable, added: Iterable[Part], removed: Iterable[Part] | None = None) -> None:
    """Put files in the place of the `removed` ones; by default, of all that the table holds."""
    now = time.time_ns() // 1_000_000
    actions: list[Any] = [
        *(
            AddAction(name, size, {}, now, True, json.dumps({"numRecords": rows}))
            for name, size, rows in added
        ),
        *(RemoveAction(name, True, now, size, {}) for name, size, _ in removed or ()),
    ]
    if actions or removed is None:
        mode = "overwrite" if removed is None else "append"
        delta.create_write_transaction(actions, mode, delta.schema())
