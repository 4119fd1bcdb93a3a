"""Findings as rows of the result tables. Lists are streamed, a part at a time."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from spillover_training.recommend.data.corpus import NONE, Corpus, Keys
from spillover_training.recommend.evaluation.experiment import Findings
from spillover_training.recommend.serving.lists import Published


def recommendation_rows(published: Published, keys: Keys) -> Iterator[pa.Table]:
    items = keys.tokens.take(published.catalogue)
    for users, lists, _ in published.parts:
        listed = lists.columns != NONE
        row, rank = np.nonzero(listed)
        yield pa.table(
            {
                "user_id": keys.users.take(row + users.start),
                "rank": rank + 1,
                "item_id": items.take(lists.columns[listed]),
                "score": lists.scores[listed],
            }
        )


def explanation_rows(published: Published, corpus: Corpus, keys: Keys) -> Iterator[pa.Table]:
    for users, _, reasons in published.parts:
        if reasons is None:
            return
        for (name, trails), weights, ends, peaks in zip(
            corpus.trails.items(), *reasons, strict=True
        ):
            row = np.flatnonzero(ends != NONE)
            yield pa.table(
                {
                    "user_id": keys.users.take(row + users.start),
                    "metapath": pa.repeat(name, len(row)),
                    "weight": weights[row].astype(float).round(4),
                    "node_id": (keys.users if trails.ends_at_user else keys.tokens).take(ends[row]),
                    "node_weight": peaks[row].astype(float).round(4),
                }
            )


def metric_rows(findings: Findings, keys: Keys) -> list[dict[str, Any]]:
    return [
        {name: _plain(value) for name, value in figure._asdict().items()}
        | {
            "model": model,
            "split": split,
            "slice": keys.groups[figure.slice] if isinstance(figure.slice, int) else figure.slice,
            "served": model == findings.recommender.name,
        }
        for model, split, figure in findings.measured
    ]


def _plain(value: Any) -> Any:
    return None if isinstance(value, float) and math.isnan(value) else value
