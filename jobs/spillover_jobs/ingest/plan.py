"""Which files an ingest reads, and how they are shared out among tasks."""

import heapq
import json
from contextlib import suppress
from typing import Any, NamedTuple

import xxhash

from spillover_graphlib.errors import InputError
from spillover_graphlib.settings import Settings
from spillover_jobs.ingest.listing import DumpFile, checksum
from spillover_jobs.readers.files import Span, read_file
from spillover_jobs.readers.findings import Findings
from spillover_jobs.readers.tables.dialects import TABLE_FORMATS

SPAN_BYTES = 64 << 20
_BYTES_PER_FILE = 8_192
"""What opening a file costs, in bytes read."""


class Piece(NamedTuple):
    """A file, or a span of one."""

    path: str
    checksum: str
    size: int
    span: Span | None = None


def options_digest(settings: Settings, formats: str | None, skipped: str | None) -> str:
    """A digest of the settings that bear on a file: JSON does not depend on those of tables."""
    options: list[Any] = [settings.ingest.sentiment_column]
    if skipped or not TABLE_FORMATS.isdisjoint((formats or "").split("+")):
        options += [
            section.model_dump(exclude_defaults=True)
            for section in (settings.read, settings.ingest.columns)
        ]
    return xxhash.xxh3_64_hexdigest(json.dumps(options).encode())


def files_to_read(
    files: list[DumpFile], known: dict[str, dict[str, Any]], settings: Settings
) -> dict[DumpFile, str]:
    """With their checksums, the files that are new, changed, or would now be read otherwise."""
    chosen, digests = {}, {}
    for file in files:
        row = known.get(file.path)
        content = row["checksum"] if row and file.looks_like(row) else checksum(file.path)
        if row and content == row["checksum"]:
            kind = row["format"], bool(row["skipped"])
            if kind not in digests:
                digests[kind] = options_digest(settings, row["format"], row["skipped"])
            if digests[kind] == row["options"]:
                continue
            if row["format"] and why_no_dump(file.path, settings):
                continue  # Leaving a column mapping out must not cost the tweets that it gave.
        chosen[file] = content
    return chosen


class _Enough(Exception):
    pass


class _FirstRecord(Findings):
    def add(self, items: object, records: int = 1) -> None:
        raise _Enough

    def reject(self, line: int, reason: str, raw: bytes) -> None:
        raise _Enough


def why_no_dump(path: str, settings: Settings) -> str | None:
    """What a file is instead, found by reading up to its first record; None if it is a dump."""
    findings = _FirstRecord()
    with suppress(_Enough):
        read_file(path, settings, findings)
        return describe_skips(findings.tally.skipped) or "empty"
    return None


def describe_skips(skipped: list[str]) -> str | None:
    more = f"; and {len(skipped) - 3:,} more" if len(skipped) > 3 else ""
    return "; ".join(skipped[:3]) + more or None


def no_dump_error(path: str, why: str) -> InputError:
    fix = (
        "" if "ingest.columns" in why or "`ingest:" in why else " docs/dumps.md lists the formats."
    )
    return InputError(f"{path} holds no tweets: it is {why}.{fix}")


def pieces_of(file: DumpFile, content: str, settings: Settings) -> list[Piece]:
    """A large, uncompressed dump of lines in spans; any other file whole."""
    whole = Piece(file.path, content, file.size)
    if file.size < 2 * SPAN_BYTES or why_no_dump(file.path, settings):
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
