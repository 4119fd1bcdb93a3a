"""Double robustness and coverage of network TMLE at one time point, against the exact truth.

Treatment and outcome follow logistic models in a confounder W and its neighbour sum. A wrong model
leaves W out altogether. With `--latent`, units within two edges of each other share their luck.
"""

import argparse
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr
from scipy.stats import binom

from spillover.simulators.epidemic.population import draw_population
from spillover_graphlib.graph.csr import Graph
from spillover_graphlib.settings.policy import PolicySettings
from spillover_training.policy.estimate import Analysis
from spillover_training.policy.policies import Policy
from spillover_training.policy.study import Course, Study

_RIGHT_OUTCOME = {"outcome_model": "A + A_sum + W + W_sum"}
_RIGHT_EXPOSURE = {"treatment_model": "W + W_sum", "count_model": "A + W + W_sum"}
_WRONG_OUTCOME = {"outcome_model": "A + A_sum"}
_WRONG_EXPOSURE = {"treatment_model": "1", "count_model": "A"}
MODELS = {
    "both right": _RIGHT_OUTCOME | _RIGHT_EXPOSURE,
    "outcome wrong": _WRONG_OUTCOME | _RIGHT_EXPOSURE,
    "exposure wrong": _RIGHT_OUTCOME | _WRONG_EXPOSURE,
    "both wrong": _WRONG_OUTCOME | _WRONG_EXPOSURE,
    "defaults": {},
}


class World:
    """A fixed graph and confounder, on which treatments and outcomes are drawn again and again."""

    def __init__(self, graph: Graph, seed: int, latent: bool = False) -> None:
        self.graph, self.matrix, self.latent = graph, graph.matrix(), latent
        self.w = (np.random.default_rng(seed).random(graph.nodes) < 0.35).astype(np.float64)
        self.w_sum = self.matrix @ self.w

    def risk(self, treated: np.ndarray | int, count: np.ndarray | int) -> np.ndarray:
        return expit(-2.2 + 0.8 * treated + 0.35 * count + 1.3 * self.w + 0.4 * self.w_sum)

    def truth(self, p: float) -> float:
        degrees = self.graph.degrees()
        return sum(
            np.mean(share * binom.pmf(count, degrees, p) * self.risk(arm, count))
            for arm, share in enumerate((1 - p, p))
            for count in range(degrees.max() + 1)
        )

    def draw(self, rng: np.random.Generator) -> Study:
        nodes = self.graph.nodes
        treated = rng.random(nodes) < expit(-1 + 1.1 * self.w + 0.25 * self.w_sum)
        luck = rng.random(nodes)
        if self.latent:
            shocks = rng.standard_normal(nodes)
            luck = ndtr((shocks + self.matrix @ shocks) / np.sqrt(1 + self.graph.degrees()))
        outcome = luck < self.risk(treated, self.matrix @ treated)
        present = np.ones((1, len(self.graph.indices)), bool)
        observed = Course(
            treated[None].astype(np.float32), outcome[None].astype(np.float32), present
        )
        covariates = {"W": self.w.astype(np.float32)[None, :, None]}
        return Study(
            graph=self.graph, covariates=covariates, observed=observed, treatment="A", outcome="Y"
        )


def errors(world: World, models: Sequence[str], ps: Sequence[float], runs: int) -> Iterator[dict]:
    truths, policies = [world.truth(p) for p in ps], [Policy("all", p) for p in ps]
    settings = {name: PolicySettings(**MODELS[name]) for name in models}
    for run in range(runs):
        study = world.draw(np.random.default_rng([run, 1]))
        for name in models:
            analysis = Analysis(study, settings[name], policies, run)
            for p, truth, estimate, weights in zip(
                ps, truths, analysis.tmle(), analysis.weights, strict=True
            ):
                low, high = estimate.interval()
                yield (
                    {"models": name, "p": p, "bias": estimate.value - truth}
                    | {"coverage": low <= truth <= high, "supported": weights.supports()}
                    | {"direct_coverage": abs(estimate.value - truth) <= 1.96 * estimate.se_direct}
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--users", type=int, default=1000)
    parser.add_argument("--graph", default="uniform")
    parser.add_argument("--p", nargs="+", type=float, default=[0.1, 0.25, 0.5, 0.75])
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--latent", action="store_true")
    options = parser.parse_args()
    people = draw_population(options.users, options.graph, np.random.default_rng(0))
    world = World(people.graph, 0, options.latent)
    rows = pd.DataFrame(errors(world, options.models, options.p, options.runs))
    groups = rows.groupby(["models", "p"], sort=False)
    print(groups.mean().assign(ese=groups["bias"].std()).round(4).to_string())


if __name__ == "__main__":
    main()
