"""Reading any file: unpack it, tell its format by its content, and hand it to that reader."""

import codecs
import json
import os
import posixpath
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from itertools import islice
from typing import IO, NamedTuple

from spillover_graphlib.errors import InputError
from spillover_graphlib.lake import storage
from spillover_graphlib.packing.containers import WORKBOOK, Member, members, seekable
from spillover_graphlib.packing.source import open_file, retried
from spillover_graphlib.packing.streams import (
    Chunks,
    Damaged,
    Salvage,
    Unsound,
    exhaust,
    file_chunks,
    peek,
)
from spillover_graphlib.settings import Settings
from spillover_jobs.readers.findings import Findings
from spillover_jobs.readers.json.dump import JsonDump, is_json, lines_of
from spillover_jobs.readers.records import NotADump
from spillover_jobs.readers.twitter.archive import COMPANION


class Span(NamedTuple):
    """Whole lines of an uncompressed file: JSON records or rows."""

    start: int
    end: int
    first_line: int


def read_file(
    location: str, settings: Settings, findings: Findings, span: Span | None = None
) -> None:
    """Read a file, or a span of one, into `findings`. What is no dump is noted in its tally.

    A file is first taken to be sound, which costs one pass. If it proves not to be, the findings
    are discarded and it is read again, each part only after its checksum has passed.

    Raises InputError where only the user can settle how to read it, and OperationError where its
    bytes cannot be fetched.
    """
    with open_file(location) as file:
        if span is not None:
            _read_span(location, file, span, settings, findings)
            return
        try:
            _Reading(location, settings, findings, None).read(file)
        except Unsound:
            findings.discard()
            _Reading(location, settings, findings, salvage := Salvage()).read(file)
            findings.tally.unread_bytes = min(salvage.lost_bytes, file.seek(0, os.SEEK_END))


def _read_span(
    location: str, file: IO[bytes], span: Span, settings: Settings, findings: Findings
) -> None:
    head, chunks = next(file_chunks(file)), file_chunks(file, span.start, span.end)
    if is_json(head):
        JsonDump(findings, settings).read_records(lines_of(chunks, span.first_line))
        return
    from spillover_jobs.readers.tables.dump import read_delimited

    try:
        read_delimited(head, chunks, settings, findings, span.first_line)
    except InputError as error:
        raise InputError(f"{location}: {error}") from None


class _Reading:
    """One pass over the members of a file."""

    def __init__(
        self, location: str, settings: Settings, findings: Findings, salvage: Salvage | None
    ) -> None:
        self._location, self._settings = location, settings
        self._findings, self._salvage = findings, salvage

    def read(self, file: IO[bytes]) -> None:
        findings, remaining = self._findings, members(file, self._salvage)
        for member in remaining:
            findings.member = member.name
            try:
                self._read_or_skip(member)
            except Damaged as damage:
                findings.tally.cut += 1
                findings.reject(1, damage.args[0], b"")
            except Unsound:
                raise
            except InputError as error:
                if self._salvage is None and member.file is None:  # Damage may be the cause.
                    exhaust(member.chunks)
                    for later in remaining:
                        exhaust(later.chunks)
                within = "" if member.name is None else f" ({member.name})"
                raise InputError(f"{self._location}{within}: {error}") from None

    def _read_or_skip(self, member: Member) -> None:
        try:
            self._read_member(member)
        except NotADump as what:
            if member.file is None:  # Damage can make a dump look like something else.
                exhaust(member.chunks)
            self._findings.tally.skipped.append(
                f"{member.name}: {what}" if member.name else str(what)
            )

    def _read_member(self, member: Member) -> None:
        findings = self._findings
        if member.head == WORKBOOK:
            raise NotADump("a spreadsheet workbook; save the sheet as CSV, with ids as text")
        if member.head.startswith(b"PAR1"):
            from spillover_jobs.readers.tables.dump import read_parquet

            with seekable(member) as file:
                read_parquet(file, self._settings, findings, self._salvage)
            return
        head, chunks, settings = _as_text(member, self._settings)
        if not head.strip() and not any(chunk.strip() for chunk in islice(chunks, 64)):
            raise NotADump("empty")
        if is_json(head):
            companions = partial(self._companions, member.name)
            JsonDump(findings, settings).read(head, chunks, companions)
            return
        from spillover_jobs.readers.tables.dump import read_delimited

        if member.resumes is None:
            read_delimited(head, chunks, settings, findings)
        else:
            rows = _after_first_line(chunks) if member.mid_line else chunks
            read_delimited(member.resumes, rows, settings, findings, first_line=2)

    def _companions(self, member: str | None) -> list[bytes]:
        """The files that complete a personal archive's tweets, from the folder that holds those."""
        if member is not None:
            return self._packed_companions.get(posixpath.dirname(member), [])
        folder = posixpath.dirname(self._location)
        names = retried(partial(storage.file_sizes, folder, recursive=False), f"list {folder}")
        wanted = (f"{folder}/{name}" for name in sorted(names) if COMPANION.match(name))
        return [content for location in wanted for _, content in _contents(location)]

    @cached_property
    def _packed_companions(self) -> dict[str, list[bytes]]:
        by_folder: dict[str, list[bytes]] = {}
        for name, content in _contents(self._location):
            by_folder.setdefault(posixpath.dirname(name), []).append(content)
        return by_folder


def _contents(location: str) -> list[tuple[str, bytes]]:
    """The name and content of each sound companion within a file, or of the file itself."""

    def gather(salvage: Salvage | None) -> list[tuple[str, bytes]]:
        found = []
        for member in members(file, salvage):
            if member.name is None or COMPANION.match(posixpath.basename(member.name)):
                with suppress(Damaged):
                    found.append((member.name or "", b"".join(member.chunks)))
        return found

    with open_file(location) as file:
        try:
            return gather(None)
        except Unsound:
            return gather(Salvage())


def _after_first_line(chunks: Chunks) -> Chunks:
    for chunk in chunks:
        if b"\n" in chunk:
            yield chunk.partition(b"\n")[2]
            yield from chunks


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
