"""The neural learners: DRL and DGRL for the outcome, and a separate network for the treatment.

The outcome networks follow Shalit, Johansson and Sontag, "Estimating individual treatment effect:
generalization bounds and algorithms": a shared representation, a head for each arm, and a penalty
on the distance between the arms.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
import torch
from scipy.special import entr, expit, logit
from torch import Tensor, nn
from torch.nn import functional

from spillover_graphlib.graph.sampler import sample_neighbours
from spillover_graphlib.settings.effects import EffectsSettings
from spillover_training.effects.learners.distances import imbalance
from spillover_training.effects.learners.features import Block
from spillover_training.effects.study import Study
from spillover_training.runtime.loop import Schedule, Task, fit
from spillover_training.runtime.worker import Worker

_MOST_VALIDATION_ROWS = 8192
_CHUNK = 1 << 12
_EFFECT_PACE = 0.3
"""How fast the heads move apart, relative to how fast they move together. An effect is noisier
than an outcome, so it should be learned more slowly."""


class UnitNetwork(Task):
    """Represents a unit from its row of features and, with `use_graph`, from graph layers too."""

    def __init__(
        self, study: Study, rows: np.ndarray, settings: EffectsSettings, use_graph: bool, seed: int
    ) -> None:
        super().__init__()
        self.study, self.settings = study, settings
        self.rows, self.held_back = study.hold_back(rows, seed)
        surplus = len(self.held_back) // _MOST_VALIDATION_ROWS
        self.held_back, self.examples = self.held_back[:: surplus + 1], len(self.rows)
        unseen = [Block.BENDS, Block.EXPOSURE] if use_graph else list(Block)[Block.BENDS :]
        is_seen = ~np.isin(study.blocks, unseen)
        self.spans = np.flatnonzero(np.diff(np.r_[False, is_seen, False])).reshape(-1, 2)
        """Where each run of the columns that it sees starts and ends."""
        self.first = nn.Linear(int(is_seen.sum()), settings.width)
        self.second = nn.Linear(settings.width, settings.width)
        self.encoder = None
        if use_graph:
            from spillover_training.nn.encoder import GraphEncoder  # PyG takes seconds to import.

            widths = [study.node_features.shape[1], *[settings.width] * len(settings.fanouts)]
            self.encoder = GraphEncoder(settings.encoder, widths)

    def predict(self) -> np.ndarray:
        """The output for every unit of the study, from all of its neighbours."""
        study, parts = self.study, []
        if self.encoder and study.graph:
            authors, places = np.unique(study.node, return_inverse=True)
            messages = self.encoder.embed(study.graph, study.node_features, authors)
        with torch.no_grad():
            for start in range(0, len(study), _CHUNK):
                rows = np.arange(start, min(start + _CHUNK, len(study)))
                parts.append(self(rows, messages[places[rows]] if self.encoder else 0)[0].cpu())
        return torch.cat(parts).numpy()

    def loss(self, rows: np.ndarray, rng: np.random.Generator) -> Tensor:
        return self._error(self.rows[rows], int(rng.integers(2**63)))

    def validate(self, worker: Worker) -> float:
        return float(self._error(self.held_back, 0))

    def _error(self, rows: np.ndarray, seed: int) -> Tensor:
        raise NotImplementedError

    def _sampled_messages(self, rows: np.ndarray, seed: int) -> Tensor | float:
        graph = self.study.graph
        if not (self.encoder and graph):
            return 0
        subgraph = sample_neighbours(graph, self.study.node[rows], self.settings.fanouts, seed)
        return self.encoder(graph, self.study.node_features, subgraph)

    def _represent(self, rows: np.ndarray, messages: Tensor | float) -> tuple[Tensor, Tensor]:
        """The representation [B, width], and the neighbour exposure [B, 1], which it never sees."""
        features = self.study.features
        seen = np.hstack([features[rows, start:end] for start, end in self.spans])
        hidden = functional.elu(self.first(self._tensor(seen)) + messages)
        exposure = features[rows, -1:] * (self.encoder is not None)
        return functional.elu(self.second(hidden)), self._tensor(exposure)

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.first.weight.device)


class OutcomeNetwork(UnitNetwork):
    """DGRL, or DRL without the graph. Each head is linear in the neighbour exposure."""

    def __init__(
        self,
        study: Study,
        rows: np.ndarray,
        settings: EffectsSettings,
        use_graph: bool,
        seed: int,
        outcome: np.ndarray,
        logits: np.ndarray,
    ) -> None:
        """`outcome` [n] is standardised, and `logits` [n] of treatment set propensity dropout."""
        super().__init__(study, rows, settings, use_graph, seed)
        self.outcome, self.logits = outcome, logits
        self.share = study.treated[rows].mean()
        is_topic = np.char.startswith(study.origins, "topic_") & (study.blocks == Block.OWN)
        self.topic_columns = np.flatnonzero(is_topic)
        topic_width = min(len(self.topic_columns), settings.width)
        self.topics = nn.Linear(len(self.topic_columns), topic_width) if topic_width else None
        # The heads are held as their mean and their difference, which starts at zero.
        self.heads = nn.Linear(settings.width + topic_width, 2, bias=False)
        nn.init.zeros_(self.heads.weight[1])
        to_arms = torch.tensor([[1, 1], [-_EFFECT_PACE / 2, _EFFECT_PACE / 2]])
        self.to_arms = nn.Buffer(to_arms, persistent=False)
        self.slopes = nn.Parameter(torch.zeros(2))
        arms = rows[~study.treated[rows]], rows[study.treated[rows]]
        self.levels = nn.Parameter(self._tensor(np.array([outcome[arm].mean() for arm in arms])))

    def forward(self, rows: np.ndarray, messages: Tensor | float) -> tuple[Tensor, list[Tensor]]:
        """Both arms' outcomes [B, 2], and the representations of the unit and of its topics."""
        representation, exposure = self._represent(rows, messages)
        parts = [representation]
        if self.topics:
            mixtures = self.study.features[np.ix_(rows, self.topic_columns)]
            parts.append(functional.elu(self.topics(self._tensor(mixtures))))
        joined = torch.cat(parts, dim=1)
        if self.training and self.settings.balancing == "propensity_dropout":
            kept = self._tensor(keep_probability(expit(self.logits[rows])))[:, None]
            joined = joined * (torch.rand_like(joined) < kept) / kept
        return self.heads(joined) @ self.to_arms + self.levels + exposure * self.slopes, parts

    def _error(self, rows: np.ndarray, seed: int) -> Tensor:
        both, parts = self(rows, self._sampled_messages(rows, seed))
        arm = self.study.treated[rows]
        treated = torch.as_tensor(arm, device=both.device)
        errors = torch.where(treated, both[:, 1], both[:, 0]) - self._tensor(self.outcome[rows])
        weights = self._tensor(0.5 / np.where(arm, self.share, 1 - self.share))
        loss = (weights * errors.square()).mean()
        if self.training and self.settings.balancing != "propensity_dropout":
            for weight, part in zip((self.settings.alpha, self.settings.beta), parts, strict=False):
                loss = loss + weight * imbalance(self.settings.balancing, part, treated)
        return loss


def keep_probability(propensity: np.ndarray) -> np.ndarray:
    """From 1 at even odds to 1/2 where treatment is certain.

    Alaa, Weisz and van der Schaar, "Deep Counterfactual Networks with Propensity-Dropout".
    """
    return 0.5 + (entr(propensity) + entr(1 - propensity)) / (2 * np.log(2))


class TreatmentNetwork(UnitNetwork):
    """The log-odds of treatment. It shares nothing with DGRL, which learns to hide them."""

    def __init__(
        self, study: Study, rows: np.ndarray, settings: EffectsSettings, use_graph: bool, seed: int
    ) -> None:
        super().__init__(study, rows, settings, use_graph, seed)
        self.head = nn.Linear(settings.width + 1, 1)
        self.head.bias.data.fill_(logit(study.treated[rows].mean()))

    def forward(self, rows: np.ndarray, messages: Tensor | float) -> tuple[Tensor]:
        return (self.head(torch.cat(self._represent(rows, messages), dim=1))[:, 0],)

    def _error(self, rows: np.ndarray, seed: int) -> Tensor:
        (logits,) = self(rows, self._sampled_messages(rows, seed))
        treated = self._tensor(self.study.treated[rows])
        return functional.binary_cross_entropy_with_logits(logits, treated)


Network = TypeVar("Network", bound=Task)


def train(
    worker: Worker,
    name: str,
    build: Callable[[], Network],
    units: int,
    settings: EffectsSettings,
    seed: int,
) -> Network:
    schedule = Schedule(
        epochs=settings.epochs,
        batch_size=int(np.clip(units // 6, 32, 1024)),
        learning_rate=settings.learning_rate,
        weight_decay=settings.weight_decay,
        anneal=True,
        patience=settings.patience,
        epoch_examples=1 << 14,
    )
    return fit(worker, name, build, schedule, seed).task
