"""Covariate balance as MatchIt reports it for the effect on the treated.

Ho, Imai, King and Stuart, "MatchIt: Nonparametric Preprocessing for Parametric Causal Inference".
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd

from spillover_graphlib.cores import in_threads

_GLANCE = 1000


def balance(
    covariates: Iterable[tuple[str, np.ndarray]],
    treated: np.ndarray,
    stages: Mapping[str, np.ndarray],
) -> Iterator[dict[str, Any]]:
    """A row for each covariate and each stage's weights [n], and for the stage `before`."""
    arm = treated.astype(np.intp)
    shares = {
        stage: weights / np.bincount(arm, weights)[arm]
        for stage, weights in {"before": np.ones(len(arm)), **stages}.items()
    }
    corrections = {stage: 1 - np.bincount(arm, share**2) for stage, share in shares.items()}

    def rows(name: str, column: np.ndarray) -> Iterator[dict[str, Any]]:
        # Hashing is the faster way to number few values, and sorting for many.
        if len(np.unique(column[:_GLANCE])) < _GLANCE / 2:
            codes, values = pd.factorize(column, sort=True)
        else:
            values, codes = np.unique(column, return_inverse=True)
        if len(values) < 2:
            return
        cells, is_binary, deviation = codes + len(values) * arm, len(values) == 2, None
        centre = column.mean()
        squares = np.square(values - centre)
        for stage, share in shares.items():
            masses = np.bincount(cells, share, 2 * len(values)).reshape(2, -1)
            means = masses @ values
            variances = np.maximum(masses @ squares - np.square(means - centre), 0)
            if not is_binary:
                variances /= np.maximum(corrections[stage], 1e-12)
            if deviation is None:
                deviation = (
                    np.sqrt(variances[1]) if np.count_nonzero(masses[1] > 0) > 1 else column.std()
                )
            gaps = np.abs(np.cumsum(masses[1] - masses[0]))
            has_ratio = not is_binary and np.count_nonzero(masses[0] > 0) > 1
            yield {
                "covariate": name,
                "stage": stage,
                "mean_treated": means[1],
                "mean_control": means[0],
                "smd": (means[1] - means[0]) / deviation,
                "variance_ratio": variances[1] / variances[0] if has_ratio else None,
                "ecdf_mean": gaps[0] if is_binary else gaps.mean(),
                "ecdf_max": gaps.max(),
            }

    # A few columns at a time, since they are made as they are needed.
    columns = iter(covariates)
    while batch := list(islice(columns, 8)):
        yield from chain(*in_threads(lambda named: list(rows(*named)), batch))


def effective_size(weights: np.ndarray) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / np.square(weights).sum()) if weights.any() else 0.0
