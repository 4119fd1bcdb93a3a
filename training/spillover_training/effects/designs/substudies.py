"""The study of one hashtag's units."""

import numpy as np

from spillover_training.effects.designs.between_units import Analysis
from spillover_training.effects.learners.cross_fitting import Prediction, cross_fit
from spillover_training.effects.study import Study, check_answerable
from spillover_training.runtime.worker import Worker


def top_hashtags(study: Study, count: int) -> np.ndarray:
    """The hashtags with the most treated authors, and among equals those with the most units."""
    units = np.bincount(study.hashtag)
    pairs = np.unique((study.node * len(units) + study.hashtag)[study.treated])
    authors = np.bincount(pairs % len(units), minlength=len(units))
    return np.lexsort((-units, -authors))[:count]


def hashtag_analysis(pooled: Analysis, rows: np.ndarray) -> Analysis:
    """Ridges fitted to these units alone, blended with the pooled study's models."""
    study = pooled.study.subset(rows)
    check_answerable(study.node, study.treated, study.outcome, "authors")
    learned = cross_fit(Worker(), study, pooled.settings, pooled.seed, networks=())
    shared = (learned.outcome, pooled.blend.adjustment), (learned.treatment, pooled.blend.treatment)
    for learners, prediction in shared:
        learners["pooled"] = Prediction(prediction.held_out[rows], prediction.in_sample[rows])
    dependence = pooled.dependence.subset(rows)
    return Analysis(study, learned, dependence, pooled.settings, pooled.seed)
