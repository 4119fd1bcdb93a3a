"""Small transforms that several jobs use."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import reduce

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F


def instant(moment: datetime) -> Column:
    """A time as a literal. Over Connect, `lit` may drop its zone (`spark.sql.timestampType`)."""
    since = moment - datetime.fromtimestamp(0, UTC)
    return F.timestamp_micros(F.lit(since // timedelta(microseconds=1)))


def ranked(rows: DataFrame, keys: Sequence[str], *order: Column | str) -> DataFrame:
    """The rows with their `rank`, from 1, among those of equal keys."""
    return rows.withColumn("rank", F.row_number().over(Window.partitionBy(*keys).orderBy(*order)))


def first_rows(rows: DataFrame, key: str, *order: Column | str) -> DataFrame:
    """Each key's first row. On Sail, this takes far less time and memory than a struct's `min`."""
    return ranked(rows, [key], *order).where("rank = 1").drop("rank")


def stack(frames: Mapping[str, DataFrame], column: str) -> DataFrame:
    """One frame of them all, with each one's name in a further column."""
    named = (rows.withColumn(column, F.lit(name)) for name, rows in frames.items())
    return reduce(lambda one, other: one.unionByName(other), named)
