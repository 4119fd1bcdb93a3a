"""Cutting a large, uncompressed dump into spans that give the same rows as the whole."""

import json
import re
from collections.abc import Callable

from spillover_graphlib.packing.containers import members
from spillover_graphlib.packing.source import open_file
from spillover_graphlib.packing.streams import Unsound, file_chunks
from spillover_graphlib.settings import Settings
from spillover_jobs.readers.files import Span, read_file
from spillover_jobs.readers.findings import Findings
from spillover_jobs.readers.json.dump import JsonDump, is_json, is_json_lines
from spillover_jobs.readers.platforms import telegram
from spillover_jobs.readers.tables.dump import table_layout

_SAMPLE_BYTES = 1 << 18
_SOUND_ROWS = 20
"""A line break is no part of a quoted cell if so many whole rows follow it."""


def spans_of(location: str, size: int, span_bytes: int, settings: Settings) -> list[Span]:
    """Spans of about `span_bytes`; none if this dump must be read whole."""
    with open_file(location) as file:
        try:
            first = next(members(file), None)
        except Unsound:
            return []
        if first is None or first.file is None:
            return []
        if (record_start := _finder(location, first.head, settings)) is None:
            return []
        spans, start, line, position, lines = [], 0, 1, 0, 0
        for chunk in file_chunks(file, 0, size):
            while at := record_start(chunk, max(start + span_bytes - position, 0)):
                spans.append(Span(start, position + at, line))
                start, line = position + at, lines + chunk.count(b"\n", 0, at) + 1
            position, lines = position + len(chunk), lines + chunk.count(b"\n")
    return [*spans, Span(start, position, line)] if spans else []


def _finder(location: str, head: bytes, settings: Settings) -> Callable[[bytes, int], int] | None:
    """Gives where in a chunk a record starts after some place, or 0."""
    if is_json_lines(head):
        # An unknown layout is worked out from the start of the file, so it is read whole.
        is_known = any(map(JsonDump(Findings(), settings).knows, head.split(b"\n")))
        if telegram.is_export(head) or not is_known:
            return None
        return lambda chunk, after: chunk.find(b"\n", after) + 1
    is_wide = not json.detect_encoding(head).startswith("utf-8")
    if is_wide or head.startswith(b"PAR1") or is_json(head.removeprefix(b"\xef\xbb\xbf")):
        return None
    if not _rows_stand_alone(location, settings):
        return None
    layout = table_layout(head, settings)
    mark = rf"\x{ord(layout.separator):02x}"
    cell = rf'(?:(?:"[^"]*+")++|[^"\r\n{mark}]*+)'
    row = rf"{cell}(?:{mark}{cell}){{{len(layout.header) - 1}}}\r?\n"
    sound = re.compile(rf"\n(?=(?:{row}){{{_SOUND_ROWS}}})".encode())
    return lambda chunk, after: found.end() if (found := sound.search(chunk, after)) else 0


def _rows_stand_alone(location: str, settings: Settings) -> bool:
    """Not if ids are derived, which numbers like rows, or only the whole file dates a row."""
    stated, samples = settings.read.date_order, []
    for order in [stated] if stated else ["dmy", "mdy"]:
        samples.append(found := Findings())
        guess = settings.updated({"read.date_order": order})
        read_file(location, guess, found, Span(0, _SAMPLE_BYTES, 1))
    rows = [(sample.tweets, sample.profiles) for sample in samples]
    return not found.tally.derived_ids and rows[0] == rows[-1]
