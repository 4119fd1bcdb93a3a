"""MossSpider's side of `policy_speed`, which runs this file in MossSpider's own environment."""

import json
import sys
import time

import networkx as nx
import pandas as pd
from mossspider import NetworkTMLE


def estimate(units: pd.DataFrame, edges: pd.DataFrame, p: float, models: dict[str, str]) -> float:
    network = nx.Graph()
    network.add_nodes_from(units.set_index("id").to_dict("index").items())
    network.add_edges_from(edges.to_numpy().tolist())
    tmle = NetworkTMLE(network, exposure="A", outcome="Y")
    tmle.exposure_model(models["treatment_model"])
    tmle.exposure_map_model(models["count_model"], measure="sum", distribution="poisson")
    tmle.outcome_model(models["outcome_model"])
    tmle.fit(p=p, seed=0)
    return float(tmle.marginal_outcome)


def main() -> None:
    folder, p, models = sys.argv[1], float(sys.argv[2]), json.loads(sys.argv[3])
    began = time.perf_counter()
    value = estimate(
        pd.read_csv(f"{folder}/units.csv"), pd.read_csv(f"{folder}/edges.csv"), p, models
    )
    print(json.dumps({"estimate": value, "seconds": time.perf_counter() - began}))


if __name__ == "__main__":
    main()
