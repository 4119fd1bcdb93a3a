"""What was known of each account at the cutoff."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spillover_graphlib.schemas.build import INTERACTION_COUNTS
from spillover_jobs.build.regions import Gazetteer
from spillover_jobs.build.timeline import before
from spillover_jobs.spark.engine import Engine
from spillover_jobs.spark.transforms import first_rows, instant

_PROFILE = ("profile_at", "followers", "friends", "listed", "statuses", "verified")
_COUNTS = ("tweets", "retweets", "hashtags", "times_retweeted", "out_degree", "in_degree")
_REGIONS = pa.schema({"user_id": pa.string(), "region": pa.string()})
_SCALE = 10**9
_MICROSECONDS_IN_DAY = 86_400e6


def user_covariates(
    users: DataFrame,
    from_profiles: Sequence[DataFrame],
    by_node: Sequence[DataFrame],
    cutoff: datetime,
) -> DataFrame:
    """Counts are 0 for an account that appears before the cutoff, and null for any other."""
    rows = users.toDF("user_id", "node")
    for traits in from_profiles:
        rows = rows.join(traits, "user_id", "left")
    for measures in by_node:
        rows = rows.join(measures, "node", "left")
    has_history = F.coalesce("tweets", "in_degree").isNotNull() | F.col("profile_at").isNotNull()
    counted = [name for name in (*_COUNTS, *INTERACTION_COUNTS) if name in rows.columns]
    counts = {name: F.when(has_history, F.coalesce(name, F.lit(0))) for name in counted}
    dated = rows.withColumns({"as_of": instant(cutoff), "has_history": has_history} | counts)
    return dated.drop("profile_at")


def profile_counts(profiles: DataFrame, cutoff: datetime) -> DataFrame:
    """Each account's last profile before the cutoff. One without a date may be of any time."""
    past = profiles.where(F.col("profile_at") < instant(cutoff)).select("user_id", *_PROFILE)
    return first_rows(past, "user_id", *map(F.desc, _PROFILE))


def account_ages(profiles: DataFrame, cutoff: datetime) -> DataFrame:
    age = F.unix_micros(instant(cutoff)) - F.unix_micros("account_created_at")
    nearest = _nearest(profiles, "account_created_at", cutoff)
    return nearest.select("user_id", (age / _MICROSECONDS_IN_DAY).alias("account_age_days"))


def regions(
    profiles: DataFrame,
    cutoff: datetime,
    places: Mapping[str, Sequence[str]] | None,
    engine: Engine,
) -> DataFrame:
    gazetteer = Gazetteer(places)

    def place(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
        yield pa.record_batch([batch["user_id"], gazetteer.regions(batch["location"])], _REGIONS)

    nearest = _nearest(profiles.where(F.trim("location") != ""), "location", cutoff)
    return engine.map_batches(nearest, place, _REGIONS)


def _nearest(profiles: DataFrame, trait: str, cutoff: datetime) -> DataFrame:
    """A fixed trait from the last profile before the cutoff that has it, or else the first after.

    So a later profile cannot change what an earlier one says.
    """
    lead = F.unix_micros(instant(cutoff)) - F.unix_micros("profile_at")
    distance = F.when(lead > 0, lead).otherwise(2**60 - lead).alias("distance")
    given = profiles.dropna(subset=[trait]).select("user_id", trait, distance)
    return first_rows(given, "user_id", F.asc_nulls_last("distance"), trait).drop("distance")


def past_activity(
    activity: DataFrame, tweet_topics: DataFrame, topics: int, cutoff: datetime
) -> DataFrame:
    """One row for each `node` that posted before the cutoff."""
    past = activity.where(before(cutoff)).withColumnRenamed("user", "node")
    mixtures = tweet_topics.where(before(cutoff)).select("tweet", "mixture")
    shares = [_exact_mean(F.col("mixture")[topic]) for topic in range(topics)]
    sentiment = F.col("sentiment")
    sums = (
        past.join(mixtures, "tweet", "left")
        .groupBy("node")
        .agg(
            F.count_if("own_words").alias("tweets"),
            F.count_if("is_retweet").alias("retweets"),
            F.sum(F.array_size("hashtags")).alias("hashtags"),
            _exact_mean(F.when(F.col("own_words"), sentiment)).alias("mean_sentiment"),
            _exact_mean(F.when(F.col("is_retweet"), sentiment)).alias("retweeted_sentiment"),
            F.when(F.count("mixture") > 0, F.array(*shares)).alias("topics"),
        )
    )
    for name in ("lang", "source"):
        counted = past.dropna(subset=[name]).groupBy("node", name).count()
        commonest = first_rows(counted, "node", F.desc("count"), name).drop("count")
        sums = sums.join(commonest, "node", "left")
    return sums


def _exact_mean(values: Column) -> Column:
    """A mean that is summed in integers, so that the order of the rows cannot show."""
    return F.try_divide(F.sum(F.rint(values * _SCALE).cast("long")), F.count(values) * _SCALE)
