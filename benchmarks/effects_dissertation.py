"""The dissertation's Tables 7 to 11, on its semi-synthetic design and over replications.

python -m benchmarks.effects_dissertation [--replications 5] [--users 10000 100000]

Models are fitted on three quarters of the users; the rest are out of sample.
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.effects_study import SETTINGS, observe
from spillover.simulators.study import simulate_dissertation
from spillover_training.effects.designs.classical import Classical
from spillover_training.effects.designs.matching import match, pair_weights
from spillover_training.effects.diagnostics.balance import balance
from spillover_training.effects.learners.features import Block
from spillover_training.effects.learners.link_network import gnn_embeddings
from spillover_training.effects.learners.networks import OutcomeNetwork, train
from spillover_training.runtime.worker import Worker
from spillover_training.stats import glm, linear

_RIVALS = {
    ("matching_replacement", "att"): "matching",
    ("ipw", "ate"): "IPW",
    ("aipw", "ate"): "AIPW",
}


def balance_rows(users, seed):
    """Table 7: balance of the propensity score. Its treatment is confounded, as in real data."""
    study = observe(simulate_dissertation(users, seed, confounded=True), seed)
    gnn = gnn_embeddings(Worker(), study.graph, study.node_features, SETTINGS, seed)
    for features, embeddings in (("without GNN", None), ("with GNN", gnn)):
        score = Classical.fit(study, embeddings).propensity
        stages = {"after matching": pair_weights(match(score, study.treated, seed), users)}
        yield from balance([(features, score)], study.treated, stages)


def error_rows(study, effects, seed):
    """Each estimator's error against the truth for its own estimand, and any √PEHE."""
    samples = {"in": np.flatnonzero(study.fold != 0), "out": np.flatnonzero(study.fold == 0)}
    known, treated = samples["in"], study.treated
    x = study.features[:, study.blocks <= Block.OWN]
    logits = linear.predict(x, glm.fit_logit(x, treated, known))
    arms = linear.predict(
        x, linear.fit_arms_plainly(x[known], study.outcome[known], treated[known])
    )
    scale = study.outcome[known].std()
    y = (study.outcome - study.outcome[known].mean()) / scale
    predicted = {"least squares": np.diff(arms)[:, 0]}
    for name in ("DRL", "DGRL"):
        build = partial(OutcomeNetwork, study, known, SETTINGS, name == "DGRL", seed, y, logits)
        network = train(Worker(), name, build, len(known), SETTINGS, seed)
        predicted[name] = scale * np.diff(network.predict())[:, 0]
    for sample, rows in samples.items():
        truths = {"ate": effects[rows].mean(), "att": effects[rows][treated[rows]].mean()}
        classical = Classical(study.subset(rows), expit(logits[rows]), arms[rows])
        for name, estimand, estimate in classical.estimates(SETTINGS.caliper, seed):
            if (name, estimand) in _RIVALS:
                yield _RIVALS[name, estimand], sample, estimate.value - truths[estimand], np.nan
        for name, values in predicted.items():
            errors = (values - effects)[rows]
            yield name, sample, errors.mean(), np.sqrt(np.square(errors).mean())


def replicate(users, seed):
    simulated = simulate_dissertation(users, seed)
    study, effects = observe(simulated, seed), simulated.posts["effect"].to_numpy()
    matched = np.sort(match(Classical.fit(study).propensity, study.treated, seed).ravel())
    for stage, rows in (("after matching", matched), ("before matching", np.arange(users))):
        yield from ((stage, *row) for row in error_rows(study.subset(rows), effects[rows], seed))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=5)
    parser.add_argument("--users", type=int, nargs=2, default=[10_000, 100_000])
    options = parser.parse_args()
    seeds = range(options.replications)
    rows = pd.DataFrame(row for seed in seeds for row in balance_rows(options.users[1], seed))
    means = rows.groupby(["covariate", "stage"], sort=False)[["smd", "variance_ratio", "ecdf_mean"]]
    print(f"Table 7: {options.users[1]:,} users\n{means.mean().round(4).to_string()}", flush=True)
    numbers = iter(range(8, 12))
    for users in options.users:
        errors = [row for seed in seeds for row in replicate(users, seed)]
        frame = pd.DataFrame(errors, columns=["stage", "estimator", "sample", "error", "pehe"])
        for stage, rows in frame.groupby("stage"):
            table = rows.groupby(["estimator", "sample"], sort=False).agg(
                MAE=("error", lambda e: e.abs().mean()),
                RMSE=("error", lambda e: np.sqrt((e**2).mean())),
                root_PEHE=("pehe", "mean"),
            )
            shown = table.unstack().round(3).to_string()
            print(f"\nTable {next(numbers)}: {users:,} users, {stage}\n{shown}", flush=True)


if __name__ == "__main__":
    main()
