"""Bringing the ingest tables of an earlier format up to date.

Format 2 records the settings that each file was read with, and lays `tweets` out by day. It also
scores text however it was typed and keeps no words of deleted tweets, which deriving again does.
Its columns for threads, links and counts are filled by reading the dumps again.
"""

import json
from collections.abc import Collection
from contextlib import suppress

import xxhash
from deltalake import write_deltalake

from spillover_graphlib.errors import InputError, OperationError
from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.lake.step import Step
from spillover_graphlib.schemas.ingest import DUMP_FILES, SIGHTINGS, TWEETS
from spillover_graphlib.settings import Settings
from spillover_jobs.ingest.inventory import (
    Key,
    Reading,
    Row,
    files_to_read,
    is_of_format_1,
    key_of,
    options_of,
)
from spillover_jobs.ingest.listing import DumpFile, list_files

_STATISTICS = "delta.dataSkippingStatsColumns"
_WITH_STATISTICS = {
    SIGHTINGS: "tweet_id,user_id,created_at,path,checksum",
    TWEETS: "tweet_id,user_id,created_at,platform",
}
"""Statistics stay in the log for good, so they must not quote a text that may be deleted."""
_DEFAULTS = {
    "timezone": "UTC",
    "missing": ["NA", "N/A", "n/a", "#N/A", "NaN", "NULL", "<NA>", "\\N"],
    "text_columns": [],
    "ignore_columns": [],
    "pad_short_rows": False,
    "largest_gigabytes": 2,
}
"""What format 1 left out of its digests, beside nulls. Today's defaults may differ."""


def file_rows(tables: Snapshot) -> dict[Key, Row]:
    """The rows of `dump_files`, in today's format."""
    rows = {key_of(row): row for row in tables.rows(DUMP_FILES)}
    if old := [row for row in rows.values() if row["overwritten"] is None]:
        options, last = _options_by_digest(tables), tables.lake.last("ingest")
        usual = options_of(last.chosen("read", "ingest") if last else Settings())
        for row in old:
            row |= {"overwritten": False, "options": options.get(row["options"], usual)}
    return rows


def files_to_fill(step: Step, held: dict[str, Row], given: Collection[DumpFile]) -> list[Reading]:
    """The dumps, beside those `given`, that format 1 read and that are still as they were.

    One that is out of reach now is tried again by the next ingest.
    """
    paths = held.keys() - {file.path for file in given}
    wanted = {path for path in paths if held[path]["format"] and is_of_format_1(held[path])}
    last = step.lake.last("ingest")
    readings: list[Reading] = []
    for location in last.facts.get("locations", ()) if last and wanted else ():
        with suppress(InputError, OperationError):
            found = [file for file in list_files([location], step.lake) if file.path in wanted]
            wanted -= {file.path for file in found}
            files = [file for file in found if file.size == held[file.path]["size"]]
            readings += files_to_read(files, held, step.settings, Settings(), reread=True)
    return [each for each in readings if each.key == key_of(held[each.file.path])]


def lay_out(step: Step) -> bool:
    """Prepare the tables of tweets for writing. True if that has emptied `tweets`."""
    delta = step.delta(TWEETS)
    is_old = delta.metadata().partition_columns != list(TWEETS.partition_by)
    if is_old:
        empty, by_day = TWEETS.schema.empty_table(), list(TWEETS.partition_by)
        write_deltalake(
            delta, empty, mode="overwrite", schema_mode="overwrite", partition_by=by_day
        )
    for table, columns in _WITH_STATISTICS.items():
        wanted = {_STATISTICS: columns}
        if not wanted.items() <= (delta := step.delta(table)).metadata().configuration.items():
            delta.alter.set_table_properties(wanted)
    return is_old


def _options_by_digest(tables: Snapshot) -> dict[str, str]:
    """Format 1 kept only a digest with each file, but its commit rows have the settings."""
    found = {}
    for commit in tables.lake.commits():
        if commit.step == "ingest" and commit.format_version == 1:
            settings = commit.chosen("read", "ingest")
            column = settings.ingest.sentiment_column
            of_tables = [
                {key: value for key, value in section.items() if value != _DEFAULTS.get(key)}
                for section in (commit.settings["read"], commit.settings["ingest"]["columns"])
            ]
            of_json = type(settings)().updated({"ingest.sentiment_column": column})
            for digested, meant in (([column], of_json), ([column, *of_tables], settings)):
                found[xxhash.xxh3_64_hexdigest(json.dumps(digested).encode())] = options_of(meant)
    return found
