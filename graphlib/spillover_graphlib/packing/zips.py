"""The files in a zip, found by their own headers: a cut zip has no index, and joined ones have
several. `zipfile` needs the index, and does not know Deflate64."""

import bz2
import lzma
import os
import struct
import zipfile
from collections.abc import Callable, Iterator
from itertools import chain, pairwise
from typing import IO, Any, NamedTuple

import inflate64
from isal import igzip_lib, isal_zlib

from spillover_graphlib.packing.compression import STEP_BYTES, Stepped, outputs, zstd_decompressor
from spillover_graphlib.packing.streams import (
    Chunks,
    Damaged,
    Part,
    Salvage,
    exhaust,
    file_chunks,
    places,
    read_at,
)

ENTRY_MARK = b"PK\x03\x04"

_INDEX_MARKS = (b"PK\x01\x02", b"PK\x05\x06")
_ANY_MARK = b"|".join((ENTRY_MARK, *_INDEX_MARKS))
_HEADER = struct.Struct("<4s2xHH4xLL4xHH")
_DESCRIPTOR_MARK, _LONGEST_DESCRIPTOR = b"PK\x07\x08", 24
_IS_ENCRYPTED, _HAS_DESCRIPTOR, _IS_UTF8 = 0x1, 0x8, 0x800
_ENDS_EARLY = "the archive ends early"


class _Deflate64:
    """`inflate64` never releases the input that it is given, so one buffer carries it all."""

    def __init__(self) -> None:
        self._inflater, self._buffer, self.eof = inflate64.Inflater(), bytearray(STEP_BYTES), False

    def decompress(self, data: memoryview) -> bytes:
        if is_full := len(data) == STEP_BYTES:
            self._buffer[:] = data
        output = self._inflater.inflate(self._buffer if is_full else bytes(data))
        self.eof = self._inflater.eof
        return output


_METHODS: dict[int, Callable[[], Any]] = {
    zipfile.ZIP_STORED: lambda: None,
    zipfile.ZIP_DEFLATED: igzip_lib.IgzipDecompressor,
    9: lambda: Stepped(_Deflate64()),
    zipfile.ZIP_BZIP2: bz2.BZ2Decompressor,
    zipfile.ZIP_LZMA: lambda: Stepped(zipfile.LZMADecompressor()),  # type: ignore[attr-defined]
    93: zstd_decompressor,
    95: lzma.LZMADecompressor,
}


class _Entry(NamedTuple):
    name: str
    flags: int
    method: int
    start: int
    end: int
    crc: int | None
    """None if the file ends before the entry does."""


def zip_index(file: IO[bytes]) -> dict[int, zipfile.ZipInfo]:
    """What the last index says of each entry, by its place. Empty if that cannot be read."""
    try:
        with zipfile.ZipFile(file) as zipped:
            return {info.header_offset: info for info in zipped.infolist()}
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OverflowError, OSError):
        return {}


def zip_parts(
    file: IO[bytes], index: dict[int, zipfile.ZipInfo], salvage: Salvage, check_first: bool
) -> Iterator[Part]:
    size, at, is_closed = file.seek(0, os.SEEK_END), 0, False
    next_places = dict(pairwise(sorted(index)))
    while at < size:
        if (entry := _entry(file, at, size, index.get(at))) is None:
            is_closed = read_at(file, at, 4) in _INDEX_MARKS
            following = next(places(file, ENTRY_MARK if is_closed else _ANY_MARK, at + 1), size)
            if not is_closed and following - at > _LONGEST_DESCRIPTOR and following < size:
                yield Part(None, salvage.lose(following - at, "a header of the zip is damaged"))
            elif not is_closed and following == size:
                salvage.lost_bytes += size - at
            at = following
            continue
        chunks, following, is_closed = _content(file, entry), entry.end, False
        if at in next_places:  # A damaged length must not hide the entries after this one.
            following = min(following, next_places[at])
        try:
            if check_first:
                exhaust(_content(file, entry))
        except Damaged as damage:
            chunks = salvage.lose(following - at, damage.args[0])
        if entry.crc is None and following == size:
            yield Part(entry.name, chain(chunks, salvage.lose(0, _ENDS_EARLY)))
            return
        if not entry.name.endswith("/") and not entry.name.startswith("__MACOSX/"):
            yield Part(entry.name, chunks)
        at = following
    if not is_closed:
        raise Damaged(_ENDS_EARLY)


def _entry(file: IO[bytes], at: int, size: int, info: zipfile.ZipInfo | None) -> _Entry | None:
    header = read_at(file, at, _HEADER.size)
    if len(header) < _HEADER.size or not (info or header.startswith(ENTRY_MARK)):
        return None
    _, flags, method, crc, length, name_bytes, extra_bytes = _HEADER.unpack(header)
    name, extra = file.read(name_bytes), file.read(extra_bytes)
    start = at + _HEADER.size + name_bytes + extra_bytes
    if info is not None:
        end = min(start + info.compress_size, size)
        return _Entry(info.filename, info.flag_bits, info.compress_type, start, end, info.CRC)
    if flags & _HAS_DESCRIPTOR:
        crc, length = _descriptor(file, start) or (0, size)
    elif length == 0xFFFFFFFF:
        length = _long_length(extra) or size
    text = name.decode("utf-8" if flags & _IS_UTF8 else "cp437", "replace")
    end = start + length
    return _Entry(text, flags, method, start, min(end, size), crc if end <= size else None)


def _descriptor(file: IO[bytes], start: int) -> tuple[int, int] | None:
    """The checksum and length of an entry, which a zip written as a stream has after the data."""
    for at in places(file, _DESCRIPTOR_MARK, start):
        fields = read_at(file, at + 4, 8)
        if fields[4:] == struct.pack("<L", (at - start) % 2**32):
            return int.from_bytes(fields[:4], "little"), at - start
    return None


def _long_length(extra: bytes) -> int | None:
    """The compressed length in a Zip64 field."""
    while len(extra) >= 20:
        kind, length, packed = struct.unpack_from("<HH8xQ", extra)
        if kind == 1:
            return packed
        extra = extra[4 + length :]
    return None


def _content(file: IO[bytes], entry: _Entry) -> Chunks:
    if entry.flags & _IS_ENCRYPTED:
        raise Damaged("it is encrypted; unpack it with its password first")
    if entry.method not in _METHODS:
        raise Damaged(f"it is packed by zip method {entry.method}; unpack it first")
    decompressor, crc = _METHODS[entry.method](), 0
    for data in file_chunks(file, entry.start, entry.end):
        for output in [data] if decompressor is None else outputs(decompressor, data):
            crc = isal_zlib.crc32(output, crc)
            yield output
    if entry.crc not in (None, crc):
        raise Damaged("the compressed data is damaged (its checksum is wrong)")
