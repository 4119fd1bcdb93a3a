"""The plain files within a file, however it is compressed and archived."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple

from spillover_graphlib.packing.compression import codec_of, decompressed, salvaged
from spillover_graphlib.packing.streams import (
    Chunks,
    Damaged,
    Part,
    Salvage,
    Unsound,
    failing,
    file_chunks,
    opens_like,
    peek,
)
from spillover_graphlib.packing.tars import is_tar, tar_parts
from spillover_graphlib.packing.zips import ENTRY_MARK, zip_index, zip_parts

DEEPEST_PACKING = 4
"""A gzip within a zip within a `.tar.gz` is four layers."""

WORKBOOK = b"PK workbook"
"""The head of a member that is a spreadsheet. Its chunks are those of the whole zip."""

_HEAD_BYTES = 1 << 18
_WORKBOOK_PARTS = frozenset(("xl/workbook.xml", "xl/workbook.bin", "mimetype"))


class Member(NamedTuple):
    name: str | None
    """Its path within the archive; None if there is no archive."""
    head: bytes
    chunks: Chunks
    """All of its bytes, readable until the next member is asked for."""
    file: IO[bytes] | None = None
    """The same bytes with random access, if they are not packed."""
    resumes: bytes | None = None
    """If it is what follows damage within a file, the head of that file."""
    mid_line: bool = False
    """Whether it may resume in the middle of a line."""


def members(file: IO[bytes], salvage: Salvage | None = None) -> Iterator[Member]:
    """Each plain file, in one pass. A checksum comes after its data, so a member is sound only once
    its chunks and all later members have been read without an Unsound error.

    A `salvage` takes further passes, and gives only checked bytes and those before a cut. A member
    then raises Damaged where it stops short, and the members after it are still read.
    """
    return _unpack(Member(None, b"", file_chunks(file), file), salvage, 0)


@contextmanager
def seekable(member: Member) -> Iterator[IO[bytes]]:
    """The member's bytes with random access. Packed ones go through a temporary file.

    If the member is Damaged, the block gets the bytes before that, and the error comes after it.
    """
    if member.file is not None:
        member.file.seek(0)
        yield member.file
        return
    with tempfile.TemporaryFile() as copy:
        damage = None
        try:
            copy.writelines(member.chunks)
        except Damaged as error:
            damage = error
        copy.seek(0)
        yield copy
    if damage:
        raise damage


def _unpack(member: Member, salvage: Salvage | None, depth: int) -> Iterator[Member]:
    try:
        if depth > DEEPEST_PACKING:
            raise Damaged(f"it is packed more than {DEEPEST_PACKING} layers deep")
        chunks = member.chunks if salvage else _trusted(member.chunks, member.name)
        head, chunks = peek(chunks, _HEAD_BYTES)
        member = member._replace(head=head, chunks=chunks)
        if codec := codec_of(head):
            if salvage is None:
                yield from _resumed(member, [Part(None, decompressed(chunks, codec))], None, depth)
            else:
                with seekable(member) as file:
                    yield from _resumed(member, salvaged(file, codec, salvage), salvage, depth)
        elif opens_like(head, ENTRY_MARK):
            yield from _unzip(member, salvage, depth)
        elif is_tar(head) or is_tar(member.resumes or b""):
            yield from _entries(member, tar_parts(chunks, salvage or Salvage()), salvage, depth)
        else:
            yield member
    except Damaged as damage:
        if salvage is None:
            raise _unsound(damage, member.name) from None
        yield Member(member.name, b"", failing(damage))


def _unzip(archive: Member, salvage: Salvage | None, depth: int) -> Iterator[Member]:
    with seekable(archive) as file:
        index = zip_index(file)
        if 0 in index and not _WORKBOOK_PARTS.isdisjoint(info.filename for info in index.values()):
            yield Member(archive.name, WORKBOOK, file_chunks(file), file)
        else:
            parts = zip_parts(file, index, salvage or Salvage(), check_first=salvage is not None)
            yield from _entries(archive, parts, salvage, depth)


def _entries(
    archive: Member, parts: Iterator[Part], salvage: Salvage | None, depth: int
) -> Iterator[Member]:
    for part in parts:
        name = "/".join(filter(None, (archive.name, part.name))) or None
        yield from _unpack(Member(name, b"", part.chunks), salvage, depth + 1)


def _resumed(
    packed: Member, parts: Iterator[Part] | list[Part], salvage: Salvage | None, depth: int
) -> Iterator[Member]:
    """The members in the stretches of one compressed file."""
    first = None
    for part in parts:
        try:
            head, chunks = peek(part.chunks, _HEAD_BYTES)
        except Damaged as damage:
            head, chunks = b"", failing(damage)
        stretch = Member(packed.name, head, chunks, None, first, part.mid_line)
        yield from _unpack(stretch, salvage, depth + 1)
        first = first or head or None


def _trusted(chunks: Chunks, name: str | None) -> Chunks:
    try:
        yield from chunks
    except Damaged as damage:
        raise _unsound(damage, name) from None


def _unsound(damage: Damaged, name: str | None) -> Unsound:
    return Unsound(f"{f'Its member {name}' if name else 'It'} cannot be unpacked: {damage}.")
