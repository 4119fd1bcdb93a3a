"""Putting an account's id to an `@handle`, which is all that some formats give."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spillover_jobs.spark.transforms import first_rows

AUTHORS = ("user_id", "retweeted_user_id", "replied_user_id", "quoted_user_id")


def bearers(profiles: DataFrame, sightings: DataFrame) -> DataFrame:
    """Each `handle` that a profile or a mention gives with an `account`, and when it was `seen`."""
    mentions = sightings.where(F.array_size("mention_ids") > 0).select(
        F.posexplode("mentions"), "mention_ids", "created_at"
    )
    pairs = profiles.select("screen_name", "user_id", "profile_at").union(
        mentions.select("col", F.try_element_at("mention_ids", F.col("pos") + 1), "created_at")
    )
    named = pairs.toDF("name", "account", "seen").dropna(subset="name")
    return named.where(~F.col("account").startswith("@")).select(
        F.concat(F.lit("@"), F.lower("name")).alias("handle"), "account", "seen"
    )


def known_ids(profiles: DataFrame, sightings: DataFrame) -> DataFrame:
    """For each `handle` that stands for an author, the `account` that bore it last, if known."""
    authors = sightings.select(F.explode(F.array(*AUTHORS))).union(profiles.select("user_id"))
    handles = authors.toDF("handle").where(F.col("handle").startswith("@"))
    pairs = bearers(profiles, sightings).join(handles, "handle", "semi")
    return first_rows(pairs, "handle", F.desc("seen"), F.desc("account")).drop("seen")


def with_ids(rows: DataFrame, known: DataFrame, *columns: str) -> DataFrame:
    """The rows with each known handle in these columns replaced by its account's id."""
    for column in columns:
        joined = rows.join(known.toDF(column, "account"), column, "left")
        rows = joined.withColumn(column, F.coalesce("account", column)).select(rows.columns)
    return rows
