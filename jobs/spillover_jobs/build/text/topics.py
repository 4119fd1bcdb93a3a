"""Topics, fitted on what was known before the cutoff and applied to every tweet."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spillover_graphlib.schemas.build import TWEET_TOPICS
from spillover_graphlib.schemas.table import INT, TIME
from spillover_graphlib.settings.build import BuildSettings
from spillover_jobs.build.text.lda import TopicModel, fit_candidates, most_coherent
from spillover_jobs.build.timeline import before
from spillover_jobs.spark.engine import Engine

Rows = list[dict[str, Any]]

_REPRESENTATIVES = 5
_MIXTURES = pa.schema([*TWEET_TOPICS.columns, ("tweet", INT), ("at", TIME)])


def fit_topics(
    originals: DataFrame, cutoff: datetime, settings: BuildSettings, seed: int
) -> tuple[TopicModel | None, Rows]:
    """The most coherent model, if there is text enough for one, and the rows of `topic_scores`."""
    if not settings.topics:
        return None, []
    # Each text counts once, or accounts that paste one message would get a topic of their own.
    texts = originals.where(before(cutoff)).select("text").dropna().distinct()
    sample = texts.orderBy(F.xxhash64(F.lit(seed), "text"), "text").limit(settings.topic_tweets)
    models = fit_candidates(sample.toArrow()["text"], settings.topics, settings.stop_words, seed)
    best = most_coherent(models)
    scores = [
        {
            "topics": model.topics,
            "coherence": model.coherence.mean(),
            "perplexity": model.perplexity,
            "repeats": model.repeats,
            "chosen": model is best,
        }
        for model in models
    ]
    return best, scores


def tweet_topics(originals: DataFrame, model: TopicModel | None, engine: Engine) -> DataFrame:
    """The originals that hold a known word, each with its `topic`, its `weight` and `mixture`."""
    if model is None:
        return engine.frame(_MIXTURES.empty_table())

    def apply(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
        places, mixtures = model.mixtures(batch["text"])
        shares = mixtures.round(4)
        bounds = np.arange(len(places) + 1, dtype=np.int32) * model.topics
        columns = {name: batch[name].take(places) for name in ("tweet_id", "tweet", "at")} | {
            "topic": mixtures.argmax(axis=1),
            "weight": shares.max(axis=1),
            "mixture": pa.ListArray.from_arrays(bounds, shares.ravel()),
        }
        yield pa.RecordBatch.from_pydict(columns, _MIXTURES)

    return engine.map_batches(originals.select("tweet_id", "tweet", "at", "text"), apply, _MIXTURES)


def describe_topics(model: TopicModel | None, tweet_topics: DataFrame) -> tuple[Rows, Rows]:
    """The rows of `topics` and of `representative_tweets`."""
    if model is None:
        return [], []
    # Weights have four decimals, so this is small. Copies of a text share a weight, and show once.
    levels = tweet_topics.groupBy("topic", "weight").agg(
        F.min("tweet_id").alias("tweet_id"), F.count("*").alias("tweets")
    )
    ranked = levels.toArrow().to_pandas().sort_values("weight", ascending=False)
    ranked["rank"] = ranked.groupby("topic").cumcount() + 1
    tweets = np.bincount(ranked["topic"], ranked["tweets"], model.topics).astype(int)
    topics = [
        {
            "topic": topic,
            "keywords": model.vocabulary.take(keywords).to_pylist(),
            "weights": model.word_given_topic[keywords, topic],
            "coherence": model.coherence[topic],
            "tweets": tweets[topic],
            "share": tweets[topic] / tweets.sum(),
        }
        for topic, keywords in enumerate(model.keywords)
    ]
    best = ranked[ranked["rank"] <= _REPRESENTATIVES].drop(columns="tweets")
    return topics, best.to_dict("records")
