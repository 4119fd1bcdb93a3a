"""Topics, fitted on what was known before the cutoff and applied to every tweet."""

from datetime import datetime
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from spillover_graphlib.settings.build import BuildSettings
from spillover_jobs.build.hashes import xxhash64
from spillover_jobs.build.text.lda import TopicModel, fit_candidates, most_coherent
from spillover_jobs.build.timeline import before
from spillover_jobs.scans import Scan
from spillover_jobs.tasks import Tasks

Rows = list[dict[str, Any]]

_REPRESENTATIVES = 5
_TEXTS_AT_ONCE = 50_000
_MIXTURES = pl.Schema({"topic": pl.Int32(), "weight": pl.Float64(), "mixture": pl.List(pl.Float64)})


def fit_topics(
    originals: Scan, cutoff: datetime, settings: BuildSettings, seed: int, tasks: Tasks
) -> tuple[TopicModel | None, Rows]:
    """The most coherent model, if there is text enough for one, and the rows of `topic_scores`."""
    if not settings.topics:
        return None, []

    def sample(rows: pl.DataFrame) -> pl.DataFrame:
        # Each text counts once, or accounts that paste one message would get a topic of their own.
        texts = rows.select("text").drop_nulls().unique()
        return texts.sort(xxhash64(texts["text"], seed=seed), "text").head(settings.topic_tweets)

    past = originals.select("text", "at").then(partial(before, cutoff))
    texts = sample(past.then(sample).collect(tasks))["text"].rechunk().to_arrow()
    models = fit_candidates(texts, settings.topics, settings.stop_words, seed)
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


def tweet_topics(originals: Scan, model: TopicModel | None) -> Scan:
    """The originals that hold a known word, each with its `topic`, its `weight` and `mixture`."""

    def apply(rows: pl.DataFrame) -> pl.DataFrame:
        parts = [rows.clear().drop("text").hstack(_MIXTURES.to_frame())]
        for chunk in rows.iter_slices(_TEXTS_AT_ONCE) if model else ():
            assert model is not None
            places, mixtures = model.mixtures(chunk["text"].rechunk().to_arrow())
            shares = mixtures.round(4)
            found = [mixtures.argmax(axis=1), shares.max(axis=1), shares]
            columns = pl.DataFrame(dict(zip(_MIXTURES, found, strict=True))).cast(_MIXTURES)
            parts.append(chunk.drop("text")[places].hstack(columns))
        return pl.concat(parts)

    return originals.select("tweet_id", "tweet", "at", "text").then(apply)


def describe_topics(
    model: TopicModel | None, tweet_topics: Scan, tasks: Tasks
) -> tuple[Rows, Rows]:
    """The rows of `topics` and of `representative_tweets`."""
    if model is None:
        return [], []

    def levels(rows: pl.DataFrame) -> pl.DataFrame:
        """Weights have four decimals, so are few. Copies of a text share one, and show once."""
        return rows.group_by("topic", "weight").agg(pl.min("tweet_id"), pl.sum("tweets"))

    counted = tweet_topics.select("topic", "weight", "tweet_id").then(
        lambda rows: levels(rows.with_columns(tweets=1))
    )
    ranked = levels(counted.collect(tasks)).to_pandas().sort_values("weight", ascending=False)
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
