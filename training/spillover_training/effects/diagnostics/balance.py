"""Covariate balance as MatchIt reports it for the effect on the treated.

Ho, Imai, King and Stuart, "MatchIt: Nonparametric Preprocessing for Parametric Causal Inference".
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd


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
    for name, column in covariates:
        codes, values = pd.factorize(column, sort=True)
        if len(values) < 2:
            continue
        cells, is_binary, deviation = codes + len(values) * arm, len(values) == 2, None
        for stage, share in shares.items():
            masses = np.bincount(cells, share, 2 * len(values)).reshape(2, -1)
            means = masses @ values
            variances = (masses * (values - means[:, None]) ** 2).sum(axis=1)
            if not is_binary:
                variances /= np.maximum(corrections[stage], 1e-12)
            if deviation is None:
                deviation = (
                    np.sqrt(variances[1]) if np.count_nonzero(masses[1]) > 1 else column.std()
                )
            gaps = np.abs(np.cumsum(masses[1] - masses[0]))
            has_ratio = not is_binary and np.count_nonzero(masses[0]) > 1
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


def effective_size(weights: np.ndarray) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / np.square(weights).sum()) if weights.any() else 0.0
