"""Bytes as a stream of chunks: peeked at, searched and cut into lines, in bounded memory."""

import operator
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import IO, NamedTuple, TypeAlias

from spillover_graphlib.errors import InputError

Chunks: TypeAlias = Iterator[bytes]
CHUNK_BYTES = 1 << 20
LARGEST_RECORD = 16 << 20
"""In bytes. A page of 500 tweets has about 3 MB."""

_SEARCH_BYTES = 1 << 16
_LONGEST_MARK = 32


class Damaged(Exception):
    """A stream stops here, early or at damage."""


class Unsound(InputError):
    """A file is cut or damaged, and what was read from it so far cannot be trusted."""


@dataclass
class Salvage:
    """Asks for the sound parts of a damaged file, each checked before it is given out."""

    lost_bytes: int = 0

    def lose(self, size: int, reason: str) -> Chunks:
        """A stream that stands for bytes which were left out."""
        self.lost_bytes += size
        return failing(Damaged(reason))


class Part(NamedTuple):
    """An entry of an archive, or an unbroken stretch of a compressed stream's content."""

    name: str | None
    chunks: Chunks
    mid_line: bool = False
    """Whether it follows a gap at a place where a line need not begin."""


def file_chunks(
    file: IO[bytes], start: int = 0, stop: int | None = None, size: int = CHUNK_BYTES
) -> Chunks:
    """A range of a file's bytes. Several ranges of one file may be read in turn."""
    while chunk := read_at(file, start, size if stop is None else min(size, stop - start)):
        start += len(chunk)
        yield chunk


def read_at(file: IO[bytes], start: int, size: int) -> bytes:
    file.seek(start)
    return file.read(max(size, 0))


def places(file: IO[bytes], mark: bytes, start: int) -> Iterator[int]:
    """Where a short pattern occurs in a file, from `start` on."""
    while window := read_at(file, start, _SEARCH_BYTES + _LONGEST_MARK):
        found = (match.start() for match in re.finditer(mark, window))
        yield from (start + at for at in found if at < _SEARCH_BYTES)
        start += _SEARCH_BYTES


def opens_like(head: bytes, mark: bytes) -> bool:
    """Whether a file starts with a format's mark, of which one byte may be damaged."""
    return sum(map(operator.eq, head, mark)) >= len(mark) - 1


def exhaust(chunks: Iterator[object]) -> None:
    """Read to the end, which is where a checksum is compared."""
    for _ in chunks:
        pass


def peek(chunks: Chunks, size: int) -> tuple[bytes, Chunks]:
    """At least `size` bytes, if there are so many, and the whole stream again."""
    head = b""
    try:
        for chunk in chunks:
            head += chunk
            if len(head) >= size:
                break
    except Damaged as damage:
        if not head:
            raise
        chunks = failing(damage)
    return head, chain([head], chunks)


def failing(damage: Damaged) -> Chunks:
    yield from ()
    raise damage


def whole_lines(chunks: Chunks, mark: bytes = b"\n") -> Chunks:
    """Blocks that stop where a line does. Of an overlong line, enough is kept to show that it is.

    If the stream is damaged, its unfinished last line becomes the error's second argument.
    """
    rest = b""
    try:
        for chunk in chunks:
            if end := chunk.rfind(mark) + 1:
                yield rest + memoryview(chunk)[:end]
                rest = chunk[end:]
            elif len(rest) <= LARGEST_RECORD:
                rest += chunk
    except Damaged as damage:
        raise Damaged(damage.args[0], rest) from None
    if rest:
        yield rest
