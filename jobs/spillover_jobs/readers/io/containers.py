"""The plain files within a file, however it is compressed and archived."""

import lzma
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

from spillover_graphlib.lake import storage
from spillover_jobs.readers.io.streams import (
    CHUNK_BYTES,
    ChunkFile,
    Chunks,
    decompressed,
    failing,
    peek,
)
from spillover_jobs.readers.records import Damaged

DEEPEST_PACKING = 4
"""A gzip within a zip within a `.tar.gz` is four layers."""

WORKBOOK = b"PK workbook"
"""The head of a member that is a spreadsheet, whose parts are of no use."""

_HEAD_BYTES = 1 << 18
_ARCHIVE_ERRORS = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
    *(EOFError, NotImplementedError, RuntimeError, ValueError, OSError),
)


class Member(NamedTuple):
    name: str | None
    """Its path within the archive; None if there is no archive."""
    head: bytes
    chunks: Chunks
    """All of its bytes, readable until the next member is asked for."""
    file: IO[bytes] | None = None
    """The same bytes with random access, if they are not packed."""


def open_file(location: str) -> IO[bytes]:
    if not storage.is_remote(location):
        return open(location, "rb")
    system, path = storage.filesystem(location)
    return system.open_input_file(path)


def file_chunks(file: IO[bytes], size: int | None = None) -> Chunks:
    """A file's bytes from where it stands: `size` of them, or all."""
    while chunk := file.read(CHUNK_BYTES if size is None else min(size, CHUNK_BYTES)):
        size = size and size - len(chunk)
        yield chunk


def members(file: IO[bytes]) -> Iterator[Member]:
    return _unpack(None, file_chunks(file), file, 0)


@contextmanager
def seekable(member: Member) -> Iterator[IO[bytes]]:
    """For zip and Parquet, whose index is at the end. Packed ones go through a temporary file."""
    if member.file is not None:
        yield member.file
        return
    with tempfile.TemporaryFile() as copy:
        copy.writelines(member.chunks)
        yield copy


def _unpack(
    name: str | None, chunks: Chunks, file: IO[bytes] | None, depth: int
) -> Iterator[Member]:
    """Damage comes out as a member that raises it, so that the members after it are still read."""
    try:
        if depth > DEEPEST_PACKING:
            raise Damaged(f"it is packed more than {DEEPEST_PACKING} layers deep")
        member = Member(name, *peek(chunks, _HEAD_BYTES), file)
        if (inner := decompressed(member.head, member.chunks)) is not None:
            yield from _unpack(name, inner, None, depth + 1)
        elif member.head.startswith(b"PK\x03\x04"):
            yield from _unzip(member, depth + 1)
        elif member.head[257:262] == b"ustar":
            yield from _untar(member, depth + 1)
        else:
            yield member
    except Damaged as damage:
        yield Member(name, b"", failing(damage))


@contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except _ARCHIVE_ERRORS as error:
        raise Damaged(f"the archive is damaged, cut or encrypted ({error})") from None


def _within(archive: Member, name: str) -> str:
    name = name.encode(errors="replace").decode()
    return name if archive.name is None else f"{archive.name}/{name}"


def _entry(zipped: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Chunks:
    with _as_damage(), zipped.open(entry) as file:
        yield from iter(lambda: file.read(1 << 16), b"")


def _unzip(archive: Member, depth: int) -> Iterator[Member]:
    with seekable(archive) as file, _as_damage(), zipfile.ZipFile(file) as zipped:
        if "xl/workbook.xml" in zipped.namelist():
            yield Member(archive.name, WORKBOOK, iter(()))
            return
        for entry in zipped.infolist():
            if not entry.is_dir() and not entry.filename.startswith("__MACOSX/"):
                name = _within(archive, entry.filename)
                yield from _unpack(name, _entry(zipped, entry), None, depth)


def _untar(archive: Member, depth: int) -> Iterator[Member]:
    """Entries are read from the stream itself: `extractfile` drops the last bytes before a cut."""
    damage: list[Damaged] = []

    def sound() -> Chunks:
        try:
            yield from archive.chunks
        except Damaged as error:
            damage.append(error)

    with _as_damage(), tarfile.open(fileobj=ChunkFile(sound()), mode="r|", bufsize=1 << 16) as tar:
        stream: Any = tar.fileobj
        for entry in tar:
            if entry.isfile():
                stream.seek(entry.offset_data)
                content = file_chunks(stream, entry.size)
                yield from _unpack(_within(archive, entry.name), content, None, depth)
    if damage:
        raise damage[0]
