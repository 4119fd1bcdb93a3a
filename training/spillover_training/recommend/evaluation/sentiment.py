"""The four sentiment classes, and how well a head foresees them."""

from collections.abc import Iterator

import numpy as np

from spillover_training.recommend.data.corpus import NONE, Corpus
from spillover_training.recommend.evaluation.metrics import Figure, GroupMeans, interval, means

_EDGES = (-0.5, 0, 0.5)
CLASSES = len(_EDGES) + 1
_NOT_NEGATIVE = 2


def sentiment_classes(corpus: Corpus, entries: np.ndarray) -> np.ndarray:
    """0 to 3 for [-1, -0.5), [-0.5, 0), [0, 0.5) and [0.5, 1]; `NONE` without a sentiment."""
    if corpus.sentiment is None:
        return np.full(len(entries), NONE)
    sentiment = corpus.sentiment[entries]
    return np.where(np.isnan(sentiment), NONE, np.digitize(sentiment, _EDGES))


def sentiment_figures(
    truth: np.ndarray, chances: np.ndarray, groups: np.ndarray, weights: np.ndarray, users: int
) -> Iterator[Figure]:
    """Shapes: truth and groups [N], chances [N, classes], weights [resamples, N].

    Precision, recall, F1 and AUC are means over the classes that occur. The two gaps between groups
    are in how often a class that is not negative is predicted: overall, and where that is true.
    """
    guess, present = chances.argmax(axis=1), np.unique(truth)

    def rate(event: np.ndarray, among: np.ndarray) -> np.ndarray:
        return means(np.where(among, event, np.nan), weights)

    everyone = truth >= 0
    precision = np.nan_to_num([rate(truth == c, guess == c) for c in present])
    recall = np.nan_to_num([rate(guess == c, truth == c) for c in present])
    estimates = {
        "accuracy": rate(guess == truth, everyone),
        "commonest_class": rate(truth == np.bincount(truth).argmax(), everyone),
        "precision": precision.mean(axis=0),
        "recall": recall.mean(axis=0),
        "f1": (2 * precision * recall / (precision + recall).clip(min=1e-12)).mean(axis=0),
    }
    if len(present) > 1:
        estimates["auc"] = np.mean([_auc(truth == c, chances[:, c], weights) for c in present], 0)
    for name, values in estimates.items():
        yield Figure(f"sentiment_{name}", *interval(values), users)
    gaps = {"demographic_parity": everyone, "equal_opportunity": truth >= _NOT_NEGATIVE}
    for name, among in gaps.items():
        rates = GroupMeans(np.where(among, guess >= _NOT_NEGATIVE, np.nan), groups, weights)
        if len(rates.means) > 1:
            yield Figure(f"sentiment_{name}", *rates.gap(), users)


def _auc(is_positive: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    _, level = np.unique(scores, return_inverse=True)
    areas = np.full(len(weights), np.nan)
    for place, row in enumerate(weights):
        positives, negatives = (
            np.bincount(level, row * is_positive),
            np.bincount(level, row * ~is_positive),
        )
        if pairs := positives.sum() * negatives.sum():
            areas[place] = positives @ (np.cumsum(negatives) - negatives / 2) / pairs
    return areas
