"""What the neural recommenders share: a softmax over the catalogue, trained by the one loop."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from spillover_training.loop import Schedule, Task, fit
from spillover_training.recommend.corpus import NONE
from spillover_training.recommend.debias import log_forecast, log_popularity
from spillover_training.recommend.heldout import HeldOut
from spillover_training.recommend.history import History
from spillover_training.recommend.models.base import Model, Options, Trained, Trial
from spillover_training.recommend.models.examples import Batch, Examples
from spillover_training.recommend.scoring import Scorer
from spillover_training.worker import Worker

_SAMPLED_ITEMS = 1024
_CHECKS = 12


class Ranker(Task):
    """Embeds users and items; their product is a logit. Subclasses say how users are embedded."""

    learning_rate = 0.01
    weight_decay = 0.3
    dropout = 0.5

    def __init__(self, history: History, options: Options, valid: HeldOut | None = None) -> None:
        super().__init__()
        self.history, self.options, self.valid = history, options, valid
        self.source = Examples(history)
        self.width = history.settings.dimensions
        self.token_vectors = self.table(len(history.vocabulary))
        self.item_vectors = self.table(len(history.catalogue))
        self.item_bias = nn.Parameter(torch.zeros(len(history.catalogue)))
        popularity = log_popularity(history)
        if options["debias"] == "none":
            self.item_bias.data = torch.tensor(np.log1p(history.counts()), dtype=torch.float32) / 2
            popularity *= 0
        self.popularity: Tensor
        self.register_buffer("popularity", torch.from_numpy(popularity), persistent=False)

    @property
    def examples(self) -> int:  # type: ignore[override]
        return len(self.source)

    def embed(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Users [B, D], from what the batch lets them see, and all items [catalogue, D]."""
        raise NotImplementedError

    def factors(self) -> Scorer:
        """The same from the whole history, without the items' biases."""
        raise NotImplementedError

    def penalty(self, batch: Batch, users: Tensor, items: Tensor, losses: Tensor) -> Tensor | float:
        """What is added to the mean of the examples' ranking losses [B]."""
        return 0.0

    def loss(self, rows: np.ndarray, rng: np.random.Generator) -> Tensor:
        batch = self.source.draw(rows, rng)
        users, items = self.embed(batch)
        dropped = functional.dropout(users, self.dropout, self.training)
        losses = self._ranking_losses(batch, dropped, items, rng)
        sizes = np.bincount(batch.row[batch.is_target]) ** self.power
        mean = losses @ self.tensor((sizes / sizes.sum()).astype(np.float32))
        return mean + self.penalty(batch, users, items, losses)

    power = 0.5

    def _ranking_losses(
        self, batch: Batch, users: Tensor, items: Tensor, rng: np.random.Generator
    ) -> Tensor:
        """Each example's mean cross-entropy, among the items that its user has not been seen with.

        In a large catalogue, a uniform sample stands for the items that are nobody's target.
        """
        column, size = self.history.column[batch.use], len(items)
        offsets = self.popularity + self.item_bias
        if size > 2 * _SAMPLED_ITEMS:
            targets = np.unique(column[batch.is_target])
            rest = np.delete(np.arange(size), targets)
            sample = rng.permutation(rest)[:_SAMPLED_ITEMS]
            chosen, places = np.r_[targets, sample], np.full(size, NONE)
            places[chosen] = np.arange(len(chosen))
            column, items = places[column], items[self.tensor(chosen)]
            offsets = offsets[:, self.tensor(chosen)]
            offsets[:, len(targets) :] += math.log(max(len(rest), 1) / max(len(sample), 1))
        period = functional.one_hot(self.tensor(batch.periods), len(offsets))
        logits = torch.cat([users, period], 1) @ torch.cat([items.T, offsets])
        seen = batch.is_seen & (column != NONE)
        with torch.no_grad():
            logits[self.tensor(batch.row[seen]), self.tensor(column[seen])] = -torch.inf
        row, target = self.tensor(batch.row[batch.is_target]), self.tensor(column[batch.is_target])
        surprise = -logits.log_softmax(1)[row, target]
        return surprise.new_zeros(len(users)).index_add(0, row, surprise) / row.bincount()

    def scorer(self) -> Scorer:
        bias = array(self.item_bias)
        if self.options["debias"] == "pda":
            bias = bias + log_forecast(self.history)
        with torch.no_grad():
            return self.factors().shifted(bias)

    def validate(self, worker: Worker) -> float | None:
        if self.valid is None:
            return None
        # Taste alone is not meant to predict the next period, so PD is stopped where PDA is best.
        scorer = self.scorer()
        if self.options["debias"] == "pd":
            scorer = scorer.shifted(log_forecast(self.history))
        return -self.valid.ndcg(scorer)

    def table(self, rows: int) -> nn.Parameter:
        return nn.Parameter(0.05 * torch.randn(rows, self.width))

    def tensor(self, values: np.ndarray) -> Tensor:
        kind = torch.int64 if values.dtype.kind == "i" else None
        return torch.tensor(values, dtype=kind, device=self.item_bias.device)

    def trait_sums(self, traits: np.ndarray) -> Tensor:
        """The summed vectors of tokens [N, traits]: [N, D]."""
        slots = self.history.slots[traits]
        known = slots != NONE
        starts = np.cumsum(known.sum(axis=1)) - known.sum(axis=1)
        bags = self.tensor(slots[known]), self.token_vectors, self.tensor(starts)
        return functional.embedding_bag(*bags, mode="sum")


class Neural(Model):
    """A `Ranker` as a model. A refit runs for as many epochs as validated best."""

    cooperative = True

    def __init__(self, ranker: type[Ranker]) -> None:
        self.ranker = ranker

    def train(self, trial: Trial, options: Options) -> Trained:
        history, examples = trial.history, len(Examples(trial.history))
        batch_size = int(np.clip(examples // 128, 128, 1024))
        steps = history.settings.steps
        epoch_examples = min(examples, math.ceil(steps / _CHECKS) * batch_size)
        epochs = min(math.ceil(steps / math.ceil(epoch_examples / batch_size)), 100)
        every = math.ceil(epochs / _CHECKS)
        schedule = Schedule(
            epochs=options.get("epochs", epochs),
            batch_size=batch_size,
            learning_rate=self.ranker.learning_rate,
            weight_decay=self.ranker.weight_decay,
            anneal=True,
            patience=4 * every if trial.valid else None,
            validate_every=every,
            epoch_examples=epoch_examples,
        )
        name = f"{trial.name} {options.get('fairness', '')}".strip()
        fitted = fit(
            trial.worker,
            name,
            lambda: self.ranker(history, options, trial.valid),
            schedule,
            trial.seed,
        )
        weights = {name: array(tensor) for name, tensor in fitted.task.state_dict().items()}
        return Trained(options | {"epochs": fitted.epochs}, weights)

    def restore(self, history: History, trained: Trained) -> Any:
        ranker = self.ranker(history, trained.options)
        ranker.load_state_dict({name: torch.tensor(w) for name, w in trained.weights.items()})
        return ranker.eval().requires_grad_(False)

    def scorer(self, history: History, trained: Trained) -> Scorer:
        return self.restore(history, trained).scorer()


def array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy()
