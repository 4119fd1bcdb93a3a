"""Files, folders and data frames as Arrow tables, before any value is interpreted."""

import bz2
import gzip
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import pyarrow as pa
from pyarrow import fs

from spillover_graphlib.errors import InputError
from spillover_graphlib.lake import storage
from spillover_graphlib.settings.read import ReadSettings
from spillover_graphlib.tabular.delimited import DelimitedFile

if TYPE_CHECKING:
    import pandas as pd


class ArrowFrame(Protocol):
    """An Arrow table, a Polars frame, or anything else that offers Arrow batches."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


Source: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | ArrowFrame"

_SUFFIXES = r"(?i)(\.(csv|tsv|tab|txt|dat|parquet|pq|delta|snappy|gz|bz2|xz|zst|zip))+$"
_DAMAGED = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)


@dataclass(frozen=True)
class RawTable:
    columns: pa.Table
    separator: str | None = None
    """Set if the table came from text, so that its cells have no types of their own."""
    place: Callable[[int], str] = lambda row: f"row {row + 1}"
    """Where the user finds a row."""


def source_name(source: Source) -> str:
    """The default name of a run on this table: `votes` for `data/votes.csv.gz`."""
    if not isinstance(source, str | os.PathLike):
        return "table"
    location = os.fspath(source)
    base = os.path.basename(os.path.abspath(location))
    stem = "".join(filter(str.isprintable, re.sub(_SUFFIXES, "", base)))
    return stem.encode()[:80].decode(errors="ignore").strip() or "table"


def describe(source: Source) -> str:
    """What messages call a table."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "The data frame"


def load(source: Source, settings: ReadSettings, expected: Iterable[str]) -> RawTable:
    """A table of any kind, known by its content. `expected` are names its header may hold."""
    try:
        if isinstance(source, str | os.PathLike):
            return _from_location(storage.absolute(source), settings, expected)
        return RawTable(_from_frame(source))
    except InputError as error:
        raise InputError(f"{describe(source)}: {error}") from None
    except _DAMAGED as error:
        reason = " ".join(str(error).split()).rstrip(".")
        raise InputError(f"{describe(source)} cannot be read: {reason}.") from None


def _from_location(location: str, settings: ReadSettings, expected: Iterable[str]) -> RawTable:
    import pyarrow.parquet as pq

    system, path = storage.filesystem(location)
    kind = system.get_file_info(path).type
    if kind == fs.FileType.NotFound:
        raise InputError("There is no such file or folder. Check the path.")
    if kind == fs.FileType.Directory:
        if system.get_file_info(f"{path}/_delta_log").type == fs.FileType.Directory:
            return RawTable(_from_delta(location))
        return RawTable(_from_parquet_folder(system, path))
    with system.open_input_file(path) as file:
        magic = file.read(6)
        file.seek(0)
        if magic.startswith(b"PAR1"):
            return RawTable(pq.ParquetFile(file).read())
        if magic == b"ARROW1":
            return RawTable(pa.ipc.open_file(file).read_all())
        content = _read_up_to(_unpacked(file, magic), settings.largest_gigabytes)
    text = DelimitedFile(content, settings, expected)
    return RawTable(text.read(), text.layout.separator, text.place)


def _unpacked(file: pa.NativeFile, magic: bytes) -> Any:
    if magic.startswith(b"\x1f\x8b"):
        return gzip.open(file)
    if re.match(rb"BZh\d1A", magic):
        return bz2.open(file)
    if magic.startswith(b"\xfd7zXZ"):
        return lzma.open(file)
    if magic.startswith(b"\x28\xb5\x2f\xfd"):
        return pa.CompressedInputStream(file, "zstd")
    if not magic.startswith(b"PK\x03\x04"):
        return file
    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", name)]
    if {"[Content_Types].xml", "mimetype"} & set(names):
        raise InputError("It is a spreadsheet workbook. Save the sheet as CSV.")
    if len(names) != 1:
        raise InputError(f"The archive holds {len(names)} files. Unpack it and name one.")
    try:
        return archive.open(names[0])
    except RuntimeError as error:
        raise InputError(f"{error}. Unpack it first.") from None


def _read_up_to(stream: Any, gigabytes: float) -> bytes:
    content = io.BytesIO()
    while block := stream.read(1 << 22):
        content.write(block)
        if content.tell() > gigabytes * 1e9:
            raise InputError(
                f"It holds over {gigabytes:g} GB of text. Save it as Parquet, or raise "
                "read.largest_gigabytes."
            )
    return content.getvalue()


def _from_delta(location: str) -> pa.Table:
    from deltalake import DeltaTable
    from deltalake.exceptions import DeltaError

    try:
        options = storage.s3_options() if storage.is_remote(location) else None
        table = pa.table(DeltaTable(location, storage_options=options).scan())
    except DeltaError as error:
        raise OSError(error) from None
    # A scan returns files in any order, and the same table must give the same results.
    table = pa.table([_without_views(column) for column in table.columns], table.column_names)
    flat = [field.name for field in table.schema if not pa.types.is_nested(field.type)]
    return table.sort_by([(name, "ascending") for name in flat]) if flat else table


def _without_views(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return column.cast(plain.get(column.type, column.type))


def _from_parquet_folder(system: fs.FileSystem, path: str) -> pa.Table:
    import pyarrow.dataset as ds

    try:
        dataset = ds.dataset(path, filesystem=system, format="parquet", partitioning="hive")
        schemas = [part.physical_schema for part in dataset.get_fragments()]
    except pa.ArrowInvalid:
        schemas = []
    if not schemas:
        raise InputError("A folder must be a Delta table or hold only Parquet. Name one file.")
    schema = pa.unify_schemas([dataset.schema, *schemas], promote_options="permissive")
    return dataset.replace_schema(schema).to_table()


def _from_frame(frame: Any) -> pa.Table:
    import pandas as pd

    if isinstance(frame, pd.DataFrame):
        levels = [name for name in frame.index.names if name is not None and name not in frame]
        frame = frame.reset_index(levels) if levels else frame
        columns = [_from_series(series) for _, series in frame.items()]
        return pa.table(columns, names=[str(name) for name in frame.columns])
    if not hasattr(frame, "__arrow_c_stream__"):
        raise InputError(f"A {type(frame).__name__} is no table. Pass a path or a data frame.")
    return pa.table(frame)


def _from_series(series: "pd.Series") -> pa.Array:
    """The column's own values; as text if it mixes numbers and words, or holds bins or periods."""
    with suppress(pa.ArrowException, OverflowError, TypeError):
        column = pa.array(series, from_pandas=True)
        if not isinstance(getattr(column.type, "value_type", column.type), pa.BaseExtensionType):
            return column
    return pa.array(series.astype(str).where(series.notna()), pa.string(), from_pandas=True)
