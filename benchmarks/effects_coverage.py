"""Coverage and bias of `effects` over simulated studies whose truth is known.

python -m benchmarks.effects_coverage [--studies 500] [--violations 25] [--thin 0] [--users 1000]
"""

import argparse
from itertools import cycle, islice

import pandas as pd

from benchmarks.effects_study import analyse
from spillover.simulators.study import simulate_study
from spillover_graphlib.errors import Unanswerable
from spillover_training.effects.findings import HEADLINE

SCENARIOS = {
    "homophily": {},
    "spillover": {"spillover": 1.0},
    "null": {"effect": 0.0},
    "repeated authors": {"posts": 2.0, "spillover": 0.5},
    "sparse, weak homophily": {"degree": 3.0, "homophily": 0.3, "spillover": 0.5},
}
VIOLATIONS = {
    "hidden, Γ = 1.5": {"hidden": 1.5},
    "hidden, Γ = 3": {"hidden": 3.0},
    "selection into posting": {"selection": 0.5},
}
THIN = {"about 27 treated authors": {"rarity": 35.0, "posts": 3.0}}
WITHOUT_GRAPH = ("matching", "matching_replacement", "matching_caliper", "ipw", "aipw")


def run(scenario, design, users, seed, networks):
    """A row for each estimate, with its error and whether its interval covers the truth.

    A study that the command would decline has no rows.
    """
    simulated = simulate_study(users, seed, **design)
    try:
        analysis = analyse(simulated, seed, networks)
    except Unanswerable:
        return None
    analysis.add_network_effects()
    analysis.add_classical({})
    posts = simulated.posts
    among = posts[analysis.overlap.included]
    direct = among["effect"][among["exposure"].notna()].mean()
    truths = {
        "ate": simulated.effect,
        "att": posts["effect"][posts["treated"]].mean(),
        "direct": direct,
        "spillover": simulated.spillover,
        "total": direct + simulated.spillover,
    }
    bounds = analysis.robustness().tan_bounds(design.get("hidden", 1))
    rows = pd.DataFrame(analysis.findings.effects).assign(scenario=scenario, seed=seed)
    truth = rows["estimand"].map(truths)
    return rows.assign(
        error=rows["estimate"] - truth,
        covered=truth.between(rows["ci_low"], rows["ci_high"]),
        bounded=bounds["low"] <= simulated.effect <= bounds["high"],
        bounded_with_interval=bounds["ci_low"] <= simulated.effect <= bounds["ci_high"],
    )


def tabulate(rows, by, **extra):
    return rows.groupby(by, sort=False).agg(
        studies=("error", "size"),
        bias=("error", "mean"),
        spread=("error", "std"),
        standard_error=("standard_error", "mean"),
        coverage=("covered", "mean"),
        **extra,
    )


def compare(rows):
    pooled = tabulate(rows, ["estimator", "estimand"])
    print(pooled.round(3).to_string(), end="\n\n")
    print(tabulate(rows[rows["headline"]], "scenario").round(3).to_string(), end="\n\n")
    best = pooled.loc[list(WITHOUT_GRAPH), "bias"].abs().min()
    ratio = abs(pooled.loc[(HEADLINE, "ate"), "bias"]) / best
    print(f"headline bias / least bias without the graph: {ratio:.2f}\n", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=500)
    parser.add_argument("--violations", type=int, default=25, help="studies for each violation")
    parser.add_argument("--thin", type=int, default=0, help="studies with few treated authors")
    parser.add_argument("--users", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="the first study's")
    parser.add_argument("--ridges-only", action="store_true", help="leave the other learners out")
    options = parser.parse_args()
    networks = () if options.ridges_only else ("boosting", "dgrl")

    def run_all(scenarios, count):
        plan = enumerate(islice(cycle(scenarios.items()), count), options.seed)
        return pd.concat(run(*scenario, options.users, seed, networks) for seed, scenario in plan)

    if options.studies:
        compare(run_all(SCENARIOS, options.studies))
    if options.thin:
        compare(run_all(THIN, options.thin))
    if options.violations:
        rows = run_all(VIOLATIONS, options.violations * len(VIOLATIONS))
        extra = {name: (name, "mean") for name in ("bounded", "bounded_with_interval")}
        print(tabulate(rows[rows["headline"]], "scenario", **extra).round(3).to_string())


if __name__ == "__main__":
    main()
