"""The commonest bigrams and trigrams of all authors, and of each party, group or region."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spillover_graphlib.schemas.build import PHRASES
from spillover_graphlib.settings.build import BuildSettings
from spillover_jobs.build.timeline import is_pasted
from spillover_jobs.build.words import is_telling, split_words
from spillover_jobs.tables import spark_schema

_LISTED = 20
_DRAWS = 2**40


def phrases(
    originals: DataFrame, groups: DataFrame, attribute: str, settings: BuildSettings, seed: int
) -> pa.Table:
    """The rows of `phrases`, from original tweets of all times. `groups`: `user_id`, `group`."""
    own = originals.where(~is_pasted())
    everyone = own.selectExpr("'all' AS attribute", "'all' AS group", "tweet_id", "text")
    grouped = own.join(groups.dropna().toDF("author_id", "group"), "author_id", "inner")
    texts = everyone.union(grouped.select(F.lit(attribute), "group", "tweet_id", "text"))
    keys = ["attribute", "group"]
    draw = F.pmod(F.xxhash64(F.lit(seed), "tweet_id"), F.lit(_DRAWS)) / _DRAWS
    sized = texts.join(F.broadcast(texts.groupBy(*keys).count()), keys, "inner")
    sample = sized.where(draw * F.col("count") < settings.phrase_tweets).select(*keys, "text")

    def count(group: pa.Table) -> pa.Table:
        shared = {key: group[key][0].as_py() for key in keys} | {"tweets_read": len(group)}
        rows = count_phrases(group["text"], settings.stop_words)
        return pa.Table.from_pylist([shared | row for row in rows], PHRASES.schema)

    return sample.groupBy(*keys).applyInArrow(count, spark_schema(PHRASES.schema)).toArrow()


def count_phrases(texts: pa.ChunkedArray, stop_words: Sequence[str]) -> list[dict[str, Any]]:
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
