"""What was known of each account at the cutoff."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spillover_jobs.build.regions import Gazetteer
from spillover_jobs.build.timeline import before

_PROFILE = ("followers", "friends", "listed", "statuses", "verified")
_COUNTS = ("tweets", "retweets", "hashtags", "times_retweeted", "out_degree", "in_degree")
_SCALE = 10**9
_MICROSECONDS_IN_DAY = 86_400e6


def profile_traits(
    profiles: DataFrame, cutoff: datetime, regions: Mapping[str, Sequence[str]] | None
) -> DataFrame:
    """Counts from the last profile before the cutoff, and fixed traits from the nearest profile.

    A profile without a date may be of any time, so it gives only fixed traits.
    """
    lead = F.unix_micros(F.lit(cutoff)) - F.unix_micros("profile_at")
    is_past = lead > 0
    # Earlier profiles come before all later ones, which then cannot change what they say.
    distance = F.coalesce(F.when(is_past, lead).otherwise(2**60 - lead), F.lit(2**62))

    def nearest(name: str, is_given: Column) -> Column:
        return F.min(F.when(is_given, F.struct(distance, name)))[name].alias(name)

    made = F.unix_micros(nearest("account_created_at", F.col("account_created_at").isNotNull()))
    traits = (
        profiles.repartition("user_id")
        .groupBy("user_id")
        .agg(
            nearest("location", F.trim("location") != ""),
            ((F.unix_micros(F.lit(cutoff)) - made) / _MICROSECONDS_IN_DAY).alias(
                "account_age_days"
            ),
            F.max(F.when(is_past, F.struct("profile_at", *_PROFILE))).alias("past"),
        )
        .select(F.col("location").alias("region"), "user_id", "account_age_days", "past.*")
    )

    def place(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        gazetteer = Gazetteer(regions)
        for batch in batches:
            yield batch.set_column(0, "region", gazetteer.regions(batch["region"]))

    return traits.mapInArrow(place, traits.schema)  # type: ignore[arg-type]


def past_activity(
    activity: DataFrame, tweet_topics: DataFrame, topics: int, cutoff: datetime
) -> DataFrame:
    """One row for each `node` that posted before the cutoff."""
    mixtures = tweet_topics.where(before(cutoff)).select("tweet", "mixture")
    past = activity.where(before(cutoff)).join(mixtures, "tweet", "left")
    shares = ", ".join(_exact_mean(f"mixture[{topic}]") for topic in range(topics))
    sums = (
        past.repartition("user")
        .groupBy(F.col("user").alias("node"))
        .agg(
            F.count_if("own_words").alias("tweets"),
            F.count_if("is_retweet").alias("retweets"),
            F.sum(F.size("hashtags")).alias("hashtags"),
            F.expr(_exact_mean("IF(own_words, sentiment, NULL)")).alias("mean_sentiment"),
            F.expr(_exact_mean("IF(is_retweet, sentiment, NULL)")).alias("retweeted_sentiment"),
            F.expr(f"IF(count(mixture) > 0, array({shares}), NULL)").alias("topics"),
        )
    )
    return sums.join(_commonest(activity.where(before(cutoff)), "lang", "source"), "node", "left")


def _commonest(activity: DataFrame, *columns: str) -> DataFrame:
    """Each `node`'s commonest value, the least of a tie. Spark's `mode` is slow on many groups."""
    values = activity.unpivot("user", list(columns), "column", "value").dropna()
    counted = values.repartition("user").groupBy("user", "column", "value").count()
    ranked = F.struct(-F.col("count"), "value")
    return counted.groupBy(F.col("user").alias("node")).agg(
        *(F.min(F.when(F.col("column") == name, ranked))["value"].alias(name) for name in columns)
    )


def _exact_mean(values: str) -> str:
    """SQL for a mean that is summed in integers, so that the order of the rows cannot show."""
    return f"try_divide(sum(CAST(rint({values} * {_SCALE}) AS LONG)), count({values}) * {_SCALE})"


def user_covariates(
    users: DataFrame, traits: DataFrame, activity: DataFrame, graph: DataFrame, cutoff: datetime
) -> DataFrame:
    """Counts are 0 for an account that appears before the cutoff, and null for any other."""
    joined = (
        users.toDF("user_id", "node")
        .join(traits, "user_id", "left")
        .join(activity, "node", "left")
        .join(graph, "node", "left")
    )
    has_history = F.coalesce("tweets", "in_degree").isNotNull() | F.col("profile_at").isNotNull()
    counts = {name: F.when(has_history, F.coalesce(name, F.lit(0))) for name in _COUNTS}
    dated = joined.withColumns({"as_of": F.lit(cutoff), "has_history": has_history} | counts)
    return dated.drop("profile_at")
