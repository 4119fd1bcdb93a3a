"""How often a panel's 95% intervals cover, and how often its test of trends fires.

    python -m benchmarks.panel_coverage [--runs 400] [--worlds balanced,clusters]

The truth is the mean, over all runs, of the true effect on the rows that an estimate is for.
"""

import argparse

import numpy as np

from benchmarks.panel_worlds import World
from spillover_training.effects.panels import design
from spillover_training.effects.panels.group_time import NOT_YET

WORLDS = {
    "balanced": World(),
    "unbalanced": World(missing=0.2),
    "fixed": World(fixed=3),
    "varying": World(varying=True, missing=0.1),
    "clusters": World(units=400, cluster_size=10),
    "none_never": World(never=0),
    "small": World(units=50, fixed=2),
    "few_treated": World(units=50, never=0.84),
    "drifting": World(drift=0.2),
}


def run(world: World, seed: int) -> np.ndarray:
    """The truth, estimate and interval of three figures: rows [3, 4]; and a row for the test."""
    panel, effect = world.draw(np.random.default_rng(seed))
    imputed, by_cell = design.imputation_study(panel), design.group_time_study(panel, NOT_YET)
    time = np.arange(world.periods)[:, None]
    used = panel.seen & panel.treated & (time < panel.start.max())
    paired = used & panel.seen[panel.start - 1, np.arange(world.units)]
    second = next(row for row in imputed.event_study if row["event_time"] == 1)
    rows = [
        [effect[where].mean(), row["estimate"], row["ci_low"], row["ci_high"]]
        for row, where in (
            (imputed.effects[0], used),
            (second, used & (time == panel.start + 1)),
            (by_cell.find(NOT_YET, "att"), paired),
        )
    ]
    return np.array([*rows, [bool(imputed.facts["refuted_by"])] * 4])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--worlds", default=",".join(WORLDS))
    options = parser.parse_args()
    print("world: coverage (bias) of the headline, event time 1 and group-time; no headline")
    for name in options.worlds.split(","):
        results = np.array([run(WORLDS[name], seed) for seed in range(options.runs)])
        truth, estimate, low, high = results[:, :3].transpose(2, 0, 1)
        truth = truth.mean(axis=0)
        covered, bias = (
            ((low <= truth) & (truth <= high)).mean(axis=0),
            estimate.mean(axis=0) - truth,
        )
        figures = ", ".join(f"{c:.1%} ({b:+.3f})" for c, b in zip(covered, bias, strict=True))
        print(f"{name}: {figures}; {results[:, 3, 0].mean():.1%}", flush=True)


if __name__ == "__main__":
    main()
