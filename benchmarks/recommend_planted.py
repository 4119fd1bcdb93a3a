"""Fairness with a planted 15% minority, and PD and PDA under planted popularity drift.

python -m benchmarks.recommend_planted [minority] [drift] [--seeds 5]
"""

import argparse

import numpy as np
import pandas as pd

from spillover.simulators.interactions import planted_drift, planted_minority
from spillover_graphlib.settings import Settings
from spillover_training.recommend.data.from_tables import read_tables
from spillover_training.recommend.data.history import History
from spillover_training.recommend.evaluation.heldout import HeldOut
from spillover_training.recommend.models.base import Trial
from spillover_training.recommend.models.neural.attention_fair import AttentionFair
from spillover_training.recommend.serving.debias import log_forecast
from spillover_training.runtime.worker import Worker

MODEL = AttentionFair()


def fitted(planted, seed, group=None, **overrides):
    """Attention Fair, tuned on validation and refitted as the job does it, with both splits."""
    settings = Settings(seed=seed).updated({"recommend": overrides})
    users = planted.users if group else None
    corpus, keys, *_ = read_tables(settings, planted.interactions, users, None, group)
    early, late = (
        History(corpus, at, settings.recommend) for at in (corpus.valid_from, corpus.test_from)
    )
    valid = HeldOut(early, corpus.test_from, 4000, seed)
    tuned = MODEL.tune(Trial(Worker(), "valid", early, seed, valid), valid)
    trained = MODEL.train(Trial(Worker(), "test", late, seed), tuned.options)
    splits = (
        (valid, MODEL.scorer(early, tuned)),
        (HeldOut(late, np.inf, 50_000, seed), MODEL.scorer(late, trained)),
    )
    return *splits, trained, keys


def minority(seeds):
    variants = {
        "no fairness": {"fairness_weights": [0]},
        "the loss alone": {"group_as_input": False},
        "the loss, and the group as input (default)": {},
    }
    rows = []
    for seed in range(seeds):
        planted = planted_minority(seed=seed)
        for name, overrides in variants.items():
            _, (test, scorer), trained, _ = fitted(planted, seed, "group", **overrides)
            marks = test.mark(scorer)
            many, few = (marks.recall[test.groups == group].mean() for group in (0, 1))
            rows.append(
                (name, marks.ndcg.mean(), many, few, abs(many - few), trained.options["fairness"])
            )
    columns = ["variant", "ndcg", "majority recall", "minority recall", "gap", "λ"]
    means = pd.DataFrame(rows, columns=columns).groupby("variant", sort=False).mean()
    for figure in ("gap", "ndcg"):
        means[f"{figure} ratio"] = means[figure] / means[figure].iloc[0]
    print(f"Planted minority, test means over {seeds} seeds (targets: gap ≤ 0.5, ndcg ≥ 0.97)")
    print(means.round(3).to_string())


def taste_recovery(test, scorer, planted, keys):
    """The mean over users of the rank correlation between scores and planted tastes."""
    items = np.array(keys.tokens.take(test.history.catalogue).to_pylist(), int)
    users = np.array(keys.users.take(test.users).to_pylist(), int)
    scores = np.vstack([block.copy() for _, block in scorer.blocks(test.users)])
    ranks = (
        pd.DataFrame(table).rank(axis=1) for table in (scores, planted.tastes[users][:, items])
    )
    return next(ranks).corrwith(next(ranks), axis=1).mean()


def drift(seeds):
    rows = []
    for seed in range(seeds):
        planted = planted_drift(seed=seed)
        (valid, early), (test, plain), _, keys = fitted(planted, seed, debias="none")

        def boosted(scorer, held, power):
            return scorer.shifted(power * log_forecast(held.history))

        # The rival gets the power of popularity that validates best.
        power = max(np.arange(1, 13) / 8, key=lambda p: valid.ndcg(boosted(early, valid, p)))
        scorers = {"plain": plain, "plain × recent popularity": boosted(plain, test, power)}
        scorers["PD"] = fitted(planted, seed, debias="pd")[1][1]
        scorers["PDA"] = fitted(planted, seed, debias="pda")[1][1]
        for name, scorer in scorers.items():
            rows.append((name, taste_recovery(test, scorer, planted, keys), test.ndcg(scorer)))
    columns = ["model", "correlation with tastes", "next period's ndcg"]
    print(f"Planted drift, test means over {seeds} seeds")
    print(
        pd.DataFrame(rows, columns=columns).groupby("model", sort=False).mean().round(3).to_string()
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=["minority", "drift"])
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    for study in arguments.studies:
        {"minority": minority, "drift": drift}[study](arguments.seeds)
