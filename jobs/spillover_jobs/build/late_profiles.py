"""Finds the dumps whose tweets were fetched long after they were posted.

Such tweets carry their author's profile as of the fetch, which most formats do not date. They give
themselves away by the author's count of posts, which does not rise from one tweet to a later one.
"""

from datetime import datetime, timedelta

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spillover_jobs.spark.transforms import instant

_LONG = timedelta(days=1)
_FEWEST_ACCOUNTS = 5
_LATE_SHARE = 0.25
"""Honest counts stand still only for the few accounts that delete as fast as they post."""


def late_files(
    tweets: DataFrame, profiles: DataFrame, files: DataFrame, cutoff: datetime
) -> list[str]:
    """The checksums of the files whose profiles are dated before the cutoff, but are later.

    A file with too few repeated authors to judge it by is taken to be like the other files.
    """
    streamed = files.where("streamed >= tweets").select("checksum")

    def in_doubt(rows: DataFrame) -> DataFrame:
        return rows.where(F.col("profile_at") < instant(cutoff)).join(streamed, "checksum", "anti")

    doubtful = in_doubt(profiles).select("checksum").dropna().distinct().collect()
    if not doubtful:
        return []

    # A profile that is dated by another's retweet of its tweets need not show a new post.
    posts = tweets.where("NOT embedded").selectExpr("user_id", "created_at AS profile_at")
    own = profiles.dropna(subset="statuses").join(posts, ["user_id", "profile_at"], "semi")
    latest = own.groupBy("user_id").agg(
        F.max("profile_at").alias("last_at"), F.max("statuses").alias("most")
    )
    gap = F.unix_micros("last_at") - F.unix_micros("profile_at")
    tested = in_doubt(own).join(latest, "user_id").where(gap >= _LONG // timedelta(microseconds=1))
    accounts = tested.groupBy("checksum", "user_id").agg(F.expr("max(statuses >= most) AS late"))
    by_file = accounts.groupBy("checksum").agg(F.count_if("late"), F.count("*")).collect()

    def verdict(late: int, accounts: int, otherwise: bool) -> bool:
        return late / accounts > _LATE_SHARE if accounts >= _FEWEST_ACCOUNTS else otherwise

    usual = verdict(sum(row[1] for row in by_file), sum(row[2] for row in by_file), False)
    verdicts = {file: verdict(late, accounts, usual) for file, late, accounts in by_file}
    return sorted(file for (file,) in doubtful if verdicts.get(file, usual))


def undated(profiles: DataFrame, files: list[str]) -> DataFrame:
    """The profiles, without the dates of those from these files."""
    is_honest = ~F.col("checksum").isin(files)
    return profiles.withColumn("profile_at", F.when(is_honest, F.col("profile_at")))
