"""What the neural recommenders share: a softmax over the catalogue, trained by the one loop."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from spillover_training.recommend.data.corpus import NONE
from spillover_training.recommend.data.history import History
from spillover_training.recommend.evaluation.heldout import HeldOut
from spillover_training.recommend.models.base import Model, Options, Trained, Trial
from spillover_training.recommend.models.neural.examples import Batch, Examples
from spillover_training.recommend.serving.debias import log_forecast, log_popularity
from spillover_training.recommend.serving.scoring import Scorer
from spillover_training.runtime.loop import Schedule, Task, fit
from spillover_training.runtime.worker import Worker

_SAMPLED_ITEMS = 1024
_LARGEST_BATCH = 512
_EPOCHS = 12
"""On large data, the steps are cut into this many epochs."""
_CHECKS = 4
_PRIOR_USES = 8000
"""Weight decay is this over the number of uses, as a prior counts for less with more data."""


class SoftmaxLoss(torch.autograd.Function):
    """Each row's mean cross-entropy [B] under softmax(users @ items.T), without the seen items.

    `seen` and `targets` are (rows, columns). One [B, items] array serves both passes.
    """

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        users, items, seen, (row, column) = inputs
        logits = users @ items.T
        logits[seen] = -torch.inf
        shares = 1 / row.bincount()[row]
        wanted = logits.new_zeros(len(users)).index_add_(0, row, shares * logits[row, column])
        peaks = logits.amax(1, keepdim=True)
        odds = logits.sub_(peaks).clamp_(min=-30).exp_()
        totals = odds.sum(1)
        odds[row, column] -= shares * totals[row]
        ctx.save_for_backward(users, items, odds, totals)
        return peaks[:, 0] + totals.log() - wanted

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        users, items, surplus, totals = ctx.saved_tensors
        scale = (gradients[0] / totals)[:, None]
        return scale * (surplus @ items), surplus.T @ (scale * users), None, None


class Ranker(Task):
    """Embeds users and items; their product is a logit. Subclasses say how users are embedded."""

    learning_rate = 0.02
    dropout = 0.2
    power = 0.5
    """An example with n targets weighs n to this power, so that heavy users do not drown others."""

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
        kept = (rng.random(users.shape, np.float32) >= self.dropout) / np.float32(1 - self.dropout)
        losses = self._ranking_losses(batch, users * self.tensor(kept), items, rng)
        sizes = np.bincount(batch.row[batch.is_target]) ** self.power
        mean = losses @ self.tensor((sizes / sizes.sum()).astype(np.float32))
        return mean + self.penalty(batch, users, items, losses)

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
            column, picked = places[column], self.tensor(chosen)
            items, offsets = items.index_select(0, picked), offsets.index_select(1, picked)
            offsets[:, len(targets) :] += math.log(max(len(rest), 1) / max(len(sample), 1))
        period = functional.one_hot(self.tensor(batch.periods), len(offsets))
        seen, wanted = (
            (self.tensor(batch.row[uses]), self.tensor(column[uses]))
            for uses in (batch.is_seen & (column != NONE), batch.is_target)
        )
        sides = torch.cat([users, period], 1), torch.cat([items, offsets.T], 1)
        return SoftmaxLoss.apply(*sides, seen, wanted)

    def scorer(self, factors: Scorer | None = None) -> Scorer:
        """With the items' biases added to `factors`; by default, to its own."""
        bias = array(self.item_bias)
        if self.options["debias"] == "pda":
            bias = bias + log_forecast(self.history)
        with torch.no_grad():
            return (factors or self.factors()).shifted(bias)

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
    """A `Ranker` as a model. A refit trains as far as validated best."""

    cooperative = scores_logits = True

    def __init__(self, ranker: type[Ranker]) -> None:
        self.ranker = ranker

    def train(self, trial: Trial, options: Options) -> Trained:
        history, examples = trial.history, len(Examples(trial.history))
        batch_size = int(np.clip(examples // 128, 128, _LARGEST_BATCH))
        steps = history.settings.steps
        epoch_examples = min(examples, math.ceil(steps / _EPOCHS) * batch_size)
        epochs = min(math.ceil(steps / math.ceil(epoch_examples / batch_size)), 100)
        schedule = Schedule(
            epochs=options.get("epochs", epochs),
            batch_size=batch_size,
            learning_rate=self.ranker.learning_rate,
            weight_decay=float(np.clip(_PRIOR_USES / len(history.user), 0.02, 0.6)),
            anneal=True,
            validate_every=math.ceil(epochs / _CHECKS),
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
        refit = _annealed_epochs(fitted.epochs, schedule.epochs)
        return Trained(options | {"epochs": refit}, weights)

    def restore(self, history: History, trained: Trained) -> Any:
        ranker = self.ranker(history, trained.options)
        ranker.load_state_dict({name: torch.tensor(w) for name, w in trained.weights.items()})
        return ranker.eval().requires_grad_(False)

    def scorer(self, history: History, trained: Trained) -> Scorer:
        return self.restore(history, trained).scorer()


def _annealed_epochs(done: int, planned: int) -> int:
    """The length of a whole cosine whose learning rates sum to those of a longer one cut short."""
    return round(done + planned / math.pi * math.sin(math.pi * done / planned))


def array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy()
