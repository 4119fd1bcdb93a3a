"""From fitted learners to everything that is reported about one study."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain

import numpy as np

from spillover_graphlib.cores import in_threads
from spillover_graphlib.settings.effects import EffectsSettings
from spillover_training.effects.designs.classical import Classical
from spillover_training.effects.designs.contrasts import aipw, contrast, find_overlap
from spillover_training.effects.designs.spillover import network_effects
from spillover_training.effects.diagnostics.balance import balance, effective_size
from spillover_training.effects.diagnostics.robustness import Robustness
from spillover_training.effects.findings import HEADLINE, Findings, Row
from spillover_training.effects.learners.blend import Blend, factual
from spillover_training.effects.learners.cross_fitting import Learned
from spillover_training.effects.learners.models import LIGHT
from spillover_training.effects.study import Study, count_authors
from spillover_training.stats.intervals import Dependence, Estimate, Linearised
from spillover_training.stats.linear import log_loss

_BANDS = 40


class Analysis:
    """Estimates the headline at once; each `add_` method adds to `findings`."""

    def __init__(
        self,
        study: Study,
        learned: Learned,
        dependence: Dependence,
        settings: EffectsSettings,
        seed: int,
    ) -> None:
        self.study, self.learned, self.dependence = study, learned, dependence
        self.blend = blend = Blend.of(study, learned)
        self.settings, self.seed = settings, seed
        self.findings = Findings(study.treated)
        self.overlap = find_overlap(study, blend.propensity, settings.overlap)
        self.logit_propensity = np.empty(0)

        basis = self._aipw(blend.adjustment.held_out, "ate")
        self.headline = self._add(HEADLINE, "ate", basis)
        self._add(HEADLINE, "att", self._aipw(blend.adjustment.held_out, "att"))
        if not self.overlap.included.all():
            everyone = aipw(study, blend.adjustment.held_out, self.overlap.propensity)
            self._add(f"{HEADLINE}_untrimmed", "ate", everyone)
        counts = np.ones(len(study)) if study.weights is None else study.weights
        raw = contrast(study.treated, study.outcome, counts)
        self._add("difference_in_means", "ate", raw)
        self.findings.weights[HEADLINE] = basis.leverage
        arms = {"treated": study.treated, "control": ~study.treated}
        self.findings.facts |= {
            "units": len(study),
            "treated_units": int(study.treated.sum()),
            "included_share": float(self.overlap.included.mean()),
            **{f"{name}_authors": count_authors(study.node[arm]) for name, arm in arms.items()},
            "effective_authors": min(
                effective_size(np.bincount(dependence.author, basis.leverage * arm))
                for arm in arms.values()
            ),
        }

    @classmethod
    def of(cls, study: Study, learned: Learned, settings: EffectsSettings, seed: int) -> "Analysis":
        dependence = Dependence.of(study.node, study.graph, study.cluster)
        return cls(study, learned, dependence, settings, seed)

    def add_network_effects(self) -> None:
        estimates, shape = network_effects(self.study, self.blend.adjustment.held_out, self.overlap)
        self.findings.facts["spillover_shape"] = shape
        for estimand, basis in estimates.items():
            self._add(HEADLINE, estimand, basis)

    def add_classical(self, embeddings: Mapping[str, np.ndarray]) -> None:
        """Matching, IPW and AIPW on the covariates alone, and then with each embedding."""

        def fit(vectors: np.ndarray | None) -> list[tuple[str, str, Linearised]]:
            classical = Classical.fit(self.study, vectors)
            if vectors is None:
                self.logit_propensity = classical.propensity
            return list(classical.estimates(self.settings.caliper, self.seed))

        variants = {"": None, **{f"_{kind}": vectors for kind, vectors in embeddings.items()}}
        for suffix, estimates in zip(variants, in_threads(fit, variants.values()), strict=True):
            for name, estimand, basis in estimates:
                self._add(name + suffix, estimand, basis)
                is_matching = name == "matching" or (name.startswith("matching") and not suffix)
                if is_matching or (name + suffix, estimand) == ("ipw", "ate"):
                    self.findings.weights[name + suffix] = basis.leverage

    def add_networks(self) -> None:
        """The mean effect that DRL and DGRL predict.

        A network's own bias is unknown, so its interval is widened until it holds that of AIPW
        on its predictions.
        """
        counts = self.study.stands_for() * self.overlap.included
        for name in sorted(self.learned.outcome.keys() & {"drl", "dgrl"}):
            prediction = self.learned.outcome[name]
            basis = self._aipw(prediction.held_out, "ate")
            corrected = self.dependence.interval(basis)
            for suffix, both in (("", prediction.held_out), ("_in_sample", prediction.in_sample)):
                value = float(np.average(both[:, 1] - both[:, 0], weights=counts))
                reach = max(value - corrected.low, corrected.high - value)
                estimate = replace(corrected, value=value, low=value - reach, high=value + reach)
                self.findings.add(name + suffix, "ate", basis, estimate)

    def add_balance(self, covariates: Iterable[tuple[str, np.ndarray]]) -> None:
        """Balance under the weights of every estimator so far, and the overlap histogram."""
        treated, findings = self.study.treated, self.findings
        columns = chain([("(propensity)", self.logit_propensity)], covariates)
        findings.balance += balance(columns, treated, findings.weights)
        findings.weights = {}
        rows = [row for row in findings.balance if row["covariate"] != "(propensity)"]
        for stage, fact in (("before", "imbalance_before"), (HEADLINE, "imbalance_after")):
            gaps = (abs(row["smd"]) for row in rows if row["stage"] == stage)
            findings.facts[fact] = float(max(gaps, default=0))
        propensity = self.blend.propensity
        edges = np.linspace(0, propensity.max(), _BANDS + 1)
        counts = [np.histogram(propensity[arm], edges)[0] for arm in (treated, ~treated)]
        names = "propensity_from", "propensity_to", "treated_units", "control_units"
        bands = zip(edges[:-1], edges[1:], *counts, strict=True)
        findings.overlap += [dict(zip(names, band, strict=True)) for band in bands]

    def add_sensitivity(self, limits: tuple[float, float]) -> None:
        rows, facts = self.robustness().assess(self.headline, limits, self.settings, self.seed)
        self.findings.sensitivity += rows
        self.findings.facts |= facts

    def robustness(self) -> Robustness:
        return Robustness(self.study, self.blend.adjustment.held_out, self.overlap, self.dependence)

    def learner_rows(self) -> list[Row]:
        study, learned, blend = self.study, self.learned, self.blend

        def loss(target: str, values: np.ndarray) -> float:
            if target == "treatment":
                return log_loss(values, study.treated)
            return float(np.sqrt(np.square(study.outcome - factual(values, study.treated)).mean()))

        targets = {
            "outcome": (learned.outcome | {"blend": blend.outcome}, blend.outcome_weights),
            "treatment": (learned.treatment | {"blend": blend.treatment}, blend.treatment_weights),
        }
        return [
            {
                "target": target,
                "learner": name,
                "weight": weights.get(name),
                "loss_in_sample": loss(target, prediction.in_sample),
                "loss_out_of_sample": loss(target, prediction.held_out),
            }
            for target, (learners, weights) in targets.items()
            for name, prediction in learners.items()
            if name == "light_ridge" or not name.startswith(LIGHT)
        ]

    def _aipw(self, predictions: np.ndarray, estimand: str) -> Linearised:
        overlap = self.overlap
        return aipw(self.study, predictions, overlap.propensity, overlap.included, estimand)

    def _add(self, estimator: str, estimand: str, basis: Linearised) -> Estimate:
        estimate = self.dependence.interval(basis)
        self.findings.add(estimator, estimand, basis, estimate)
        return estimate
