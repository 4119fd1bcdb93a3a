"""Parquet files that Python workers write straight into the lake."""

from collections.abc import Iterable
from itertools import chain, islice
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq

from spillover_graphlib import storage

PARTS = pa.schema({"name": pa.string(), "size": pa.int64(), "rows": pa.int64()})
"""What a task reports of each file that it wrote."""

_BATCHES_IN_ROW_GROUP = 25


def write_part(folder: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> pa.Table:
    """Write one file, or none for no rows. Its name is new, so a task may safely run twice."""
    filled = (batch.select(schema.names).cast(schema) for batch in batches if len(batch))
    if (first := next(filled, None)) is None:
        return PARTS.empty_table()
    name, rows, pending = f"part-{uuid4().hex}.parquet", 0, chain([first], filled)
    system, path = storage.filesystem(f"{folder}/{name}")
    if not storage.is_remote(folder):
        system.create_dir(path.removesuffix(name))
    with system.open_output_stream(path) as file:
        with pq.ParquetWriter(file, schema, store_schema=False) as writer:
            while group := list(islice(pending, _BATCHES_IN_ROW_GROUP)):
                writer.write_table(pa.Table.from_batches(group))
                rows += sum(map(len, group))
        size = file.tell()
    return pa.table([[name], [size], [rows]], schema=PARTS)
