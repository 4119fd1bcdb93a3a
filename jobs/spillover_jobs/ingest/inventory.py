"""The lake's record of its dumps: which files an ingest reads or removes, and with what settings.

A file is a path and a checksum, so one that is overwritten is a new file beside the old.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any, NamedTuple

import msgspec

from spillover_graphlib.errors import InputError
from spillover_graphlib.lake import storage
from spillover_graphlib.lake.kept_settings import shaping_values, still_in_force
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.settings import Settings
from spillover_jobs.ingest.listing import DumpFile, checksum, list_files
from spillover_jobs.readers.files import read_file
from spillover_jobs.readers.findings import Findings, Tally
from spillover_jobs.readers.tables.dialects import TABLE_FORMATS

Row = dict[str, Any]
"""A row of `dump_files`."""
Key = tuple[str, str]
"""A file's path and checksum."""

REMOVED = "taken out with --remove; --reread puts it back"
OWN_SCORES = "ingest.sentiment_column"
_SKIPS_NAMED = 3


class Reading(NamedTuple):
    """A file to read."""

    file: DumpFile
    checksum: str
    options: str

    @property
    def key(self) -> Key:
        return self.file.path, self.checksum

    def why_no_dump(self) -> str | None:
        return why_no_dump(self.file.path, settings_of(self.options))

    def row(self, tally: Tally) -> Row:
        records = tally.read + tally.notices + tally.rejected
        formats = "+".join(sorted(tally.formats - {"json"} or tally.formats)) or "damaged"
        row: Row = msgspec.structs.asdict(tally) | {
            "path": self.file.path,
            "checksum": self.checksum,
            "size": self.file.size,
            "modified_ns": self.file.modified_ns,
            "format": formats if records else None,
            "records": records,
            "cut": bool(tally.cut),
            "skipped": _describe_skips(tally.skipped) or (None if records else "empty"),
            "columns": "; ".join(sorted(tally.layouts)) or None,
            "overwritten": False,
        }
        return row | {"options": _bearing_on(row, self.options)}


def key_of(row: Row) -> Key:
    return row["path"], row["checksum"]


def options_of(settings: Settings) -> str:
    """The settings by which files are read, as JSON and without the defaults."""
    values = still_in_force(shaping_values(settings, "ingest"), Settings(), "ingest")
    prefixes = ("read.", "ingest.columns.", OWN_SCORES)
    return json.dumps({key: value for key, value in values.items() if key.startswith(prefixes)})


@lru_cache
def settings_of(options: str) -> Settings:
    return Settings().updated(json.loads(options))


def files_to_read(
    files: Iterable[DumpFile], held: dict[str, Row], kept: Settings, given: Settings, reread: bool
) -> Iterator[Reading]:
    """The files that are new, or changed, or on which a changed setting bears.

    `held` has what each path held last. A new path is read with the lake's `kept` settings, and a
    known one with its own, since the lake's may by now be those of another export.
    """
    common = options_of(kept)

    @cache
    def amended(options: str, by: str) -> str:
        top = given if by == "given" else Settings()
        own = top.updated(still_in_force(json.loads(options), top, "ingest"))
        return options_of(own.updated({OWN_SCORES: kept.ingest.sentiment_column}))

    for file in files:
        row = held.get(file.path)
        again = reread or (row is not None and is_of_format_1(row))
        is_trusted = row is not None and file.looks_like(row) and not again
        content = row["checksum"] if row and is_trusted else checksum(file.path)
        choices = [common]
        if row and row["format"] and _holds_tables(row):
            choices[:0] = amended(row["options"], "given"), amended(row["options"], "nothing")
        is_known = row is not None and content == row["checksum"] and not again
        settled = row["options"] if row and is_known else None
        if (
            row
            and is_known
            and (row["skipped"] == REMOVED or _bearing_on(row, choices[0]) == settled)
        ):
            continue
        readings = [Reading(file, content, options) for options in dict.fromkeys(choices)]
        if readings[
            1:
        ]:  # A mapping that is meant for another file must not cost this one's tweets.
            readings = [each for each in readings if not each.why_no_dump()] or readings
        if readings[0].options != settled:
            yield readings[0]


def check_dumps(files: list[DumpFile], readings: list[Reading], held: dict[str, Row]) -> None:
    """Refuse input without tweets, before any engine starts."""
    fresh = {reading.file: reading for reading in readings}

    def why_not(file: DumpFile) -> str | None:
        if file in fresh:
            return fresh[file].why_no_dump()
        row = held[file.path]
        return None if row["format"] or row["skipped"] == REMOVED else row["skipped"]

    for file in files:
        if file.named and (why := why_not(file)):
            raise InputError(_no_dump(file.path, why))
    if files and all(map(why_not, files)):
        reasons = {file.path: str(why_not(file)) for file in files[:100]}
        path = max(reasons, key=lambda path: "its columns in the settings" in reasons[path])
        among = f"Found no dump among {len(files):,} files. " if files[1:] else ""
        raise InputError(among + _no_dump(path, reasons[path]))


def _no_dump(path: str, why: str) -> str:
    has_fix = "ingest.columns" in why or "`ingest:" in why
    fix = "" if has_fix else " docs/dumps.md lists the formats."
    return f"{path} holds no tweets: it is {why}.{fix}"


def files_to_remove(names: Sequence[str], rows: dict[Key, Row], lake: Lake) -> set[Key]:
    """Each file that the lake has read with one of these checksums or at one of these locations."""
    found: set[Key] = set()
    for name in names:
        location = storage.absolute(name)
        paths = {location}
        with suppress(InputError):  # The files may be long gone.
            paths |= {file.path for file in list_files([location], lake)}
        keys = {
            (path, content)
            for path, content in rows
            if path in paths or path.startswith(f"{location}/") or content == name
        }
        if not keys:
            raise InputError(
                f"The lake has read no file at {name}. Give a path, a folder or a checksum from "
                "the table `dump_files`."
            )
        found |= keys
    return found


def as_removed(row: Row) -> Row:
    """What stays of a removed file's row, so that the next ingest of its folder passes it over."""
    file = DumpFile(row["path"], row["size"], row["modified_ns"])
    empty = Reading(file, row["checksum"], "{}").row(Tally(skipped=[REMOVED]))
    return empty | {"overwritten": row["overwritten"]}


def is_of_format_1(row: Row) -> bool:
    """Format 1 had no `streamed`. It kept less of each tweet, so its files are read again."""
    return row["streamed"] is None


def _holds_tables(row: Row) -> bool:
    return bool(row["skipped"]) or not TABLE_FORMATS.isdisjoint((row["format"] or "").split("+"))


def _bearing_on(row: Row, options: str) -> str:
    """JSON dumps do not depend on the settings of tables."""
    if _holds_tables(row):
        return options
    return json.dumps(
        {key: value for key, value in json.loads(options).items() if key == OWN_SCORES}
    )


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
        return _describe_skips(findings.tally.skipped) or "empty"
    return None


def _describe_skips(skipped: list[str]) -> str | None:
    more = f"; and {len(skipped) - _SKIPS_NAMED:,} more" if skipped[_SKIPS_NAMED:] else ""
    return "; ".join(skipped[:_SKIPS_NAMED]) + more or None
