"""The textbook estimators, on a plain logistic propensity score, to set beside the headline."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from spillover_training.effects.designs.contrasts import contrast, inverse_weights
from spillover_training.effects.designs.matching import match, pair_weights
from spillover_training.effects.learners.features import Block
from spillover_training.effects.study import LEAST_AUTHORS, Study, count_authors
from spillover_training.stats import glm, linear
from spillover_training.stats.intervals import Linearised


@dataclass(frozen=True)
class Classical:
    """Logistic and linear regressions on the unit's own covariates, and on any embeddings."""

    study: Study
    propensity: np.ndarray
    predictions: np.ndarray

    @classmethod
    def fit(cls, study: Study, embeddings: np.ndarray | None = None) -> "Classical":
        """`embeddings` [N, D] are by node."""
        x = study.features[:, : np.count_nonzero(study.blocks <= Block.OWN)]
        if embeddings is not None:
            extra = embeddings[study.node]
            x = np.hstack([x, (extra - extra.mean(axis=0)) / (extra.std(axis=0) + 1e-6)])
        x = np.ascontiguousarray(x)
        logits = linear.predict(x, glm.fit_logit(x, study.treated, np.arange(len(study))))
        centre = study.outcome.mean()
        arms = linear.fit_arms_plainly(x, study.outcome - centre, study.treated)
        predictions = centre + linear.predict(x, arms)
        # Where an arm has too few units to pin a regression down, it strays without limit.
        margin = np.ptp(study.outcome)
        limits = study.outcome.min() - margin, study.outcome.max() + margin
        return cls(study, expit(logits.clip(-30, 30)), predictions.clip(*limits))

    def estimates(self, caliper: float, seed: int) -> Iterator[tuple[str, str, Linearised]]:
        """Estimator, estimand and estimate. Those that would mean nothing are left out.

        That is all of them if the score separates the arms; a matching with too few authors in an
        arm; and plain matching if controls run out, which pairs them with the least similar.
        """
        treated, outcome, score = self.study.treated, self.study.outcome, self.propensity
        if score[treated].min() > score[~treated].max():
            return
        matchings = {"matching": match(score, treated, seed)} if treated.mean() <= 0.5 else {}
        matchings |= {
            "matching_replacement": match(score, treated, seed, replace=True),
            "matching_caliper": match(score, treated, seed, caliper=caliper),
        }
        for name, pairs in matchings.items():
            if min(count_authors(self.study.node[arm]) for arm in pairs) >= LEAST_AUTHORS:
                yield name, "att", contrast(treated, outcome, pair_weights(pairs, len(score)))
        for estimand, population in (("ate", None), ("att", treated)):
            weights = inverse_weights(treated, score, estimand)
            yield "ipw", estimand, contrast(treated, outcome, weights)
            yield (
                "aipw",
                estimand,
                contrast(treated, outcome, weights, self.predictions, population),
            )
