"""The units of a user's own question, from the tables of a build."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import Any

import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spillover_graphlib.errors import InputError
from spillover_graphlib.lake.commit import Commit
from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.lake.step import Step
from spillover_graphlib.schemas.build import (
    EVENTS,
    NODES,
    STUDY_UNITS,
    TWEET_TOPICS,
    USER_COVARIATES,
)
from spillover_graphlib.schemas.ingest import TWEETS
from spillover_graphlib.settings.build import BuildSettings, Question
from spillover_jobs.build import timeline
from spillover_jobs.build.graph import interactions
from spillover_jobs.build.graph.network import past_edges
from spillover_jobs.readers.tweets import fold
from spillover_jobs.spark.engine import Engine, conform, start_engine
from spillover_jobs.spark.transforms import instant, stack
from spillover_jobs.studies.exposures import exposures
from spillover_jobs.studies.expressions import Expression, evaluating
from spillover_jobs.studies.post_columns import DAY, FOLLOW_UP_DAYS, PostColumns

_SAIL_BYTES, _SAIL_BYTES_FOR_TWEET = 1 << 30, 1000
_READ = NODES, EVENTS, TWEET_TOPICS, USER_COVARIATES
_COUNTS = {"retweets", "likes", "replies", "quotes"}
_CONTENT = {"text", "sentiment", "topic", "hashtags", "mentions", "urls"}
_TRAITS = {
    "post_kind": ("kind", {"kind", "replied_tweet_id", "replied_user_id", "quoted_tweet_id"}),
    "post_sentiment": ("sentiment", {"text", "sentiment"}),
    "post_topic": ("topic", {"text", "topic"}),
    "post_hashtags": ("array_size(hashtags)", {"text", "hashtags"}),
    "post_mentions": ("array_size(mentions)", {"text", "mentions", "kind", "replied_tweet_id"}),
    "post_urls": ("array_size(urls)", {"text", "urls"}),
}
"""A post's own covariates: how each is found, and the columns that it would give away."""


def ask(step: Step, question: Question, built: Snapshot, build: Commit) -> tuple[pa.Table, dict]:
    """The rows and facts of a question that the build did not prepare."""
    memory = _SAIL_BYTES + _SAIL_BYTES_FOR_TWEET * built.dataset(TWEETS).count_rows()
    cutoff = datetime.fromisoformat(build.facts["cutoff"])
    settings = _counting(build.chosen("build").build, build.facts.get("interactions", ()))
    with start_engine(step, memory) as engine:
        rows, facts = study_units(engine, built, question, cutoff, settings)
        return rows.toArrow(), facts


def write_studies(
    engine: Engine, ingested: Snapshot, cutoff: datetime, kinds: Sequence[str]
) -> None:
    """Prepare the studies of `build.studies`, from the tables that the build has just written."""
    step, settings = engine.step, _counting(engine.step.settings.build, kinds)
    written = {table.name: step.lake.existing(table).version() for table in _READ}
    built, units = Snapshot(step.lake, {**ingested.versions, **written}), {}
    facts = step.facts["studies"] = {}
    for name, question in settings.studies.items():
        try:
            units[name], facts[name] = study_units(engine, built, question, cutoff, settings)
        except InputError as error:
            raise InputError(f"The study {name} in build.studies: {error}") from None
    if units:
        engine.replace(STUDY_UNITS, stack(units, "study"))
    else:
        step.replace(STUDY_UNITS, [])


def _counting(settings: BuildSettings, kinds: Sequence[str]) -> BuildSettings:
    """The settings with the interactions that the build chose, where they left that open."""
    return settings.model_copy(update={"interactions": tuple(kinds)})


def study_units(
    engine: Engine, built: Snapshot, question: Question, cutoff: datetime, settings: BuildSettings
) -> tuple[DataFrame, dict[str, Any]]:
    """Rows of `study_units`, and what an estimator must know of how they were made."""
    if question.treatment and question.exposure:
        raise InputError(
            "Give --treatment, which describes a post, or --exposure, which describes what its "
            "author retweeted before it, but not both."
        )
    columns = PostColumns(engine, built)
    texts = {"outcome": "sentiment"} | question.model_dump(exclude_none=True)
    asked = {key: Expression.parse(key, text, columns.names) for key, text in texts.items()}
    reads = {
        key: asked[key].reads if key in asked else frozenset() for key in Question.model_fields
    }
    if named := [name for name in reads["by"] if name.endswith("_id") or name == "component"]:
        raise InputError(f"--by needs a few large groups, and {named[0]} tells posts apart.")
    defining = reads["treatment"] | reads["outcome"]
    traits = _traits(reads, columns.labels) if question.treatment else {}

    with evaluating():
        posts = _own_posts(columns, asked, traits).join(_nodes(engine, built, "user"), "user_id")
        if follow_up := max(FOLLOW_UP_DAYS.get(name, 0) for name in defining or [""]):
            # What followed these posts reaches past the cutoff, so they are no history.
            edge = F.col("at") >= instant(cutoff - timedelta(days=follow_up))
            posts = posts.where(~(edge & timeline.before(cutoff)))
        posts = engine.keep(posts)
        is_known = F.col("outcome").isNotNull() & F.col("treated").isNotNull()
        if question.treatment:
            units = _by_treatment(posts.where(is_known))
        else:
            args = engine, built, columns, asked.get("exposure"), cutoff, settings
            units = _by_exposure(posts.where(is_known), *args)
        units = engine.keep(conform(units, STUDY_UNITS.schema))
    return units, {
        "question": question.model_dump(),
        "defined_by": columns.covariates_among(defining),
        "uses_counts": bool(defining & _COUNTS),
        "selects_on_outcome": sorted(reads["outcome"] & (reads["where"] | reads["by"])),
        "incomplete_rows": posts.where(~is_known & ~timeline.before(cutoff)).count(),
    }


def _traits(reads: dict[str, frozenset[str]], labels: Collection[str]) -> dict[str, str]:
    """An outcome that is read from the post's words comes no later than any of its traits."""
    if reads["outcome"] & {*_CONTENT, *labels}:
        return {}
    defining = reads["treatment"] | reads["outcome"]
    defining |= {"text"} if defining & set(labels) else set()
    return {name: sql for name, (sql, shown) in _TRAITS.items() if not shown & defining}


def _own_posts(
    columns: PostColumns, asked: dict[str, Expression], traits: dict[str, str]
) -> DataFrame:
    """The own-worded posts that meet the condition, with every expression's value."""
    wanted = {name for key, each in asked.items() if key != "exposure" for name in each.reads}
    own = columns.tweets.where("kind != 'retweet' AND NOT coalesce(embedded, false)")
    rows = columns.added(own.where(~timeline.is_pasted()), wanted | {"topic"} & {*traits.values()})
    if where := asked.get("where"):
        rows = rows.where(where.condition(rows))
    treatment, by = asked.get("treatment"), asked.get("by")
    return rows.select(
        *("tweet_id", "user_id", "hashtags", F.col("created_at").alias("at")),
        asked["outcome"].number(rows).alias("outcome"),
        (treatment.condition(rows) if treatment else F.lit(False)).alias("treated"),
        (by.label(rows) if by else F.lit(None).cast("string")).alias("group"),
        ((F.unix_micros("counts_at") - F.unix_micros("created_at")) / DAY).alias("counts_age"),
        *(F.expr(sql).alias(name) for name, sql in traits.items()),
    )


def _by_treatment(posts: DataFrame) -> DataFrame:
    """An untreated post is timed against its author's next treated one."""
    later = Window.partitionBy("node").orderBy(F.desc("at"), "tweet_id")
    at: Column = F.when(F.col("treated"), F.col("at"))
    following = F.min(at).over(later.rowsBetween(Window.unboundedPreceding, 0))
    just_before = F.timestamp_micros(F.unix_micros(at) - 1)
    return posts.drop("hashtags").withColumns(
        {"unit_id": F.col("tweet_id"), "exposed_at": F.coalesce(just_before, following)}
    )


def _by_exposure(
    posts: DataFrame,
    engine: Engine,
    built: Snapshot,
    columns: PostColumns,
    exposure: Expression | None,
    cutoff: datetime,
    settings: BuildSettings,
) -> DataFrame:
    """The default study's units, but for these posts, and perhaps with other retweets exposing."""
    everything = timeline.posts(columns.tweets)
    numbers = [_nodes(engine, built, kind) for kind in ("user", "tweet")]
    retweets = engine.keep(timeline.activity(everything.where("is_retweet"), *numbers))
    originals, links = timeline.originals(everything, *numbers), None
    if kinds := settings.interactions:
        acts = interactions.find_acts(everything, built, engine).where(F.col("kind").isin(*kinds))
        links = engine.keep(interactions.links(acts, everything, numbers[0], originals))
    edges, definition = past_edges(retweets, links, cutoff), settings.exposure
    hashtags = [fold(hashtag.strip()) for hashtag in settings.hashtags]
    own = posts.selectExpr(
        *("tweet_id", "user_id", "node AS user", "at", "hashtags", "outcome AS sentiment"),
        *("true AS own_words", "false AS is_retweet"),
    )
    if exposure:
        # One hashtag without a name stands for the posts that meet the condition.
        nameless = F.array(F.lit(""))
        meeting = _meeting(exposure, columns)
        retweets = retweets.join(meeting, "original_id", "semi")
        if links is not None:
            links = links.join(meeting, "original_id", "semi").withColumn("hashtags", nameless)
        own, retweets = (rows.withColumn("hashtags", nameless) for rows in (own, retweets))
        definition, hashtags = "own_retweet", []
    units, earlier = exposures(
        own.unionByName(retweets.select(own.columns)),
        originals,
        edges,
        links,
        cutoff=cutoff,
        definition=definition,
        hashtags=hashtags,
        engine=engine,
    )
    both = units.unionByName(earlier.withColumn("treated", F.lit(False)), allowMissingColumns=True)
    if exposure:
        both = both.drop("hashtag").withColumn("unit_id", F.col("tweet_id"))
    return both.join(posts.select("tweet_id", "group", "counts_age"), "tweet_id")


def _meeting(exposure: Expression, columns: PostColumns) -> DataFrame:
    """The `original_id` of each post that meets a condition. A retweet stands in for a lost one."""
    originals = columns.tweets.where("kind != 'retweet'")
    copies = columns.tweets.where("kind = 'retweet'").withColumns(
        {
            "tweet_id": F.coalesce("retweeted_tweet_id", "tweet_id"),
            "user_id": F.col("retweeted_user_id"),
        }
    )
    rows = originals.unionByName(copies.join(originals, "tweet_id", "anti"))
    rows = columns.added(rows, exposure.reads)
    return rows.where(exposure.condition(rows)).selectExpr("tweet_id AS original_id")


def _nodes(engine: Engine, built: Snapshot, kind: str) -> DataFrame:
    nodes = engine.read(NODES, built).where(F.col("type") == kind)
    return nodes.select(F.col("key").alias(f"{kind}_id"), "node")
