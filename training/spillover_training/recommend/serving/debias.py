"""Popularity deconfounding, after Zhang et al., "Causal Intervention for Leveraging Popularity
Bias in Recommendation".

A use is modelled as taste times the item's popularity m in that period, to the power γ. PD ranks by
taste alone, and PDA by taste times the forecast of m, to the same power.
"""

from typing import Literal

import numpy as np

from spillover_training.recommend.data.history import History
from spillover_training.recommend.serving.scoring import Scorer

Mode = Literal["none", "pd", "pda"]


def log_popularity(history: History) -> np.ndarray:
    """γ log m, float32 [periods, catalogue]. One use is added, so that no item is ruled out."""
    counts = history.period_counts + 1
    shares = counts / counts.mean(axis=1, keepdims=True)
    return (history.settings.debias_strength * np.log(shares)).astype(np.float32)


def log_forecast(history: History) -> np.ndarray:
    """γ log m for the coming period, which is taken to be like the last."""
    return log_popularity(history)[-1]


def rescaled(scorer: Scorer, history: History, mode: Mode, *, logits: bool) -> Scorer:
    """PD or PDA for a model that was fitted without periods: divide by the mean of m^γ."""
    if mode == "none":
        return scorer
    change = -np.log(np.exp(log_popularity(history)).mean(axis=0))
    if mode == "pda":
        change += log_forecast(history)
    return scorer.shifted(change) if logits else scorer.scaled(np.exp(change))
