"""The commonest bigrams and trigrams of all authors, and of each party, group or region."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.settings.build import BuildSettings
from spillover_jobs.build.hashes import xxhash64
from spillover_jobs.build.text.words import is_telling, split_words
from spillover_jobs.build.writer import Keep
from spillover_jobs.scans import Scan

_LISTED = 20
_DRAWS = 2**40
_KEYS = "attribute", "group"


def phrases(
    originals: Scan, groups: Scan, attribute: str, settings: BuildSettings, seed: int, keep: Keep
) -> list[dict[str, Any]]:
    """The rows of `phrases`, from original tweets of all times. `groups`: `user_id`, `group`."""

    def join(tweets: pl.DataFrame, groups: pl.DataFrame) -> pl.DataFrame:
        draws = tweets.select("text", "author_id", draw=xxhash64(tweets["tweet_id"], seed=seed))
        grouped = draws.join(groups, left_on="author_id", right_on="user_id")
        return pl.concat(
            rows.select("text", pl.col("draw") % _DRAWS, attribute=pl.lit(name), group=group)
            for rows, name, group in ((draws, "all", pl.lit("all")), (grouped, attribute, "group"))
        )

    own = originals.select("tweet_id", "author_id", "text", "pasted").then(
        lambda rows: rows.filter(~pl.col("pasted"))
    )
    texts = keep.grouped(
        join, (own, "author_id"), (groups.then(pl.DataFrame.drop_nulls), "user_id")
    )
    counted = texts.select(*_KEYS).then(lambda rows: rows.group_by(_KEYS).len())
    sizes = counted.collect(keep.tasks).cast({"len": pl.Int64}).group_by(_KEYS).sum()
    is_drawn = pl.col("draw") / _DRAWS * pl.col("len") < settings.phrase_tweets
    sample = texts.then(lambda rows: rows.join(sizes, _KEYS).filter(is_drawn))

    def count(rows: pl.DataFrame) -> list[dict[str, Any]]:
        return [
            dict(zip(_KEYS, key, strict=True)) | {"tweets_read": len(group)} | row
            for key, group in rows.group_by(_KEYS)
            for row in count_phrases(group["text"].to_arrow(), settings.stop_words)
        ]

    return list(chain(*keep.tasks.group(count, [sample.feed(keep.tasks, "group")])))


def count_phrases(texts: pa.Array, stop_words: Sequence[str]) -> list[dict[str, Any]]:
    """Phrases in two texts or more that start and end with a telling word, the commonest first."""
    text, word, vocabulary = split_words(texts)
    telling = is_telling(vocabulary, stop_words)[word]
    is_gap = word == vocabulary.index("_").as_py()
    rows = []
    for length in (2, 3):
        start = np.arange(max(len(word) - length + 1, 0))
        last = start + length - 1
        whole = (text[start] == text[last]) & telling[start] & telling[last] & ~is_gap[start + 1]
        parts = {str(offset): word[start[whole] + offset] for offset in range(length)}
        counted = (
            pa.table(parts | {"text": text[start[whole]]})
            .group_by(list(parts), use_threads=False)
            .aggregate([("text", "count_distinct")])
            .filter(pc.field("text_count_distinct") > 1)
        )
        spelled = (vocabulary.take(counted[part]).cast(pa.string()) for part in parts)
        found = pa.table(
            [pc.binary_join_element_wise(*spelled, " "), counted["text_count_distinct"]],
            names=["phrase", "tweets"],
        )
        best = found.sort_by([("tweets", "descending"), ("phrase", "ascending")])[:_LISTED]
        rows += [
            {"words": length, "rank": rank} | row for rank, row in enumerate(best.to_pylist(), 1)
        ]
    return rows
