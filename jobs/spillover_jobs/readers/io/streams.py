"""Bytes as a stream of chunks: unpacked, peeked at and cut into lines, in bounded memory."""

import bz2
import io
import lzma
import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, TypeAlias

import zstandard
from isal import igzip_lib

from spillover_jobs.readers.records import LARGEST_RECORD, Damaged

Chunks: TypeAlias = Iterator[bytes]
CHUNK_BYTES = 1 << 20


class _Zstandard:
    """Zstandard behind the interface of the other decompressors, whose output is bounded."""

    def __init__(self) -> None:
        self._frame = zstandard.ZstdDecompressor(max_window_size=2**31).decompressobj()
        self._waiting = memoryview(b"")
        self.needs_input, self.eof, self.unused_data = True, False, b""

    def decompress(self, data: bytes, max_length: int) -> bytes:
        waiting, output = memoryview(data) if data else self._waiting, bytearray()
        while waiting and len(output) < max_length and not self._frame.eof:
            output += self._frame.decompress(waiting[:1024])  # At most 32 MB.
            waiting = waiting[1024:]
        self._waiting, self.needs_input, self.eof = waiting, not waiting, self._frame.eof
        if self.eof:
            self.unused_data = self._frame.unused_data + waiting
        return bytes(output)


_CODECS: dict[bytes, Callable[[], Any]] = {
    rb"\x1f\x8b": lambda: igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP),
    rb"BZh[1-9]": bz2.BZ2Decompressor,
    rb"\xfd7zXZ\x00": lzma.LZMADecompressor,
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": _Zstandard,
}
_CODEC_ERRORS: Any = (OSError, igzip_lib.IsalError, lzma.LZMAError, zstandard.ZstdError)


def decompressed(head: bytes, chunks: Chunks) -> Chunks | None:
    """The content of a gzip, bz2, xz or zstd stream that starts with `head`; None of any other."""
    for magic, codec in _CODECS.items():
        if re.match(magic, head):
            return _decompress(chunks, codec)
    return None


def _decompress(chunks: Chunks, codec: Callable[[], Any]) -> Chunks:
    """Unlike the libraries' file objects, this gives every byte before a cut, then says so."""
    member: Any = None
    try:
        for data in chunks:
            while member is not None or (data := data.lstrip(b"\0")):
                member = member or codec()
                output, data = member.decompress(data, CHUNK_BYTES), b""
                yield output
                if member.eof:
                    member, data = None, member.unused_data
                elif member.needs_input and not output:
                    break
    except _CODEC_ERRORS as error:
        if getattr(error, "errno", None) is not None:
            raise
        raise Damaged(f"the compressed data is damaged ({error})") from None
    if member is not None:
        raise Damaged("the compressed file ends early")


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


class ChunkFile(io.RawIOBase):
    """Chunks as a file that can be read once."""

    def __init__(self, chunks: Chunks) -> None:
        self._chunks, self._rest = chunks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(filter(None, self._chunks), b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size
