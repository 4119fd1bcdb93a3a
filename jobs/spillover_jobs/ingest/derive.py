"""`tweets` and `users` from sightings and profiles, by an order with no ties.

Nothing here depends on which file a row came from or when, so neither does the result.
"""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spillover_graphlib.schemas.ingest import SINCE_FORMAT_2, TWEETS, USERS
from spillover_jobs.spark.transforms import first_rows

REFERENCES = ("retweeted_tweet_id", "replied_tweet_id", "quoted_tweet_id")
"""The columns that name the tweets from which a tweet takes something."""
_WORDS = ("text", "lang", "hashtags", "mentions", "urls")
"""What a retweet takes from its original, beside the score."""
PASSED_ON = ("user_id", "retweeted_tweet_id", "sentiment", *_WORDS)
"""All that a tweet's retweets, replies and quotes depend on."""

_COLUMNS = [name for name in TWEETS.schema.names if name != "day"]
_COUNTS = ("retweets", "likes", "replies", "quotes")
_THREAD = (*REFERENCES[1:], "replied_user_id", "quoted_user_id", "conversation_id")
_FLAWS = (
    "1000000 * int(text IS NULL AND kind != 'retweet') - 4 * version"
    " + 2 * int(truncated) + int(embedded)"
)
"""From the worst: being a withheld tweet's placeholder, an earlier version, cut, or embedded."""
_BEST_COPY_FIRST = (
    "startswith(user_id, 'reddit:[deleted]')",  # Reddit keeps the words of a closed account.
    "startswith(user_id, '@')",
    "retweeted_tweet_id IS NULL",
    "coalesce(startswith(retweeted_user_id, '@'), true)",
    "-coalesce(length(text), 0)",
    "lang IS NULL",
    *(name for name in _COLUMNS[1:] if name not in ("sentiment", "embedded", *SINCE_FORMAT_2)),
    "urls IS NULL",
    "urls",
    "platform",
    *_THREAD,
)
_LAST_PROFILE_LAST = (
    "followers IS NOT NULL",
    "screen_name IS NOT NULL",
    "profile_at",
    "statuses",
    *(name for name in USERS.schema.names if name not in ("user_id", "profile_at", "statuses")),
)


def edit_versions(sightings: DataFrame) -> DataFrame:
    """For the `id` of each version of an edited tweet, its `version` from 0 and the `first` id."""
    listed = sightings.where("edit_ids IS NOT NULL").select(
        F.posexplode("edit_ids").alias("version", "id"), F.get("edit_ids", 0).alias("first")
    )
    return listed.groupBy("id").agg(
        F.max("version").alias("version"), F.max("first").alias("first")
    )


def as_first_versions(sightings: DataFrame, versions: DataFrame) -> DataFrame:
    """An edited tweet goes by its first id, and each of its copies has a `version`."""
    for column in (*REFERENCES, "conversation_id", "tweet_id"):
        named = versions.withColumnRenamed("id", column)
        joined = sightings.drop("version").join(named, column, "left").fillna({"version": 0})
        sightings = joined.withColumn(column, F.coalesce("first", column)).drop("first")
    return sightings


def repeated(rows: DataFrame, key: str) -> DataFrame:
    """The rows that share their key. Most rows are alone with theirs, and need no sorting."""
    return rows.join(rows.groupBy(key).count().where("count > 1"), key, "semi")


def best_copies(copies: DataFrame, several: DataFrame) -> DataFrame:
    """The latest version of each tweet, in its whole, top-level and fullest copy.

    Formats tell different things of a thread, so what that copy lacks comes from the others.
    `several` are the `repeated` copies.
    """
    over_copies = several.groupBy("tweet_id").agg(
        F.min("created_at").alias("first_posted"),
        F.max("sentiment").alias("any_score"),
        F.min("embedded").alias("always_embedded"),
        *(F.min(name).alias(f"any_{name}") for name in _THREAD),
    )
    rivals = _with_least(several.drop(*_COUNTS, "counts_at"), ["tweet_id"], F.expr(_FLAWS))
    best = first_rows(rivals, "tweet_id", *map(F.expr, _BEST_COPY_FIRST))
    joined = best.join(over_copies, "tweet_id").join(_last_counts(several), "tweet_id", "left")
    merged = joined.withColumns(
        {name: F.coalesce(name, f"any_{name}") for name in _THREAD}
        | {
            "created_at": F.expr("if(version > 0, first_posted, created_at)"),
            "sentiment": F.expr("coalesce(if(version > 0, sentiment, NULL), any_score)"),
            "embedded": F.col("always_embedded"),
        }
    )
    single = copies.join(several.select("tweet_id").distinct(), "tweet_id", "anti")
    return single.select(_COLUMNS).union(merged.select(_COLUMNS))


def _last_counts(copies: DataFrame) -> DataFrame:
    """The counts that were seen last. Where a dump does not tell when, the higher are the later."""
    counted = copies.select("tweet_id", *_COUNTS, "counts_at").dropna(how="all", subset=_COUNTS)
    total = F.expr("coalesce(double(retweets), 0) + coalesce(double(likes), 0)").desc()
    counted = counted.withColumn("is_timed", F.col("counts_at").isNotNull())
    age = F.expr("coalesce(-unix_micros(counts_at), 0)")
    rivals = _with_least(counted, ["tweet_id", "is_timed"], age).drop("is_timed")
    return first_rows(rivals, "tweet_id", total, *map(F.desc_nulls_last, ("counts_at", *_COUNTS)))


def _with_least(rows: DataFrame, keys: list[str], value: Column) -> DataFrame:
    """The rows that have the least value for their keys. It takes far less time than sorting."""
    rows = rows.withColumn("value", value)
    least = rows.groupBy(*keys).agg(F.min("value").alias("value"))
    return rows.join(least, [*keys, "value"], "semi").drop("value")


def with_parents(tweets: DataFrame, known: DataFrame) -> DataFrame:
    """Name the author whom a tweet replies to or quotes, if that tweet is among the `known`."""
    authors = known.select("tweet_id", "user_id")
    for verb in ("replied", "quoted"):
        parent, author = f"{verb}_tweet_id", f"{verb}_user_id"
        cited = authors.join(known.select(parent).dropna().toDF("tweet_id"), "tweet_id", "semi")
        joined = tweets.join(cited.toDF(parent, "its_user_id"), parent, "left")
        tweets = joined.withColumn(author, _author(author)).select(tweets.columns)
    return tweets


def _author(named: str) -> Column:
    """The other tweet's own author, unless that is a mere handle and this tweet names one."""
    author = F.col("its_user_id")
    return F.coalesce(F.when(~author.startswith("@"), author), named, author)


def with_originals(tweets: DataFrame, own_scores: bool) -> DataFrame:
    """Give retweets their original's words, score and author, wherever the original was seen."""
    is_root = F.col("tweet_id") == F.coalesce("retweeted_tweet_id", "tweet_id")
    originals = tweets.where(is_root & F.col("text").isNotNull()).select(
        F.col("tweet_id").alias("retweeted_tweet_id"),
        *(F.col(name).alias(f"its_{name}") for name in ("user_id", "sentiment", *_WORDS)),
    )
    taken = {name: F.coalesce(f"its_{name}", name) for name in (*_WORDS, "sentiment")}
    if not own_scores:  # The scorer saw other words than the retweet will have.
        taken["sentiment"] = F.expr("if(its_text IS NULL, sentiment, its_sentiment)")
    taken["retweeted_user_id"] = _author("retweeted_user_id")
    retweets = tweets.where(~is_root).join(originals, "retweeted_tweet_id", "left")
    whole = tweets.where(is_root).unionByName(retweets.withColumns(taken).select(_COLUMNS))
    # `to_date` would go by the session's time zone.
    days = F.floor(F.unix_micros("created_at") / 86_400_000_000).cast("int")
    return whole.select(*_COLUMNS, F.date_from_unix_date(days).alias("day"))


def last_profiles(profiles: DataFrame) -> DataFrame:
    """One row for each account. Its earlier result may stand in for the profiles that gave it."""
    order = (F.expr(key).desc_nulls_last() for key in _LAST_PROFILE_LAST)
    return first_rows(profiles.select(USERS.schema.names), "user_id", *order)
