"""Putting an account's id to an `@handle`, which is all that some formats give."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spillover_jobs.spark.transforms import first_rows


def known_ids(profiles: DataFrame, sightings: DataFrame) -> DataFrame:
    """For each `handle` that any record gives with an id, the `account` that bore it last."""
    mentions = sightings.where(F.array_size("mention_ids") > 0).select(
        F.posexplode("mentions"), "mention_ids", "created_at"
    )
    pairs = profiles.select("screen_name", "user_id", "profile_at").union(
        mentions.select("col", F.try_element_at("mention_ids", F.col("pos") + 1), "created_at")
    )
    named = pairs.toDF("name", "account", "seen").where(~F.col("account").startswith("@"))
    handles = named.dropna(subset="name").withColumn(
        "handle", F.concat(F.lit("@"), F.lower("name"))
    )
    latest = first_rows(
        handles.dropna(subset="handle"), "handle", *map(F.desc, ("seen", "account"))
    )
    return latest.select("handle", "account")


def with_ids(rows: DataFrame, known: DataFrame, *columns: str) -> DataFrame:
    """The rows with each known handle in these columns replaced by its account's id."""
    for column in columns:
        joined = rows.join(known.toDF(column, "account"), column, "left")
        rows = joined.withColumn(column, F.coalesce("account", column)).select(rows.columns)
    return rows
