"""Error of the unit effects on ACIC, IHDP and BlogCatalog, through the command with defaults.

python -m benchmarks.effects_accuracy [--draws 10]
"""

import argparse
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.harness import DATA
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.settings import Settings
from spillover_training.effects.findings import HEADLINE
from spillover_training.effects.job import effects


def score(units, edges=None):
    """√PEHE in and out of sample, and the errors of the average effects."""
    truth = units.set_index(units["id"].astype(str))["true_effect"]
    with TemporaryDirectory() as folder:
        given = units.drop(columns="true_effect")
        options = {"units": given, "edges": edges, "treatment": "t", "outcome": "y"}
        result = effects(Lake(folder), Settings(), name="draw", **options)
        predicted = result["unit_effects"].set_index("unit_id")
        estimates = result["effects"].query("estimand == 'ate'").set_index("estimator")["estimate"]
    errors = predicted[["effect", "effect_out_of_sample"]].sub(truth, axis=0)
    # The first three are for the units with overlap, and the others for all units.
    trimmed = estimates.filter([HEADLINE, "dgrl", "drl"])
    trimmed -= truth[predicted.index[predicted["in_headline"]]].mean()
    whole = estimates.filter(["aipw", "difference_in_means"]) - truth.mean()
    return pd.concat(
        [
            np.sqrt((errors**2).mean()).add_prefix("√PEHE of "),
            pd.concat([trimmed, whole]).abs().add_prefix("ATE error of "),
            pd.Series(
                {
                    "share with overlap": predicted["in_headline"].mean(),
                    "headline against all units": abs(estimates[HEADLINE] - truth.mean()),
                }
            ),
        ]
    )


def show(name, tables, edges=None):
    scores = pd.DataFrame(score(units, edges) for units in tables)
    print(f"{name}, {len(scores)} draws\n{scores.mean().round(3).to_string()}")
    print("√PEHE by draw:", *scores["√PEHE of effect"].round(2), end="\n\n", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=10, help="of BlogCatalog")
    options = parser.parse_args()
    show("ACIC 2016", map(pd.read_parquet, sorted(DATA.glob("acic/draw_*.parquet"))))
    show("IHDP", map(pd.read_csv, sorted(DATA.glob("ihdp/ihdp_*.csv"))))
    draws, edges, features = (
        pd.read_parquet(DATA / "blogcatalog" / f"{name}.parquet")
        for name in ("draws", "edges", "features")
    )
    blogs = (
        draws[draws["draw"] == draw].drop(columns="draw").merge(features, on="id")
        for draw in range(options.draws)
    )
    show("BlogCatalog", blogs, edges)


if __name__ == "__main__":
    main()
