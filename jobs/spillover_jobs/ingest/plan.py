"""How the files of an ingest are shared out among tasks."""

import heapq
from typing import NamedTuple

from spillover_jobs.ingest.inventory import Reading, settings_of
from spillover_jobs.readers.files import Span

SPAN_BYTES = 64 << 20
_BYTES_PER_FILE = 8_192
"""What opening a file costs, in bytes read."""


class Piece(NamedTuple):
    """A file, or a span of one."""

    path: str
    checksum: str
    options: str
    size: int
    span: Span | None = None


def pieces_of(reading: Reading) -> list[Piece]:
    """A large, uncompressed dump of lines in spans; any other file whole."""
    file, settings = reading.file, settings_of(reading.options)
    whole = Piece(*reading.key, reading.options, file.size)
    if file.size < 2 * SPAN_BYTES or reading.why_no_dump():
        return [whole]
    from spillover_jobs.readers.spans import spans_of  # The table readers are slow to import.

    spans = spans_of(file.path, file.size, SPAN_BYTES, settings)
    return [whole._replace(size=span.end - span.start, span=span) for span in spans] or [whole]


def cost(piece: Piece) -> int:
    return piece.size + _BYTES_PER_FILE


def share_out(pieces: list[Piece], most: int) -> list[list[Piece]]:
    """Tasks of even size: largest piece first, to the emptiest."""
    count = min(len(pieces), most)
    tasks: list[list[Piece]] = [[] for _ in range(count)]
    loads = [(0, task) for task in range(count)]
    for piece in sorted(pieces, key=lambda piece: -piece.size):
        load, task = loads[0]
        tasks[task].append(piece)
        heapq.heapreplace(loads, (load + cost(piece), task))
    return tasks
