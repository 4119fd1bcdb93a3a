"""`spark.read.json` with a schema, VADER in a pandas UDF, and Delta."""

from collections.abc import Iterator
from functools import cache

import pandas as pd
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from benchmarks.stock.session import save

_USER = (
    "id_str string, screen_name string, location string, followers_count long, friends_count long, "
    "listed_count long, statuses_count long, verified boolean, created_at string"
)
_ENTITIES = (
    "struct<hashtags array<struct<text string>>, user_mentions array<struct<screen_name string>>>"
)
_STATUS = (
    "id_str string, created_at string, text string, lang string, source string, "
    f"in_reply_to_status_id_str string, entities {_ENTITIES}, user struct<{_USER}>, "
    f"extended_tweet struct<full_text string, entities {_ENTITIES}>"
)
SCHEMA = f"{_STATUS}, retweeted_status struct<{_STATUS}>, quoted_status struct<{_STATUS}>"


def sightings_of(records: DataFrame) -> DataFrame:
    """In one pass, each record's tweet and those inside it, with their authors' profiles."""

    def tweet(at: str) -> str:
        def words(extended: str, plain: str) -> str:
            sources = [at] if at else ["retweeted_status.", at]
            places = (f"{s}extended_tweet.{extended}, {s}{plain}" for s in sources)
            return f"coalesce({', '.join(places)})"

        def retweeted(field: str) -> str:
            return "string(NULL)" if at else f"retweeted_status.{field}"

        entities = words("entities", "entities")
        columns = (
            f"{at}id_str AS tweet_id",
            f"{_time(f'{at}created_at')} AS created_at",
            f"{words('full_text', 'text')} AS text",
            f"{at}lang AS lang",
            f"regexp_extract({at}source, '>(.*)<') AS source",
            f"array_distinct(transform({entities}.hashtags.text, tag -> lower(tag))) AS hashtags",
            f"{entities}.user_mentions.screen_name AS mentions",
            f"{retweeted('id_str')} AS retweeted_tweet_id",
            f"{retweeted('user.id_str')} AS retweeted_user_id",
            f"{bool(at)} AS embedded",
            f"{at}user AS user",
            f"{_time('created_at')} AS profile_at",
        )
        return f"struct({', '.join(columns)})"

    tweets = ", ".join(map(tweet, ("", "retweeted_status.", "quoted_status.")))
    return records.selectExpr(f"inline(array({tweets}))").where("tweet_id IS NOT NULL")


def ingest(spark: SparkSession, dumps: str, lake: str) -> None:
    @F.pandas_udf("double")
    def vader(batches: Iterator[pd.Series]) -> Iterator[pd.Series]:
        from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

        analyzer = SentimentIntensityAnalyzer()
        score = cache(lambda text: analyzer.polarity_scores(text)["compound"])  # Retweets repeat.
        for texts in batches:
            yield texts.map(score, na_action="ignore")

    records = spark.read.json(dumps, SCHEMA, pathGlobFilter="*.gz")
    sightings = save(sightings_of(records), lake, "sightings")
    profiles = sightings.select("user.*", "profile_at").withColumnRenamed("id_str", "user_id")
    profiles = save(
        profiles.withColumn("created_at", F.expr(_time("created_at"))), lake, "profiles"
    )
    save(first(profiles, "user_id", "profile_at DESC"), lake, "users")
    copies = sightings.withColumn("user_id", F.col("user.id_str")).drop("user", "profile_at")
    english = F.when(F.col("lang") == "en", F.col("text"))
    tweets = first(copies, "tweet_id", "embedded").withColumn("sentiment", vader(english))
    save(tweets, lake, "tweets")


def first(frame: DataFrame, key: str, order: str) -> DataFrame:
    place = f"row_number() OVER (PARTITION BY {key} ORDER BY {order}) AS place"
    return frame.selectExpr("*", place).where("place = 1").drop("place")


def _time(column: str) -> str:
    return f"to_timestamp(substring({column}, 5, 26), 'MMM dd HH:mm:ss Z yyyy')"
