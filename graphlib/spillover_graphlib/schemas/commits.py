"""The commit tables: a step has happened once its row is here, and not before."""

import pyarrow as pa

from spillover_graphlib.schemas.table import BOOL, DOUBLE, INT, LONG, STRING, TIME, Table, column

FORMAT_VERSION = 2
UPKEEP = ("maintain", "forget")
"""The commands whose commits answer nothing, and only say where the tables now stand."""
FORGETTING = "_forgetting"
"""A file that is in the lake from the start of a `forget` until it has finished."""

_COLUMNS = (
    column("id", STRING, "The step's id."),
    column("sequence", LONG, "Its place among all of the lake's commits, from 1."),
    column("step", STRING, "The command."),
    column("name", STRING, "The run name; null outside `runs`."),
    column("started_at", TIME, "When it began."),
    column("finished_at", TIME, "When it committed."),
    column("inputs", pa.map_(STRING, LONG), "The version of each table that it read."),
    column("outputs", pa.map_(STRING, LONG), "The version in which it left each of its tables."),
    column("settings", STRING, "All settings, as JSON."),
    column("seed", LONG, "The random seed."),
    column("code_version", STRING, "Spillover's version."),
    column("format_version", INT, "The lake format that it wrote."),
    column("timings", pa.map_(STRING, DOUBLE), "Seconds for each stage, and the `total`."),
    column("peak_memory", LONG, "Most bytes held by the driver and its children (summed PSS)."),
    column("facts", STRING, "Counts and choices that the summary and report quote, as JSON."),
    column("declined", STRING, "Why the data could not answer; null for a step that did."),
    column("expired", BOOL, "True once `maintain` or `forget` has let go of its table versions."),
)

INGESTS = Table("ingests", "commit", "finished ingest", _COLUMNS)
BUILDS = Table("builds", "commit", "finished build", _COLUMNS)
RUNS = Table("runs", "commit", "finished run of any other command that writes", _COLUMNS)

TABLES = (INGESTS, BUILDS, RUNS)
