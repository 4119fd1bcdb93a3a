"""Network TMLE beside MossSpider, and its time and memory on ever larger graphs with hubs.

MossSpider needs older libraries than ours, so it gets an environment of its own:

    python -m venv moss && moss/bin/pip install mossspider==0.0.3 networkx==2.8.8 'pandas<3'
    python -m benchmarks.policy_speed --mossspider moss/bin/python
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.harness import heavy_tailed_edges, race
from benchmarks.policy_coverage import MODELS, World
from spillover.simulators.epidemic.population import draw_population
from spillover_graphlib.graph.csr import Graph, aggregate
from spillover_graphlib.settings import Settings
from spillover_graphlib.settings.policy import PolicySettings
from spillover_training.policy.estimate import Analysis
from spillover_training.policy.own_tables import read_study
from spillover_training.policy.policies import Policy
from spillover_training.policy.study import Course, Study

P = 0.35
SCALED_PS = (0.2, 0.35, 0.5)
EDGES_PER_NODE = 1.17
HUB_SHARE = 100_000 / 2_187_334


def write_tables(folder: Path, users: int) -> None:
    world = World(draw_population(users, "uniform", np.random.default_rng(0)).graph, 0)
    seen = world.draw(np.random.default_rng(1)).observed
    columns = {"id": np.arange(users), "W": world.w, "A": seen.treatment[0], "Y": seen.outcome[0]}
    pd.DataFrame(columns).astype(int).to_csv(folder / "units.csv", index=False)
    edges = pd.DataFrame(world.graph.edge_index().T, columns=["source", "target"])
    edges[edges["source"] < edges["target"]].to_csv(folder / "edges.csv", index=False)


def beside_mossspider(python: str, folder: Path) -> pd.DataFrame:
    """The same files and models on both sides, to an estimate and both variances."""
    models = MODELS["both right"]
    overrides = models | {"count_distribution": "poisson", "model": "glm"}
    settings = Settings().updated({"policy": overrides})
    tables = folder / "units.csv", folder / "edges.csv"

    def estimate() -> float:
        study = read_study(*tables, settings, treatment="A", outcome="Y")
        return Analysis(study, settings.policy, [Policy("all", P)], 0).tmle()[0].value

    def process(*command: object) -> tuple[float, str]:
        began = time.perf_counter()
        output = subprocess.check_output([str(word) for word in command], text=True)
        return time.perf_counter() - began, output

    ours = {"estimate": estimate(), **race({"seconds": estimate}, 5)}
    ours["with start-up"], _ = process(
        *(Path(sys.executable).with_name("spillover"), "policy", "--lake", folder / "lake"),
        *("--units", tables[0], "--edges", tables[1], "--treatment", "A", "--outcome", "Y"),
        *("--p", P, "--set", "policy.shifts=[]"),
        *(f"--set=policy.{key}={value}" for key, value in overrides.items()),
    )
    script = Path(__file__).with_name("policy_mossspider.py")
    seconds, output = process(python, "-Wignore", script, folder, P, json.dumps(models))
    theirs = json.loads(output.splitlines()[-1]) | {"with start-up": seconds}
    rows = pd.DataFrame({"Spillover": ours, "MossSpider": theirs}).T
    rows.loc["ratio"] = (rows.loc["MossSpider"] / rows.loc["Spillover"]).drop("estimate")
    return rows


def hub_study(nodes: int) -> tuple[Study, list[float]]:
    """A retweet-like graph with three more hubs, every node a unit; and the true values."""
    rng, size = np.random.default_rng(0), round(HUB_SHARE * nodes)
    hubs = [np.stack([rng.choice(nodes, size, replace=False), [hub] * size]) for hub in (1, 2, 3)]
    edges = np.hstack([heavy_tailed_edges(nodes, round(EDGES_PER_NODE * nodes), rng), *hubs])
    graph = Graph.from_edges(*edges, nodes)
    w = rng.standard_normal((nodes, 3), np.float32)
    treated = (rng.random(nodes) < expit(w[:, 0] / 2 - 0.6)).astype(np.float32)
    share = aggregate(treated[:, None], graph.indptr, graph.indices, mean=True)[:, 0]
    base = 0.15 + 0.3 * expit(w[:, 0] + w[:, 1])
    outcome = (rng.random(nodes) < base + 0.2 * treated + 0.2 * share).astype(np.float32)
    study = Study(
        graph=graph,
        covariates={"W": w[None]},
        observed=Course(treated[None], outcome[None], np.ones((1, len(graph.indices)), bool)),
        treatment="A",
        outcome="Y",
    )
    return study, [base.mean() + 0.2 * p * (1 + (graph.degrees() > 0).mean()) for p in SCALED_PS]


def measure(nodes: int) -> dict[str, float]:
    """In a process of its own, so that the peak memory is this graph's."""
    policies = [Policy("all", p) for p in SCALED_PS]
    Analysis(hub_study(2000)[0], PolicySettings(), policies, 0).tmle()
    idle = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    study, truths = hub_study(nodes)
    began = time.process_time()
    estimates = Analysis(study, PolicySettings(), policies, 0).tmle()
    seconds, edges = time.process_time() - began, len(study.graph.indices) // 2
    added = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - idle) * 1024
    return {
        "nodes": nodes,
        "edges": edges,
        "largest hub": study.graph.degrees().max(),
        "CPU seconds": seconds,
        "µs/edge": 1e6 * seconds / edges,
        "added GB": added / 1e9,
        "bytes/edge": round(added / edges),
        "largest error": max(abs(e.value - t) for e, t in zip(estimates, truths, strict=True)),
        "largest se": max(estimate.se for estimate in estimates),
    }


def scaling(sizes: Sequence[int]) -> pd.DataFrame:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        return pd.DataFrame(pool.map(measure, sizes))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--mossspider", metavar="PYTHON", help="without it, only the scaling")
    parser.add_argument("--users", type=int, default=2000)
    parser.add_argument("--sizes", nargs="*", type=int, default=[136_708, 546_834, 2_187_334])
    options = parser.parse_args()
    if options.mossspider:
        with tempfile.TemporaryDirectory() as folder:
            write_tables(Path(folder), options.users)
            rows = beside_mossspider(options.mossspider, Path(folder))
        print(f"N = {options.users:,}, one policy\n{rows.round(4).to_string(na_rep='')}\n")
    if options.sizes:
        rows = scaling(options.sizes).round(4)
        print(f"{len(SCALED_PS)} policies, with latent variances\n{rows.to_string(index=False)}")


if __name__ == "__main__":
    main()
