"""The DeepNetTMLE study: every estimator's bias and coverage on simulated epidemics.

The default run is the paper's, on its six graphs. `--diseases` changes the simulator's
coefficients, of which no estimator is told. `--out` keeps every policy's figures as CSV. The
scenario `Defaults` is ours: default models, and of the epidemic nothing but its final outcome.
"""

import argparse
import math
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.harness import DATA
from spillover.simulators.epidemic.outbreak import Disease, Outbreak, run_outbreak, true_value
from spillover.simulators.epidemic.population import Population
from spillover.simulators.epidemic.tables import outbreak_tables
from spillover_graphlib.graph.csr import Graph
from spillover_graphlib.settings import Settings
from spillover_graphlib.settings.policy import DeepSettings, PolicySettings
from spillover_training.policy.estimate import Analysis
from spillover_training.policy.own_tables import read_study
from spillover_training.policy.policies import Policy
from spillover_training.policy.study import Study
from spillover_training.policy.tmle.targeting import Estimate

DISEASES = {
    "paper": Disease(),
    "brief": Disease(-0.4, -0.5, -0.5, 0.3, -0.8, 3),
    "crowded": Disease(-2.2, 2, -2.5, 0.5, 0.5, 10),
}
POLICIES = [
    Policy(kind, step / 20, budget)
    for kind, budget in [("all", 1), ("top", 0.5), ("top", 0.3), ("bottom", 0.5), ("bottom", 0.3)]
    for step in range(1, 20)
]
INDEX_CASES = [4, 36, 256, 305, 443, 552, 741, 803, 825, 946]
INDEX_CASES += [1112, 1204, 1243, 1253, 1283, 1339, 1352, 1376, 1558, 1702]

_OWN = "asthma + hygiene + crowding"
_BINS = " + ".join(f"{name}_sum>{k}" for name in ("asthma", "hygiene") for k in (0, 1, 2, 4, 8))
_RIGHT, _WRONG = f"{_OWN} + asthma_sum + hygiene_sum", f"{_OWN} + hygiene_sum>2"
_SUMS = "quarantined + quarantined_sum + crowding_sum + degree"
_MEANS = "quarantined + quarantined_mean + crowding_mean + degree"
SCENARIOS = {
    "CC": (_RIGHT, f"{_SUMS} + {_RIGHT}"),
    "CW": (_RIGHT, f"{_MEANS} + {_WRONG}"),
    "WC": (_WRONG, f"{_SUMS} + {_RIGHT}"),
    "Flexible": (f"{_OWN} + {_BINS}", f"{_SUMS} + {_MEANS} + {_OWN} + {_BINS}"),
}
"""The terms of the exposure models and of the outcome model: correct, wrong or binned."""
ABLATIONS = {
    "deep, last step": DeepSettings(receptive_field=1),
    "deep, 4 steps": DeepSettings(receptive_field=4),
    "deep, GNN": DeepSettings(backbone="gnn"),
}


def paper_population(graph: str, size: int) -> Population:
    """One of the paper's graphs, numbered as there: in the order of the edge file."""
    suffix = "" if size == 500 else f"-{size // 1000}k"
    edge_name, trait_name = ("uniform", "uniform") if graph == "uniform" else ("random", "cpl")
    edges = pd.read_csv(DATA / "epidemic" / f"network-{edge_name}{suffix}.csv").to_numpy()
    nodes, ids = pd.factorize(edges.ravel())
    traits = pd.read_csv(
        DATA / "epidemic" / f"dgm-vaccine-{trait_name}{suffix}.csv", index_col="id"
    )
    asthma, hygiene = (traits[name][ids].to_numpy(np.float64) for name in "AH")
    contacts = Graph.from_edges(*nodes.reshape(-1, 2).T, len(ids))
    return Population(contacts, asthma, hygiene, np.array(INDEX_CASES[: size // 100]))


def observed_study(people: Population, outbreak: Outbreak) -> Study:
    """The outbreak as `spillover policy` reads it from the simulator's tables."""
    tables = outbreak_tables(people, outbreak)
    return read_study(*tables, Settings(), treatment="quarantined", outcome="infected")


def final_outcome_only(study: Study, outbreak: Outbreak | None) -> Study:
    """With an outbreak, also each step's share of infectious contacts, as the paper has it."""
    outcome = study.observed.outcome.copy()
    outcome[:-1] = np.nan
    crowding = {} if outbreak is None else {"crowding": outbreak.crowding[:, :, None]}
    observed = replace(study.observed, outcome=outcome)
    return replace(study, covariates=study.covariates | crowding, observed=observed)


def scenario_settings(scenario: str, settings: PolicySettings) -> PolicySettings:
    if scenario == "Defaults":
        return settings
    exposure, outcome = SCENARIOS[scenario]
    models = {
        "model": "l2" if scenario == "Flexible" else "glm",
        "outcome_model": outcome,
        "treatment_model": exposure,
        "count_model": f"quarantined + {exposure}",
        "count_distribution": "poisson",
    }
    return settings.model_copy(update=models)


def scaled(repetitions: int, size: int) -> int:
    """Larger graphs vary less, so fewer repetitions measure their bias as well."""
    return math.ceil(repetitions * 500 / size)


def estimates(
    people: Population, disease: Disease, repetition: int, options: argparse.Namespace
) -> Iterator[tuple[str, str, list[Estimate]]]:
    outbreak = run_outbreak(people, disease, options.seed + repetition)
    study = observed_study(people, outbreak)
    settings = PolicySettings(draws=options.draws, copies=options.copies)
    yield "g_formula", "any", Analysis(study, settings, POLICIES, repetition).g_formula()

    for scenario in options.scenarios:
        seen = final_outcome_only(study, None if scenario == "Defaults" else outbreak)
        analysis = Analysis(seen, scenario_settings(scenario, settings), POLICIES, repetition)
        yield "GLM or L2", scenario, analysis.tmle()
        if repetition < scaled(options.deep_repetitions, study.graph.nodes):
            ablate = scenario == "CC" and study.graph.nodes <= options.ablation_size
            for name, values in deep_estimates(analysis, ablate):
                yield name, scenario, values


def deep_estimates(analysis: Analysis, ablate: bool) -> Iterator[tuple[str, list[Estimate]]]:
    from spillover_training.policy.deep.estimator import deep_tmle
    from spillover_training.runtime.worker import Worker

    adversaries = {"deep": 1.0} | ({"deep, no adversary": 0.0} if ablate else {})
    yield from deep_tmle(Worker(), analysis, adversaries).items()
    for name, deep in ABLATIONS.items() if ablate else ():
        varied = replace(analysis, settings=analysis.settings.model_copy(update={"deep": deep}))
        yield from deep_tmle(Worker(), varied, {name: 1.0}).items()


def errors(disease: str, graph: str, size: int, options: argparse.Namespace) -> Iterator[dict]:
    print(disease, graph, size, file=sys.stderr)
    people = paper_population(graph, size)
    truths = [
        true_value(people, DISEASES[disease], options.truth_runs, each.kind, each.p, each.budget)[0]
        for each in POLICIES
    ]
    for repetition in range(scaled(options.repetitions, size)):
        for estimator, scenario, values in estimates(
            people, DISEASES[disease], repetition, options
        ):
            for policy, truth, estimate in zip(POLICIES, truths, values, strict=True):
                direct = replace(estimate, se=estimate.se_direct or estimate.se).interval()
                latent = estimate.interval()
                yield (
                    {"disease": disease, "graph": graph, "size": size, "estimator": estimator}
                    | {"scenario": scenario, "policy": policy.kind, "budget": policy.budget}
                    | {"p": policy.p, "error": estimate.value - truth}
                    | {"coverage": direct[0] <= truth <= direct[1]}
                    | {"latent_coverage": latent[0] <= truth <= latent[1]}
                    | {"width": latent[1] - latent[0]}
                )


def by_policy(rows: pd.DataFrame) -> pd.DataFrame:
    keys = ["disease", "graph", "size", "estimator", "scenario", "policy", "budget", "p"]
    means = {name: (name, "mean") for name in ("coverage", "latent_coverage", "width")}
    figures = {"repetitions": ("error", "size"), "bias": ("error", "mean"), "ese": ("error", "std")}
    return rows.groupby(keys, as_index=False).agg(**figures, **means)


def pooled(cells: pd.DataFrame, keys: list[str]) -> str:
    means = {name: (name, "mean") for name in ("ese", "coverage", "latent_coverage", "width")}
    sizes = {"largest_bias": ("bias", "max"), "mean_abs_bias": ("bias", "mean")}
    table = cells.assign(bias=cells["bias"].abs()).groupby(keys)
    return table.agg(repetitions=("repetitions", "min"), **sizes, **means).round(3).to_string()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", nargs="+", default=["uniform", "power-law"])
    parser.add_argument("--sizes", nargs="+", type=int, default=[500, 1000, 2000])
    parser.add_argument("--diseases", nargs="+", choices=DISEASES, default=["paper"])
    scenarios = [*SCENARIOS, "Defaults"]
    parser.add_argument("--scenarios", nargs="+", choices=scenarios, default=scenarios)
    parser.add_argument(
        "--repetitions", type=int, default=20, help="at N = 500; fewer on larger graphs"
    )
    parser.add_argument("--deep-repetitions", type=int, default=2, help="likewise")
    parser.add_argument("--ablation-size", type=int, default=500, help="the largest graph ablated")
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--copies", type=int, default=2)
    parser.add_argument("--truth-runs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out")
    options = parser.parse_args()
    settings = product(options.diseases, options.graphs, options.sizes)
    cells = pd.concat(by_policy(pd.DataFrame(errors(*each, options))) for each in settings)
    if options.out:
        cells.to_csv(options.out, index=False)
    print(pooled(cells, ["disease", "graph", "estimator", "scenario"]))
    print(
        pooled(
            cells[cells["scenario"].isin(["any", "CC"])], ["disease", "size", "graph", "estimator"]
        )
    )


if __name__ == "__main__":
    main()
