"""Bringing the ingest tables of an earlier format up to date.

Format 2 records the settings that each file was read with, and lays `tweets` out by day. It also
scores text however it was typed and keeps no words of deleted tweets, which deriving again does.
"""

import json

import pyarrow as pa
import xxhash
from deltalake import write_deltalake

from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.lake.step import Step
from spillover_graphlib.schemas.ingest import DUMP_FILES, SIGHTINGS, TWEETS
from spillover_jobs.ingest.inventory import Key, Row, key_of, options_of

_STATISTICS = "delta.dataSkippingStatsColumns"


def file_rows(tables: Snapshot) -> dict[Key, Row]:
    """The rows of `dump_files`, in today's format."""
    rows = {key_of(row): row for row in tables.rows(DUMP_FILES)}
    if old := [row for row in rows.values() if row["overwritten"] is None]:
        options = _options_by_digest(tables)
        for row in old:
            row |= {"overwritten": False, "options": options.get(row["options"], "{}")}
    return rows


def lay_out(step: Step) -> bool:
    """Prepare the tables of tweets for writing. True if that has emptied `tweets`."""
    delta = step.delta(TWEETS)
    is_old = delta.metadata().partition_columns != list(TWEETS.partition_by)
    if is_old:
        empty, by_day = TWEETS.schema.empty_table(), list(TWEETS.partition_by)
        write_deltalake(
            delta, empty, mode="overwrite", schema_mode="overwrite", partition_by=by_day
        )
    for table in (SIGHTINGS, TWEETS):
        # Statistics stay in the log for good, so they must not quote a text that may be deleted.
        plain = {field.name for field in table.columns if not pa.types.is_list(field.type)}
        wanted = {_STATISTICS: ",".join(sorted(plain - {"text", *table.partition_by}))}
        if not wanted.items() <= (delta := step.delta(table)).metadata().configuration.items():
            delta.alter.set_table_properties(wanted)
    return is_old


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
