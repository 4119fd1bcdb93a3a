"""The content of gzip, bz2, xz and zstd files, each of which is a row of checksummed streams."""

import bz2
import lzma
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import IO, Any, NamedTuple

import zstandard
from isal import igzip_lib

from spillover_graphlib.packing.streams import (
    CHUNK_BYTES,
    Chunks,
    Damaged,
    Part,
    Salvage,
    file_chunks,
    opens_like,
    places,
    read_at,
)

STEP_BYTES = 1024
"""So much input gives at most 32 MB of output."""

_ERRORS: Any = (OSError, ValueError, igzip_lib.IsalError, lzma.LZMAError, zstandard.ZstdError)
_TRIAL_BYTES = 1 << 16
_OPENING_BYTES = 24
_LEAST_PADDING = 16


class Stepped:
    """Gives a decompressor without a limit on its output the interface of those that have one."""

    def __init__(self, inner: Any) -> None:
        self._inner, self._waiting = inner, memoryview(b"")
        self.needs_input, self.eof = True, False

    @property
    def unused_data(self) -> bytes:
        return self._inner.unused_data + self._waiting

    def decompress(self, data: bytes, max_length: int) -> bytes:
        waiting, output = memoryview(data) if data else self._waiting, bytearray()
        while waiting and len(output) < max_length and not self._inner.eof:
            output += self._inner.decompress(waiting[:STEP_BYTES])
            waiting = waiting[STEP_BYTES:]
        self._waiting, self.needs_input, self.eof = waiting, not waiting, self._inner.eof
        return bytes(output)


class Codec(NamedTuple):
    mark: bytes
    """The usual first bytes of a stream."""
    opening: bytes
    """A pattern for all that a sound stream may start with."""
    decompressor: Callable[[], Any]
    closes: Callable[[bytes, int], bool] = lambda last, size: False
    """Whether four bytes look like the end of a stream with about so much content. Damage can make
    a decompressor run past the end, and that must not pass for a cut."""


def _states_size(last: bytes, size: int) -> bool:
    stated = int.from_bytes(last, "little")
    return stated > 0 and abs(stated - size % 2**32) < min(8 * size, 1 << 20)


def zstd_decompressor() -> Stepped:
    return Stepped(zstandard.ZstdDecompressor(max_window_size=2**31).decompressobj())


_CODECS = (
    Codec(
        b"\x1f\x8b\x08",
        rb"\x1f\x8b",
        lambda: igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP),
        _states_size,
    ),
    Codec(b"BZh91AY&SY", rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)", bz2.BZ2Decompressor),
    Codec(
        b"\xfd7zXZ\0",
        rb"\xfd7zXZ\x00",
        lzma.LZMADecompressor,
        lambda last, size: last.endswith(b"YZ"),
    ),
    Codec(
        b"\x28\xb5\x2f\xfd",
        rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18(?s:..)\0\0",
        zstd_decompressor,
    ),
)


def codec_of(head: bytes) -> Codec | None:
    fitting = (c for c in _CODECS if re.match(c.opening, head) or opens_like(head, c.mark))
    return next(fitting, None)


def outputs(decompressor: Any, data: bytes) -> Chunks:
    """All that some more input gives. The libraries' file objects keep some back at a cut."""
    while not decompressor.eof:
        try:
            output, data = decompressor.decompress(data, CHUNK_BYTES), b""
        except _ERRORS as error:
            raise Damaged(f"the compressed data is damaged ({error})") from None
        if not output and decompressor.needs_input:
            return
        yield output


def decompressed(chunks: Chunks, codec: Codec) -> Chunks:
    """The content, before its checksum is known. Streams may have zeros between them."""
    stream: Any = None
    for data in chunks:
        while stream is not None or (data := data.lstrip(b"\0")):
            stream = stream or codec.decompressor()
            yield from outputs(stream, data)
            if not stream.eof:
                break
            stream, data = None, stream.unused_data
    if stream is not None:
        raise Damaged("the compressed file ends early")


def salvaged(file: IO[bytes], codec: Codec, salvage: Salvage) -> Iterator[Part]:
    """Each run of sound streams. A stream that was merely cut ends a run, and is kept."""
    size, begin, at = file.seek(0, os.SEEK_END), 0, 0
    mid_line = ends_mid_line = False
    while (at := next(places(file, rb"[^\0]", at), size)) < size:
        trial = _try(file, codec, at, size)
        if trial.end is not None:
            at, ends_mid_line = trial.end, trial.last[-1:] != b"\n" if trial.size else ends_mid_line
            continue
        following = _next_stream(file, codec, at, trial.nested) or size
        cut = _cut_place(file, codec, at, following)
        chunks = decompressed(file_chunks(file, begin, cut or at), codec)
        if cut is None:
            reason = trial.error or "the compressed data is damaged"
            chunks = chain(chunks, salvage.lose(following - at, reason))
        yield Part(None, chunks, mid_line)
        begin, at = following, following
        mid_line = ends_mid_line = ends_mid_line and cut is None
    if begin < size:
        yield Part(None, decompressed(file_chunks(file, begin), codec), mid_line)


@dataclass
class _Trial:
    """What came of decompressing one stream."""

    end: int | None = None
    """Where in the file it ends, if it is whole and sound."""
    error: str | None = None
    size: int = 0
    last: bytes = b""
    nested: set[bytes] = field(default_factory=set)
    """The openings of compressed files within its content, which may be stored as they are."""


def _try(file: IO[bytes], codec: Codec, start: int, stop: int) -> _Trial:
    trial, stream = _Trial(), codec.decompressor()
    try:
        for data in file_chunks(file, start, stop, _TRIAL_BYTES):
            for output in outputs(stream, data):
                seen = trial.last + output
                starts = (found.start() for found in re.finditer(codec.opening, seen))
                trial.nested.update(seen[at : at + _OPENING_BYTES] for at in starts)
                trial.size, trial.last = trial.size + len(output), seen[-_OPENING_BYTES:]
            start += len(data)
            if stream.eof:
                trial.end = start - len(stream.unused_data)
                break
    except Damaged as damage:
        trial.error = damage.args[0]
    return trial


def _next_stream(file: IO[bytes], codec: Codec, start: int, nested: set[bytes]) -> int | None:
    """Bytes may look like an opening by chance, so they must also begin to decompress."""
    for at in places(file, codec.opening, start + 1):
        if read_at(file, at, _OPENING_BYTES) not in nested:
            trial = _try(file, codec, at, at + _TRIAL_BYTES)
            if trial.error is None and (trial.size or codec is not _CODECS[0]):
                return at
    return None


def _cut_place(file: IO[bytes], codec: Codec, start: int, stop: int) -> int | None:
    """Where a stream was cut; None if it is damaged. A crash can leave zeros after a cut."""
    end = stop
    while end > start:
        window = read_at(file, max(start, end - _TRIAL_BYTES), min(_TRIAL_BYTES, end - start))
        end -= len(window) - len(kept := window.rstrip(b"\0"))
        if kept:
            break
    is_padded = stop - end >= _LEAST_PADDING
    # A few of the zeros may be the stream's own last bytes.
    trial = _try(file, codec, start, end + 4 if is_padded else stop)
    if trial.error or codec.closes(read_at(file, max(stop - 4, 0), 4), trial.size):
        return None
    # The output before an error is not seen, so the stream at `stop` may yet be a nested one.
    opening = read_at(file, stop, _OPENING_BYTES)
    if opening and _try(file, codec, start, stop + len(opening)).last.endswith(opening):
        return None
    return end if is_padded else stop
