"""The commonest bigrams and trigrams of all authors, and of each party, group or region."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from spillover_graphlib.schemas.build import PHRASES
from spillover_graphlib.settings.build import BuildSettings
from spillover_jobs.build.text.words import is_telling, split_words
from spillover_jobs.build.timeline import is_pasted

_LISTED = 20
_DRAWS = 2**40
_KEYS = ["attribute", "group"]


def phrases(
    originals: DataFrame, groups: DataFrame, attribute: str, settings: BuildSettings, seed: int
) -> DataFrame:
    """The rows of `phrases`, from original tweets of all times. `groups`: `user_id`, `group`."""
    draw = F.pmod(F.xxhash64(F.lit(seed), "tweet_id"), F.lit(_DRAWS)) / _DRAWS
    own = originals.where(~is_pasted()).select("author_id", "text", draw.alias("draw"))
    grouped = own.join(groups.dropna().toDF("author_id", "group"), "author_id", "inner")
    texts = own.withColumns(dict.fromkeys(_KEYS, F.lit("all"))).unionByName(
        grouped.withColumn("attribute", F.lit(attribute))
    )
    sized = texts.groupBy(_KEYS).count().join(texts, _KEYS, "inner")
    sample = sized.where(F.col("draw") * F.col("count") < settings.phrase_tweets)

    def count(group: pa.Table) -> pa.Table:
        shared = {key: group[key][0].as_py() for key in _KEYS} | {"tweets_read": len(group)}
        rows = count_phrases(group["text"], settings.stop_words)
        return pa.Table.from_pylist([shared | row for row in rows], PHRASES.schema)

    by_group = sample.select(*_KEYS, "text").groupBy(_KEYS)
    return by_group.applyInArrow(count, from_arrow_schema(PHRASES.schema))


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
