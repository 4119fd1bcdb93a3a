"""Test NDCG@20 of a default run on MovieLens-100k, politicians and stocknet's hashtags.

    python -m benchmarks.recommend_accuracy [movielens] [politicians] [stocknet] [--lake DIR]

`--lake` names a lake in which stocknet has been built already; otherwise Spark builds one.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.harness import DATA
from benchmarks.recommend_data import built_lake, movielens
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.settings import Settings
from spillover_training.recommend.job import recommend

TARGETS = {"movielens": "served ≥ 0.46", "politicians": "served ≥ 0.36", "stocknet": "≥ 1.15×"}


def run(name, folder, built):
    if name == "stocknet":
        lake = Lake(built) if built else built_lake(folder, DATA / "dumps" / "stocknet")
        return recommend(lake, Settings(), name="benchmark")
    if name == "movielens":
        return recommend(Lake(folder), Settings(), interactions=movielens())
    tables = {"interactions": DATA / name / "retweets.csv", "users": DATA / name / "users.csv"}
    return recommend(Lake(folder), Settings(), group="party", **tables)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", default=list(TARGETS))
    parser.add_argument("--lake")
    arguments = parser.parse_args()
    for name in arguments.data:
        with tempfile.TemporaryDirectory() as folder:
            result = run(name, Path(folder), arguments.lake)
            metrics = result["recommendation_metrics"]
        wanted = "split == 'test' and slice == 'all' and metric == 'ndcg@20'"
        ndcg = metrics.query(wanted).set_index("model")[["value", "ci_low", "ci_high"]]
        served, values = result.facts["served"], ndcg["value"]
        best = values[["popularity", "ease", "ials"]].max()
        print(ndcg.sort_values("value").round(3).to_string())
        print(
            f"{name}: {served} is served, with {values[served]:.3f}, {values[served] / best:.3f}× "
            f"the best baseline (target {TARGETS[name]}); Attention Fair alone has "
            f"{values['attention_fair'] / best:.1%} of that baseline\n"
        )
