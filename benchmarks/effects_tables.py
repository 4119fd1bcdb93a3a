"""Coverage of `effects` on tables that are built to mislead it, through the command.

python -m benchmarks.effects_tables [--seeds 20] [--first 0] [WORLD ...]
"""

import argparse
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.effects_worlds import WORLDS
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.settings import Settings
from spillover_training.effects.findings import HEADLINE
from spillover_training.effects.job import effects


def run(name, seed):
    world = WORLDS[name](np.random.default_rng(seed))
    with TemporaryDirectory() as folder:
        options = {"units": world.units, "treatment": "t", "outcome": "y"} | world.options
        result = effects(Lake(folder), Settings(), name=name, **options)
        row = result["effects"].set_index(["estimator", "estimand"]).loc[HEADLINE, world.estimand]
        flagged = result["checks"]["passed"].eq(False).any()
    return {
        "error": row["estimate"] - world.truth,
        "standard_error": row["standard_error"],
        "covered": row["ci_low"] <= world.truth <= row["ci_high"],
        "flagged": flagged,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", nargs="*", default=list(WORLDS), metavar="WORLD")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    options = parser.parse_args()
    for name in options.worlds:
        rows = pd.DataFrame(run(name, options.first + seed) for seed in range(options.seeds))
        print(
            f"{name}: covered {rows['covered'].sum()} of {len(rows)}, "
            f"bias {rows['error'].mean():+.3f}, spread {rows['error'].std():.3f}, "
            f"standard error {rows['standard_error'].mean():.3f}, flagged {rows['flagged'].sum()}",
            flush=True,
        )


if __name__ == "__main__":
    main()
