"""Bringing the ingest tables of an earlier format up to date.

Format 2 scores text however it was typed, keeps no words of deleted tweets, and records the
settings that each file was read with. Deriving the tables again does all but the last.
"""

import json

import xxhash

from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.schemas.ingest import DUMP_FILES
from spillover_jobs.ingest.inventory import Key, Row, key_of, options_of


def file_rows(tables: Snapshot) -> dict[Key, Row]:
    """The rows of `dump_files`, in today's format."""
    rows = {key_of(row): row for row in tables.rows(DUMP_FILES)}
    if old := [row for row in rows.values() if row["overwritten"] is None]:
        options = _options_by_digest(tables)
        for row in old:
            row |= {"overwritten": False, "options": options.get(row["options"], "{}")}
    return rows


def _options_by_digest(tables: Snapshot) -> dict[str, str]:
    """Format 1 kept only a digest with each file, but its commit rows have the settings."""
    found = {}
    for commit in tables.lake.commits():
        if commit.step == "ingest":
            settings = commit.chosen("read", "ingest")
            column = settings.ingest.sentiment_column
            sections = (settings.read, settings.ingest.columns)
            of_tables = [section.model_dump(exclude_defaults=True) for section in sections]
            of_json = type(settings)().updated({"ingest.sentiment_column": column})
            for digested, meant in (([column], of_json), ([column, *of_tables], settings)):
                found[xxhash.xxh3_64_hexdigest(json.dumps(digested).encode())] = options_of(meant)
    return found
