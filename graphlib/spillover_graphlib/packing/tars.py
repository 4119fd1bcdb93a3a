"""The files in a tar, or in several that were joined. `tarfile` takes a bad header for the end."""

import re
import tarfile
from collections.abc import Iterator
from contextlib import suppress

from spillover_graphlib.packing.streams import (
    CHUNK_BYTES,
    Chunks,
    Damaged,
    Part,
    Salvage,
    exhaust,
)

_BLOCK = tarfile.BLOCKSIZE
_MAGIC, _MAGIC_AT = re.compile(rb"ustar(?:\0|  \0)"), 257
_SEARCH_BYTES = 1 << 18
_EXTENSION = re.compile(rb"(?m)^\d+ (path|size)=(.*)$")
_ENDS_EARLY = "the archive ends early"


def is_tar(head: bytes) -> bool:
    """True also if the first header is damaged."""
    return bool(_MAGIC.match(head, _MAGIC_AT) or _header(head)) or _next_header(head) is not None


def tar_parts(chunks: Chunks, salvage: Salvage) -> Iterator[Part]:
    stream, is_closed = _Stream(chunks), False
    extended: dict[bytes, bytes] = {}
    while block := stream.peek(_BLOCK):
        if not block.strip(b"\0"):
            stream.skip(len(block))
            is_closed = True
        elif len(block) < _BLOCK and not is_closed:
            break
        elif (entry := _header(block)) is None:
            yield Part(None, salvage.lose(_skip_damage(stream), "a header of the tar is damaged"))
            extended, is_closed = {}, True
        else:
            stream.skip(_BLOCK)
            is_closed, size = False, entry.size
            if entry.type == tarfile.GNUTYPE_LONGNAME:
                extended[b"path"] = stream.peek(min(size, CHUNK_BYTES)).rstrip(b"\0")
            elif entry.type == tarfile.XHDTYPE:
                extended |= dict(_EXTENSION.findall(stream.peek(min(size, CHUNK_BYTES))))
            elif entry.isfile():
                size = int(extended[b"size"]) if extended.get(b"size", b"").isdigit() else size
                name = extended.get(b"path", b"").decode(errors="replace") or entry.name
                yield Part(name, content := stream.take(size))
                exhaust(content)
                if stream.fell_short:
                    return
                stream.skip(-size % _BLOCK)
                extended = {}
                continue
            elif entry.isdir() or entry.islnk() or entry.issym():
                extended, size = {}, 0
            stream.skip(size + -size % _BLOCK)
    if stream.damage or not is_closed:
        raise stream.damage or Damaged(_ENDS_EARLY)


def _header(block: bytes) -> tarfile.TarInfo | None:
    with suppress(tarfile.HeaderError):
        entry = tarfile.TarInfo.frombuf(block[:_BLOCK], "utf-8", "replace")
        return entry if entry.size >= 0 else None
    return None


def _next_header(data: bytes) -> int | None:
    magics = _MAGIC.finditer(data, _MAGIC_AT + 1, _SEARCH_BYTES)
    starts = (magic.start() - _MAGIC_AT for magic in magics)
    return next((at for at in starts if _header(data[at : at + _BLOCK])), None)


def _skip_damage(stream: "_Stream") -> int:
    """Go to the next sound header, or to the end. Returns how many bytes of data were passed."""
    lost, found = 0, None
    while found is None and (window := stream.peek(_SEARCH_BYTES)):
        found = _next_header(window)
        step = found or (len(window) - _BLOCK if len(window) == _SEARCH_BYTES else len(window))
        lost += len(window[:step].rstrip(b"\0"))
        stream.skip(step)
    return lost


class _Stream:
    """Chunks that are read in exact amounts. Damage ends them, and is kept for later."""

    def __init__(self, chunks: Chunks) -> None:
        self._chunks, self._data, self._at = chunks, b"", 0
        self.damage: Damaged | None = None
        self.fell_short = False

    def peek(self, size: int) -> bytes:
        while len(self._data) - self._at < size and self._fetch():
            pass
        return self._data[self._at : self._at + size]

    def take(self, size: int) -> Chunks:
        while size:
            if self._at == len(self._data) and not self._fetch():
                self.fell_short = True
                raise self.damage or Damaged(_ENDS_EARLY)
            chunk = self._data[self._at : self._at + size]
            self._at, size = self._at + len(chunk), size - len(chunk)
            yield chunk

    def skip(self, size: int) -> None:
        while size > len(self._data) - self._at:
            size, self._at = size - (len(self._data) - self._at), len(self._data)
            if not self._fetch():
                return
        self._at += size

    def _fetch(self) -> bool:
        try:
            chunk = next(filter(None, self._chunks), b"")
        except Damaged as damage:
            self.damage, chunk = damage, b""
        self._data, self._at = self._data[self._at :] + chunk, 0
        return bool(chunk)
