"""DeepNetTMLE: network TMLE whose outcome model is a neural network over the last steps.

Only observed outcomes train it and choose its epoch. Copies under the policies lend it their
covariates, for the adversary, and never their outcomes.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from spillover_graphlib.graph.csr import Graph
from spillover_training.policy.deep.network_model import Histories, OutcomeNetwork
from spillover_training.policy.estimate import Analysis
from spillover_training.policy.tmle.targeting import Estimate, Targeting
from spillover_training.policy.tmle.terms import Supposed, View, evaluate, model_terms, split_by
from spillover_training.runtime.loop import Schedule, Task, fit
from spillover_training.runtime.worker import Worker

_LOGIT_BOUND = 5.3
"""Predictions stay within 0.005 and 0.995."""
_ADVERSARY_ROWS = 2_000_000
_ADVERSARY_POLICIES = 12
_ROWS_AT_ONCE = 8192


class Reader:
    """Turns steps into histories, all scaled as the observed ones are."""

    def __init__(self, analysis: Analysis) -> None:
        study, self.settings = analysis.study, analysis.settings.deep
        terms = model_terms(study, analysis.settings, "outcome_model")
        self._treatments, self._covariates = split_by(study.treatment, terms)
        if study.cuts != "none":
            degrees, self._covariates = split_by(None, self._covariates)
            self._treatments += degrees
        self._scales: list[tuple[np.ndarray, np.ndarray]] = []
        self.observed = self.read(
            analysis.last_steps(study.observed, self.settings.receptive_field)
        )

    def read(self, steps: Sequence[View | Supposed]) -> Histories:
        views = [step.view if isinstance(step, Supposed) else step for step in steps]
        units, graph = np.arange(len(views[0].units)), None
        if self.settings.backbone == "gnn":
            units, graph = views[0].units, _side_by_side([view.graph for view in views])
            views = [View(v.graph, v.variables, np.arange(v.graph.nodes)) for v in views]
        tables = [
            np.concatenate([evaluate(self._covariates, view) for view in views]),
            np.concatenate([evaluate(self._treatments, step) for step in steps]),
        ]
        if not tables[0].shape[1]:
            tables[0] = np.zeros((len(tables[0]), 1), np.float32)
        self._scales = self._scales or [_scale(table) for table in tables]
        covariates, treatments = (
            (table - mean) * factor
            for table, (mean, factor) in zip(tables, self._scales, strict=True)
        )
        places = units[:, None] + np.arange(len(steps)) * len(views[0].units)
        treatments = treatments.reshape(len(steps), len(units), -1).swapaxes(0, 1)
        return Histories(covariates, places, treatments, graph)


class OutcomeTask(Task):
    def __init__(
        self, reader: Reader, analysis: Analysis, copies: Sequence[Histories], adversary: float
    ) -> None:
        super().__init__()
        self.network = OutcomeNetwork(reader.observed, reader.settings)
        self.observed, self.copies, self.adversary = reader.observed, copies, adversary
        self.outcome, self.reversal = analysis.study.final_outcome, 0.0
        measured = np.flatnonzero(analysis.study.is_measured)
        order = np.random.default_rng([analysis.seed, 2]).permutation(measured)
        self.held_out, self.taught = np.split(order, [len(order) // 5])
        self.examples = len(self.taught)

    def begin_epoch(self, done: float) -> None:
        self.reversal = self.adversary * (2 / (1 + math.exp(-10 * done)) - 1)

    def loss(self, rows: np.ndarray, rng: np.random.Generator) -> Tensor:
        network, units = self.network, self.taught[rows]
        seen = network.represent(self.observed, units, rng)
        logits = network.outcome(seen, self.observed.treatments[units])
        loss = cross_entropy(logits, network.tensor(self.outcome[units]))
        if self.adversary:
            copy = self.copies[int(rng.integers(len(self.copies)))]
            copied = network.represent(copy, units, rng)
            guesses = network.is_policy(torch.cat([seen, copied]), self.reversal)
            loss = loss + cross_entropy(guesses, network.tensor(np.repeat([0, 1], len(units))))
        return loss

    def validate(self, worker: Worker) -> float:
        units = self.held_out[: 4 * _ROWS_AT_ONCE]
        logits = self.predict(self.observed, units)
        return float(np.mean(np.logaddexp(0, logits) - self.outcome[units] * logits))

    @torch.no_grad()
    def predict(self, histories: Histories, units: np.ndarray | None = None) -> np.ndarray:
        """Logits [units]. A GNN represents all units at once, which keeps its time linear."""
        units = np.arange(len(self.outcome)) if units is None else units
        pieces = 1 if histories.graph else math.ceil(len(units) / _ROWS_AT_ONCE)
        logits = [
            self.network.outcome(steps, histories.treatments[some[start : start + _ROWS_AT_ONCE]])
            for some in np.array_split(units, pieces)
            for steps, start in zip(
                self.network.represent(histories, some).split(_ROWS_AT_ONCE),
                range(0, len(some), _ROWS_AT_ONCE),
                strict=True,
            )
        ]
        return torch.cat(logits).clamp(-_LOGIT_BOUND, _LOGIT_BOUND).double().cpu().numpy()


def deep_tmle(
    worker: Worker, analysis: Analysis, adversaries: dict[str, float]
) -> dict[str, list[Estimate]]:
    """Fit one network for each named weight of the adversary, and target it for every policy."""
    reader, settings, policies = Reader(analysis), analysis.settings.deep, analysis.policies
    steps, outcome = settings.receptive_field, analysis.study.final_outcome
    count = np.clip(_ADVERSARY_ROWS // len(reader.observed.covariates), 2, _ADVERSARY_POLICIES)
    shown = np.unique(
        np.linspace(0, len(policies) - 1, count * any(adversaries.values()), dtype=int)
    )
    copies = [reader.read(next(analysis.copies(policies[place], steps))) for place in shown]
    schedule = Schedule(
        epochs=settings.epochs,
        batch_size=int(np.clip(len(outcome) // 10, 16, 1024)),
        learning_rate=settings.learning_rate,
        weight_decay=0.01,
        patience=10,
        epoch_examples=50_000,
    )
    tasks = {}
    for name, weight in adversaries.items():
        build = partial(OutcomeTask, reader, analysis, copies, weight)
        tasks[name] = fit(worker, name, build, schedule, analysis.seed).task
    fitted = {name: task.predict(reader.observed) for name, task in tasks.items()}

    def target(_: Worker, place: int) -> dict[str, Estimate]:
        histories = [reader.read(copy) for copy in analysis.copies(policies[place], steps)]
        estimates = {}
        for name, task in tasks.items():
            targeting = Targeting.fit(outcome, fitted[name], analysis.weights[place].values)
            predicted = expit(np.stack([task.predict(h) for h in histories]) + targeting.epsilon)
            pull = targeting.pull(np.mean(predicted * (1 - predicted)))
            estimates[name] = targeting.estimate(predicted.mean(axis=1), pull, analysis.dependence)
        worker.report(place + 1, len(policies), "policies")
        return estimates

    by_policy = worker.share(target, range(len(policies)))
    return {name: [estimates[name] for estimates in by_policy] for name in tasks}


def _scale(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    spread = table.std(axis=0, dtype=np.float64)
    factor = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
    return table.mean(axis=0, dtype=np.float64).astype(np.float32), factor.astype(np.float32)


def _side_by_side(graphs: Sequence[Graph]) -> Graph:
    degrees = np.concatenate([[0], *(graph.degrees() for graph in graphs)])
    indices = [graph.indices + place * graph.nodes for place, graph in enumerate(graphs)]
    return Graph(degrees.cumsum(), np.concatenate(indices))
