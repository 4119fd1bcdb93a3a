"""Reading any file: unpack it, tell its format by its content, and hand it to that reader."""

import codecs
import json
import os
import posixpath
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import IO, NamedTuple

from spillover_graphlib.errors import InputError
from spillover_graphlib.lake import storage
from spillover_graphlib.settings import Settings
from spillover_jobs.readers.findings import Findings
from spillover_jobs.readers.io.containers import (
    WORKBOOK,
    Member,
    file_chunks,
    members,
    open_file,
    seekable,
)
from spillover_jobs.readers.io.streams import peek
from spillover_jobs.readers.json_dump import JsonDump, is_json
from spillover_jobs.readers.records import Damaged, NotADump


class Span(NamedTuple):
    """Whole lines of an uncompressed file: JSON records or rows."""

    start: int
    end: int
    first_line: int


def read_file(
    location: str, settings: Settings, findings: Findings, span: Span | None = None
) -> None:
    """Read a file, or a span of one, into `findings`. What is no dump is noted in its tally.

    Raises InputError where only the user can settle how to read it.
    """
    try:
        with open_file(location) as file:
            if span is None:
                for member in members(file):
                    _read_member(location, member, settings, findings)
                if findings.tally.cut:
                    reached = file.tell() if findings.tally.read + findings.tally.notices else 0
                    findings.tally.unread_bytes = file.seek(0, os.SEEK_END) - reached
            else:
                _read_span(location, file, span, settings, findings)
    except OSError as error:
        raise InputError(f"Cannot read {location}: {error.strerror or error}.") from None
    findings.flush()


def _read_span(
    location: str, file: IO[bytes], span: Span, settings: Settings, findings: Findings
) -> None:
    head = next(file_chunks(file))
    file.seek(span.start)
    chunks = file_chunks(file, span.end - span.start)
    if is_json(head):
        JsonDump(findings, settings.ingest.sentiment_column).read_lines(chunks, span.first_line)
        return
    from spillover_jobs.readers.tables.dump import read_delimited

    try:
        read_delimited(head, chunks, settings, findings, span.first_line)
    except InputError as error:
        raise InputError(f"{location}: {error}") from None


def _read_member(location: str, member: Member, settings: Settings, findings: Findings) -> None:
    findings.member = member.name
    place = location if member.name is None else f"{location} ({member.name})"
    try:
        if member.head == WORKBOOK:
            raise NotADump("a spreadsheet workbook; save the sheet as CSV, with ids as text")
        if member.head.startswith(b"PAR1"):
            from spillover_jobs.readers.tables.dump import read_parquet

            with seekable(member) as file:
                read_parquet(file, settings, findings)
            return
        head, chunks, settings = _as_text(member, settings)
        if not head.strip() and not any(chunk.strip() for chunk in islice(chunks, 64)):
            raise NotADump("empty")
        if is_json(head):
            sibling = partial(_sibling, location, member.name)
            JsonDump(findings, settings.ingest.sentiment_column).read(head, chunks, sibling)
        else:
            from spillover_jobs.readers.tables.dump import read_delimited

            read_delimited(head, chunks, settings, findings)
    except NotADump as what:
        findings.tally.skipped.append(f"{member.name}: {what}" if member.name else str(what))
    except Damaged as damage:
        findings.tally.cut += 1
        findings.reject(1, damage.args[0], b"")
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _as_text(member: Member, settings: Settings) -> tuple[bytes, Iterator[bytes], Settings]:
    """Content that has a byte-order mark, or is UTF-16, as UTF-8; and settings that say so."""
    encoding = json.detect_encoding(member.head)
    if encoding == "utf-8":
        return *peek(member.chunks, 1), settings
    text = codecs.iterdecode(member.chunks, encoding, "replace")
    recoded = settings.model_copy(
        update={"read": settings.read.model_copy(update={"encoding": "utf-8"})}
    )
    return *peek((part.encode() for part in text), 1), recoded


def _sibling(location: str, member: str | None, name: str) -> bytes | None:
    """The start of the file of that name in the same folder, on disk or within the archive."""
    if member is None:
        return storage.read_bytes(posixpath.join(posixpath.dirname(location), name))
    wanted = posixpath.join(posixpath.dirname(member), name)
    with open_file(location) as file:
        return next((each.head for each in members(file) if each.name == wanted), None)
