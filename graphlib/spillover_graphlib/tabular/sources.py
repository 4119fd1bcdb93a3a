"""Files, folders and data frames as Arrow tables, before any value is interpreted."""

import io
import mmap
import os
import posixpath
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Protocol, TypeAlias

import pyarrow as pa
from pyarrow import fs

from spillover_graphlib.errors import InputError
from spillover_graphlib.lake import storage
from spillover_graphlib.lake.delta import open_delta, read_whole
from spillover_graphlib.packing.containers import members
from spillover_graphlib.packing.source import open_file
from spillover_graphlib.settings.read import ReadSettings
from spillover_graphlib.tabular.formats.delimited import read_delimited
from spillover_graphlib.tabular.formats.frames import from_frame
from spillover_graphlib.tabular.formats.packages import package_format, read_package
from spillover_graphlib.tabular.formats.raw import RawTable

if TYPE_CHECKING:
    import pandas as pd


class ArrowFrame(Protocol):
    """An Arrow table, a Polars frame, or anything else that offers Arrow batches."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


Source: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | ArrowFrame"

_SUFFIXES = (
    r"(?i)(\.(csv|tsv|tab|txt|dat|parquet|pq|feather|arrow|delta|snappy|gz|bz2|xz|zst|zip|xls[xmb]?"
    r"|ods|dta|z?sav|por|sas7bdat|xpt|rds|rda|rdata))+$"
)
_LITTER = r"(^|/)(\.[^./]|__MACOSX)"
"""What a desktop adds to an archive."""


def source_name(source: Source) -> str:
    """The default name of a run on this table: `votes` for `data/votes.csv.gz`."""
    if not isinstance(source, str | os.PathLike):
        return "table"
    location = os.fspath(source)
    base = os.path.basename(os.path.abspath(location))
    stem = "".join(filter(str.isprintable, re.sub(_SUFFIXES, "", base)))
    return stem.encode()[:80].decode(errors="ignore").strip() or "table"


def identity(source: "Source | None") -> str | None:
    """What makes a table the same one on another day: its place, or a data frame's content."""
    if source is None:
        return None
    if isinstance(source, str | os.PathLike):
        return storage.absolute(source)
    import pandas as pd

    table = load(source, ReadSettings(), ()).columns
    flat = [column.to_pandas() for column in table.columns if not pa.types.is_nested(column.type)]
    sums = [int(pd.util.hash_pandas_object(column).to_numpy().sum()) for column in flat]
    return str([table.column_names, sums])


def describe(source: Source) -> str:
    """What messages call a table."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "The data frame"


def load(source: Source, settings: ReadSettings, expected: Sequence[str]) -> RawTable:
    """A table of any kind, known by its content. `expected` are names its header may hold."""
    try:
        if isinstance(source, str | os.PathLike):
            return _from_location(storage.absolute(source), settings, expected)
        return RawTable(from_frame(source))
    except InputError as error:
        raise InputError(f"{describe(source)}: {error}") from None
    except (OSError, pa.ArrowException) as error:
        reason = " ".join(str(error).split()).rstrip(".")
        raise InputError(f"{describe(source)} cannot be read: {reason}.") from None


def _from_location(location: str, settings: ReadSettings, expected: Sequence[str]) -> RawTable:
    system, path = storage.filesystem(location)
    kind = system.get_file_info(path).type
    if kind == fs.FileType.NotFound:
        raise InputError("There is no such file or folder. Check the path.")
    if kind == fs.FileType.Directory:
        if system.get_file_info(f"{path}/_delta_log").type == fs.FileType.Directory:
            return RawTable(_from_delta(location))
        return RawTable(_from_parquet_folder(system, path))
    return _from_content(_content(location, settings), location, settings, expected)


def _content(location: str, settings: ReadSettings) -> bytes | mmap.mmap:
    """The bytes of a file, or of the one file that is packed in it."""
    contents = []
    with open_file(location) as file:
        for member in members(file):
            if member.file is None:
                content = _read_up_to(member.chunks, settings.largest_gigabytes)
                contents += [] if re.search(_LITTER, member.name or "") else [content]
            elif storage.is_remote(location) or not member.head:
                file.seek(0)
                return file.read()
            else:
                with open(location, "rb") as local:
                    return mmap.mmap(local.fileno(), 0, access=mmap.ACCESS_READ)
            if len(contents) > 1:
                raise InputError("The archive holds several files. Unpack it and name one.")
    return contents[0] if contents else b""


def _from_content(
    content: bytes | mmap.mmap, location: str, settings: ReadSettings, expected: Sequence[str]
) -> RawTable:
    head = content[:1024]
    if head.startswith(b"PAR1"):
        import pyarrow.parquet as pq

        file = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
        return RawTable(file.read())
    if head.startswith(b"ARROW1"):
        return RawTable(pa.ipc.open_file(content[:]).read_all())
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from spillover_graphlib.tabular.formats.workbooks import read_workbook

        return read_workbook(content[:], settings, expected)
    if form := package_format(head):
        return read_package(content[:], form, settings, expected, lambda: _catalogue(location))
    return read_delimited(content, settings, expected)


def _catalogue(location: str) -> bytes | None:
    """SAS keeps value labels beside a table, under its name or as `formats`."""
    stems = posixpath.splitext(location)[0], posixpath.join(posixpath.dirname(location), "formats")
    return next(filter(None, (storage.read_bytes(f"{stem}.sas7bcat") for stem in stems)), None)


def _read_up_to(chunks: Iterable[bytes], gigabytes: float) -> bytes:
    content = io.BytesIO()
    for block in chunks:
        content.write(block)
        if content.tell() > gigabytes * 1e9:
            raise InputError(
                f"It unpacks to over {gigabytes:g} GB. Unpack it, or raise read.largest_gigabytes."
            )
    return content.getvalue()


def _from_delta(location: str) -> pa.Table:
    from deltalake.exceptions import DeltaError

    try:
        table = read_whole(open_delta(location))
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
