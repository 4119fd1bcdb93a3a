"""Every model on simulated elections: Recall, HR, NDCG, AUC, parity and equal opportunity.

    python -m benchmarks.recommend_baselines [--users 10000 20000 50000] [--lakes DIR ...]

`--lakes` compares them on lakes that are built already, under the run name `baselines`.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.recommend_data import built_lake
from spillover.simulators.tweets import simulate_tweets
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.settings import Settings
from spillover_training.recommend.job import recommend

METRICS = ["recall@20", "hr@20", "ndcg@20", "auc", "demographic_parity@20", "equal_opportunity@20"]


def compare(lake):
    result = recommend(lake, Settings().updated({"recommend.models": "all"}), name="baselines")
    metrics = result["recommendation_metrics"].query("split == 'test' and slice == 'all'")
    return metrics.assign(size=f"{result.facts['users']:,} users")


def simulated(users):
    with tempfile.TemporaryDirectory() as folder:
        simulate_tweets(Path(folder, "dumps"), users=users)
        return compare(built_lake(Path(folder, "lake"), Path(folder, "dumps")))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, nargs="+", default=[10_000, 20_000, 50_000])
    parser.add_argument("--lakes", type=Lake, nargs="+")
    arguments = parser.parse_args()
    runs = map(compare, arguments.lakes) if arguments.lakes else map(simulated, arguments.users)
    rows = pd.concat(runs)
    for metric in METRICS:
        table = rows[rows["metric"] == metric].pivot(index="model", columns="size", values="value")
        print(f"\n{metric}\n{table.round(4).to_string()}")
