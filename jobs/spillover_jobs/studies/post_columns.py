"""All that an expression may say of a post: its own columns, what followed it, and its author's."""

from collections.abc import Callable, Collection
from functools import cached_property, partial

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.schemas.build import EVENTS, NODES, TWEET_TOPICS, USER_COVARIATES
from spillover_graphlib.schemas.ingest import ACCOUNTS, TWEETS
from spillover_graphlib.tabular.kinds import Kind
from spillover_jobs.spark.engine import Engine

DAY = 86_400 * 10**6
"""In microseconds."""
FOLLOW_UP_DAYS = {"first_day_replies": 1, "first_day_retweets": 1, "next_week_posts": 8}
_ANSWERS = {"first_day_replies": "replied_tweet_id", "first_day_retweets": "retweeted_tweet_id"}
_TYPES = {Kind.QUANTITY: "double", Kind.FLAG: "boolean", Kind.DATE: "timestamp_ltz"}

_Join = Callable[[DataFrame, str], DataFrame]


class PostColumns:
    """Only the columns that are asked for are joined. `tables` are a build's and its ingest's."""

    def __init__(self, engine: Engine, tables: Snapshot) -> None:
        self._read, self._tables = partial(engine.read, snapshot=tables), tables
        self.tweets = self._read(TWEETS)
        self.labels = self._label_types()
        listed = tables.read(ACCOUNTS, ["attribute", "kind"]).group_by(["attribute", "kind"])
        self._attributes = dict(zip(*listed.aggregate([]).to_pydict().values(), strict=True))
        # Where names clash, the later entry wins: a post's column over its author's.
        self._joins: dict[str, _Join] = (
            dict.fromkeys(USER_COVARIATES.schema.names, self._covariate)
            | dict.fromkeys(self._attributes, self._attribute)
            | dict.fromkeys(_ANSWERS, self._answers)
            | dict.fromkeys(("post_number", "next_week_posts"), self._among_own)
            | {"topic": self._topic}
            | dict.fromkeys(self.labels, self._label)
            | dict.fromkeys(TWEETS.schema.names, lambda rows, _: rows)
        )
        del self._joins["node"]

    @property
    def names(self) -> list[str]:
        return list(self._joins)

    def covariates_among(self, names: Collection[str]) -> list[str]:
        """Those that describe the author, by the names that the models know them under."""
        prefixes = {self._covariate: "", self._attribute: "account_"}
        return [prefixes[join] + n for n in names if (join := self._joins[n]) in prefixes]

    def added(self, posts: DataFrame, names: Collection[str]) -> DataFrame:
        """Rows of `tweets` with the further columns among `names`."""
        for name in sorted(names):
            posts = self._joins[name](posts, name)
        return posts

    def _covariate(self, posts: DataFrame, name: str) -> DataFrame:
        return posts.join(self._read(USER_COVARIATES).select("user_id", name), "user_id", "left")

    def _attribute(self, posts: DataFrame, name: str) -> DataFrame:
        given = self._read(ACCOUNTS).where(F.col("attribute") == name)
        value = F.col("value").try_cast(_TYPES.get(self._attributes[name], "string"))
        return posts.join(given.select("user_id", value.alias(name)), "user_id", "left")

    def _topic(self, posts: DataFrame, _: str) -> DataFrame:
        return posts.join(self._read(TWEET_TOPICS).select("tweet_id", "topic"), "tweet_id", "left")

    def _label_types(self) -> dict[str, str]:
        """Labels are kept as nodes called `column=value`, so their values must show their types."""
        keys = self._tables.read(NODES, ["key"], pc.field("type") == "label")["key"].to_pylist()
        values: dict[str, list[str]] = {}
        for name, _, value in (key.partition("=") for key in keys):
            values.setdefault(name, []).append(value)
        return {name: _type_of(texts) for name, texts in values.items()}

    def _label(self, posts: DataFrame, name: str) -> DataFrame:
        nodes, key = self._read(NODES), F.col("key")
        labels = nodes.where((F.col("type") == "label") & key.startswith(f"{name}="))
        value = F.substring(key, len(name) + 2, 1 << 20).cast(self.labels[name])
        tweets = nodes.where("type = 'tweet'").selectExpr("node AS src", "key AS tweet_id")
        given = (
            self._read(EVENTS)
            .where("relation = 'labelled'")
            .join(labels.select(F.col("node").alias("dst"), value.alias("value")), "dst")
            .join(tweets, "src")
        )
        one_each = given.groupBy("tweet_id").agg(F.max("value").alias(name))
        return posts.join(one_each, "tweet_id", "left")

    def _answers(self, posts: DataFrame, name: str) -> DataFrame:
        """How many replies, or retweets, others gave the post in its first day."""
        answers = self._top_level.where((F.col("kind") == "retweet") == ("retweets" in name))
        answers = answers.select(_ANSWERS[name], "user_id", _micros()).toDF(
            "tweet_id", "by", "when"
        )
        pairs = self.tweets.join(answers, "tweet_id").where("`by` != user_id")
        counts = pairs.where(F.col("when") <= _micros() + DAY).groupBy("tweet_id").count()
        known = F.when(self._has_seen(name), F.coalesce("count", F.lit(0)))
        return posts.join(counts, "tweet_id", "left").withColumn(name, known).drop("count")

    def _among_own(self, posts: DataFrame, name: str) -> DataFrame:
        own = self._top_level.where("kind != 'retweet'").withColumn("micros", _micros())
        by_author = Window.partitionBy("user_id")
        if name == "post_number":
            value = F.row_number().over(by_author.orderBy("micros", "tweet_id"))
        else:
            week = by_author.orderBy("micros").rangeBetween(DAY + 1, FOLLOW_UP_DAYS[name] * DAY)
            value = F.when(self._has_seen(name), F.count("micros").over(week))
        return posts.join(own.select("tweet_id", value.alias(name)), "tweet_id", "left")

    def _has_seen(self, name: str) -> Column:
        return _micros() + FOLLOW_UP_DAYS[name] * DAY <= self._last_micros

    @property
    def _top_level(self) -> DataFrame:
        return self.tweets.where(~F.col("embedded").eqNullSafe(True))

    @cached_property
    def _last_micros(self) -> int:
        return self._top_level.agg(F.max(_micros())).collect()[0][0]


def _micros() -> Column:
    return F.unix_micros("created_at")


def _type_of(texts: list[str]) -> str:
    if set(texts) <= {"True", "False"}:
        return "boolean"
    try:
        pa.array(texts).cast(pa.float64())
    except pa.ArrowInvalid:
        return "string"
    return "double"
