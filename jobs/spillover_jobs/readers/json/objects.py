"""JSON objects that do not keep to a line each: arrays, pretty-printed or run together."""

import re
from collections.abc import Iterator

import numpy as np
from numba import njit

from spillover_graphlib.packing.streams import LARGEST_RECORD, Chunks, Damaged

_LONGEST_OPENING = 64
_OPEN, _CLOSE, _QUOTE, _BACKSLASH, _NEWLINE, _COLON, _COMMA, _LEFT, _RIGHT = b'{}"\\\n:,[]'


def objects(chunks: Chunks, line: int = 1) -> Iterator[tuple[int, bytes]]:
    """Each outermost object, or stretch of stray text, with the line on which it starts."""
    state = np.array([0, 0, 0, 0, line, line, 0], np.int64)
    rest = b""
    try:
        for chunk in chunks:
            spans, start = _scan(np.frombuffer(chunk, np.uint8), state)
            for begin, end, first_line in spans.tolist():
                yield first_line, rest + chunk[begin:end]
                rest = b""
            if start >= 0 and len(rest) <= LARGEST_RECORD:
                rest += chunk[start:]
    except Damaged as damage:
        raise Damaged(damage.args[0], rest) from None
    if rest:
        yield int(state[5]), rest


def opened(chunks: Chunks, key: bytes, lists: int = 0) -> Chunks:
    """The stream without the `: [` after a key, which makes `objects` give that list's items.

    What precedes the list comes as an object that was cut, and what follows it as stray text. With
    `lists`, only the first so many are opened.
    """
    opening, rest = re.compile(rb'("%b"\s*):(\s*)\[' % key), b""
    try:
        for chunk in chunks:
            content, done = opening.subn(rb"\1\2", rest + chunk, lists)
            if lists and done:
                yield content
                rest = b""
                yield from chunks
                return
            yield content[:-_LONGEST_OPENING]
            rest = content[-_LONGEST_OPENING:]
    except Damaged:
        yield rest
        raise
    yield rest


@njit(cache=True)
def _scan(data: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, int]:
    """Rows of (start, end, line) for what ends in this chunk, and the start of what is still open.

    An object is ended early by a brace that valid JSON could not hold there, and a string by a
    line break, so one that was cut does not swallow the rest of the file.
    """
    depth, in_string, escaped, previous, line, first_line, stray = state
    start = 0 if depth or stray else -1
    spans = np.empty((len(data) + 1, 3), np.int64)
    count = 0
    for at in range(len(data)):
        byte = data[at]
        if byte == _NEWLINE:
            line, in_string, escaped = line + 1, 0, 0
        elif in_string:
            in_string = 1 if escaped or byte != _QUOTE else 0
            escaped = 1 if byte == _BACKSLASH and not escaped else 0
        elif byte > 32:
            if byte == _OPEN:
                if stray or (depth and previous not in (_COLON, _COMMA, _LEFT)):
                    spans[count] = start, at, first_line
                    count, depth, stray = count + 1, 0, 0
                if not depth:
                    start, first_line = at, line
                depth += 1
            elif not depth:
                if not stray and byte not in (_COMMA, _LEFT, _RIGHT):
                    start, first_line, stray = at, line, 1
            elif byte == _QUOTE:
                in_string = 1
            elif byte == _CLOSE:
                depth -= 1
                if not depth:
                    spans[count] = start, at + 1, first_line
                    count, start = count + 1, -1
            previous = byte
    state[:] = np.array([depth, in_string, escaped, previous, line, first_line, stray])
    return spans[:count], start
