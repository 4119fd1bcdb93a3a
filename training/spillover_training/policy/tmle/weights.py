"""Weights that make the observed treatments, own and neighbours', stand in for a policy's."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, gammaln, logit, xlogy

from spillover_graphlib.graph.csr import aggregate
from spillover_graphlib.settings.policy import PolicySettings
from spillover_training.policy.policies import Policy, eligibility
from spillover_training.policy.study import Study
from spillover_training.policy.tmle.counts import count_chances
from spillover_training.policy.tmle.terms import Supposed, View, evaluate, model_terms
from spillover_training.stats.glm import regress

FEWEST_EFFECTIVE_UNITS = 30
MEAN_WEIGHT_FACTOR = 1.5
"""A supported policy's mean weight lies within this factor of 1."""
_LEAST_LINKED = 0.02
"""Units with neighbours are checked by themselves if they are at least this share."""
_MOST_TRIALS = 50
"""A hub counts as no more neighbours than this in the count model."""


@dataclass(frozen=True, eq=False)
class Weights:
    values: np.ndarray
    """[units], cut off at `cap`."""
    cap: float
    treated_share: float
    linked: np.ndarray
    """bool [units]: those with neighbours."""

    @property
    def effective_units(self) -> float:
        return _effective(self.values)

    def supports(self) -> bool:
        """Whether enough units resemble the policy.

        A low mean says that the policy assigns treatments that were never seen. Units without
        neighbours say nothing of spillover, so the others must pass by themselves too.
        """
        groups = [self.values, self.values[self.linked]]
        return all(
            1 / MEAN_WEIGHT_FACTOR <= group.mean() <= MEAN_WEIGHT_FACTOR
            and _effective(group) >= FEWEST_EFFECTIVE_UNITS
            for group in groups[: 1 + int(self.linked.mean() >= _LEAST_LINKED)]
        )


def _effective(weights: np.ndarray) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / max(weights @ weights, 1e-300))


class Assignment:
    """How treatment was assigned in the last round, and how a policy would assign it instead.

    A cell is a unit with a count of treated neighbours that it could have. There are E + units.
    """

    def __init__(self, study: Study, settings: PolicySettings) -> None:
        self.study, self.settings = study, settings
        self.view = view = View.of(study, study.observed, study.redraws[-1], before=True)
        self.treated = view.own(study.treatment)[:, 0].astype(np.int64)
        self.counts = view.total(study.treatment)[:, 0].astype(np.int64)
        self.first_cells = view.neighbours[0][:-1] + np.arange(len(view.units))
        size = len(view.units)
        self._linked = view.degrees > 0
        self.cap = settings.max_weight or max(100, np.sqrt(size) * np.log(size) / 5)

        terms = model_terms(study, settings, "treatment_model")
        self._own_terms = evaluate(terms, view)
        self._own_logits = self._logits(self._own_terms, self.treated)
        self._node_logits = self._own_logits
        if study.treated_neighbours is not None:
            self._node_logits = np.zeros(study.graph.nodes)
        elif size < study.graph.nodes:
            # Those with an outcome may be treated at other rates than their neighbours.
            nodes = View(view.graph, view.variables, np.arange(study.graph.nodes))
            self._node_logits = self._logits(evaluate(terms, nodes), nodes.own(study.treatment))

        terms = model_terms(study, settings, "count_model")
        self._count_terms = [
            evaluate(terms, Supposed(view, np.arange(size), study.treatment, arm, self.counts))
            for arm in (np.zeros(size, np.float32), np.ones(size, np.float32))
        ]
        self._seen_count_terms = evaluate(terms, view)
        self._tilts = self._fit_tilts()
        self._stands_for = self._fit_response()
        if settings.count_distribution == "poisson":
            self._seen = self._poisson(self.treated, np.stack([self.counts] * 2))
        else:
            self._seen = self.chances(Policy("shift", 0))[self._seen_cells]

    @property
    def _seen_cells(self) -> tuple[np.ndarray, np.ndarray]:
        return self.treated, self.first_cells + self.counts

    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's unit, as a row of the view, and its count."""
        rows = np.repeat(np.arange(len(self.treated), dtype=np.int32), self.view.degrees + 1)
        return rows, (np.arange(len(rows)) - self.first_cells[rows]).astype(np.float32)

    def chances(self, policy: Policy) -> np.ndarray:
        """[2, cells]: the chance of each cell with its unit untreated, and with it treated."""
        own, nodes = self.treatment_chances(policy)
        tilts = self._tilts if policy.kind == "shift" else [np.zeros(len(own))]
        cells = np.repeat(np.stack([1 - own, own]), self.view.degrees + 1, axis=1)
        for arms, tilt in zip(np.split(cells, len(tilts)), tilts, strict=True):
            arms *= count_chances(*self.view.neighbours, nodes, tilt)
        return cells

    def draw(self, chances: np.ndarray, rng: np.random.Generator) -> Supposed:
        """For each unit, one own treatment and one count by these chances."""
        rows = np.arange(len(self.treated))
        treated = rng.random(len(rows)) < np.add.reduceat(chances[1], self.first_cells)
        arm = np.where(treated[self.cells()[0]], chances[1], chances[0])
        totals = np.add.reduceat(arm, self.first_cells)
        cells = np.searchsorted(arm.cumsum(), totals.cumsum() - totals * rng.random(len(rows)))
        counts = (cells - self.first_cells).clip(0, self.view.degrees).astype(np.float32)
        return Supposed(self.view, rows, self.study.treatment, treated.astype(np.float32), counts)

    def treatment_chances(self, policy: Policy) -> tuple[np.ndarray, np.ndarray]:
        """The chance of treatment for each unit with an outcome, and for each node."""
        if policy.kind == "shift":
            return expit(self._own_logits + policy.p), expit(self._node_logits + policy.p)
        degrees = self.view.graph.degrees()
        nodes = policy.p * eligibility(degrees, policy.budget, policy.kind == "top")
        return nodes[self.view.units], nodes

    def weights(self, policy: Policy, chances: np.ndarray) -> Weights:
        own, nodes = self.treatment_chances(policy)
        if self.settings.count_distribution == "poisson":
            totals = np.add.reduceat(chances, self.first_cells, axis=1)
            expected = np.add.reduceat(chances * self.cells()[1], self.first_cells, axis=1)
            wanted = self._poisson(own, expected / np.maximum(totals, 1e-300))
        else:
            wanted = chances[self._seen_cells]
        values = np.minimum(self._stands_for * wanted / np.maximum(self._seen, 1e-150), self.cap)
        everyone = policy.kind != "shift" or self.study.treated_neighbours is None
        return Weights(values, self.cap, float((nodes if everyone else own).mean()), self._linked)

    def _logits(self, terms: np.ndarray, treated: np.ndarray) -> np.ndarray:
        fitted = regress(terms, treated.ravel(), model=self.settings.model)
        return fitted.predict(terms).clip(-20, 20)

    def _fit_response(self) -> np.ndarray:
        """How many units each one's outcome stands for: one over its chance of being measured.

        That chance has a model in each arm, on the covariates and the share of treated neighbours.
        """
        is_measured = self.study.is_measured
        stands_for = is_measured.astype(np.float64)
        for arm in (self.treated == 0, self.treated == 1):
            if 0 < is_measured[arm].sum() < arm.sum():
                share = self.counts[arm] / np.maximum(self.view.degrees[arm], 1)
                terms = np.column_stack([self._own_terms[arm], share])
                stands_for[arm] /= expit(self._logits(terms, is_measured[arm].astype(float)))
        return stands_for

    def _fit_tilts(self) -> list[np.ndarray]:
        """A binomial regression of the count, on top of what the neighbours' own model expects."""
        degrees, linked = self.view.degrees, self._linked
        if not linked.any():
            return [np.zeros(len(degrees))] * 2
        expected = aggregate(expit(self._node_logits)[:, None], *self.view.neighbours, mean=True)
        fitted = regress(
            self._seen_count_terms[linked],
            self.counts[linked] / degrees[linked],
            weights=np.minimum(degrees[linked], _MOST_TRIALS).astype(np.float64),
            offset=logit(expected[linked, 0].astype(np.float64).clip(1e-6, 1 - 1e-6)),
            model=self.settings.model if self.settings.count_model else "l2",
        )
        return [fitted.predict(terms).clip(-20, 20) for terms in self._count_terms]

    def _poisson(self, own: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The observed treatments' likelihood under a logistic and a Poisson regression.

        The models are fitted to expectations, `own` [units] and `counts` [2, units], which gives
        what ever more draws from the policy would tend to.
        """
        chance = expit(self._logits(self._own_terms, own))
        fitted = regress(
            np.concatenate(self._count_terms),
            counts.ravel(),
            weights=np.concatenate([1.0 - own, own]),
            poisson=True,
            model=self.settings.model,
        )
        rate = np.exp(fitted.predict(self._seen_count_terms).clip(-30, 30))
        log_count = xlogy(self.counts, rate) - rate - gammaln(self.counts + 1)
        return np.where(self.treated, chance, 1 - chance) * np.exp(log_count)
