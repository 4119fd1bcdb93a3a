"""`spillover simulate epidemic`: one observed outbreak as tables, and the truth beside them."""

import json
import os
import shlex
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv, fs

from spillover.simulators.epidemic.outbreak import (
    TIMES,
    Disease,
    Outbreak,
    run_outbreak,
    true_value,
)
from spillover.simulators.epidemic.population import GRAPHS, Population, draw_population
from spillover_graphlib import progress
from spillover_graphlib.errors import InputError
from spillover_graphlib.lake import storage
from spillover_graphlib.lake.result import Result
from spillover_graphlib.settings.policy import PolicySettings
from spillover_training.policy.policies import policy_grid

_FEWEST_USERS, _MOST_USERS = 200, 200_000
_FILES = ("units.csv", "edges.csv", "truth.json")


def simulate_epidemic(
    out: str | os.PathLike[str],
    *,
    users: int,
    seed: int = 0,
    graph: str = "uniform",
    budget: float = 0.3,
) -> Result:
    """Write `units.csv` and `edges.csv` for `spillover policy`, and `truth.json`.

    Args:
        out: A new or empty folder, or one with an earlier simulation, which is replaced.
        users: How many people; one in a hundred is ill at the start.
        seed: The same seed gives the same bytes.
        graph: `uniform` (1 to 6 contacts each) or `power-law` (clustered communities with hubs).
        budget: The share of people whom the `top` and `bottom` policies may quarantine.
    """
    graph = graph.strip().lower().replace("_", "-")
    _check(users, seed, graph, budget)
    folder = storage.absolute(out)
    _check_folder(folder)
    rng = np.random.default_rng(seed)
    people = draw_population(users, graph, rng)
    observed = run_outbreak(people, Disease(), int(rng.integers(2**62)))
    truth = {"users": users, "seed": seed, "graph": graph}
    with progress.stage("simulate: truth"):
        truth |= _truth(people, observed, budget)
    for name, table in zip(_FILES, outbreak_tables(people, observed), strict=False):
        sink = pa.BufferOutputStream()
        csv.write_csv(table, sink)
        storage.write_bytes(f"{folder}/{name}", sink.getvalue().to_pybytes())
    storage.write_bytes(f"{folder}/truth.json", json.dumps(truth, indent=2).encode())
    return Result(_summary(truth, folder, budget), truth)


def outbreak_tables(people: Population, outbreak: Outbreak) -> tuple[pa.Table, pa.Table]:
    """What an epidemiologist would record: each person, and each contact, at each time."""
    nodes = people.graph.nodes
    units = {
        "id": np.tile(np.arange(nodes), TIMES),
        "time": np.repeat(np.arange(TIMES), nodes),
        "quarantined": outbreak.quarantined.ravel().view(np.int8),
        "infected": outbreak.infected.ravel().view(np.int8),
        "asthma": np.tile(people.asthma.astype(np.int8), TIMES),
        "hygiene": np.tile(people.hygiene.astype(np.int8), TIMES),
    }
    sources, targets = people.graph.edge_index()
    times, edges = np.nonzero(outbreak.present & (sources < targets))
    contacts = {"source": sources[edges], "target": targets[edges], "time": times}
    return pa.table(units), pa.table(contacts)


def _check(users: int, seed: int, graph: str, budget: float) -> None:
    if not _FEWEST_USERS <= users <= _MOST_USERS:
        raise InputError(
            f"An epidemic takes {_FEWEST_USERS} to {_MOST_USERS:,} users; got {users}."
        )
    if graph not in GRAPHS:
        raise InputError(f"The graph is {' or '.join(GRAPHS)}; got '{graph}'.")
    if not 0 < budget <= 1:
        raise InputError(f"The budget is a share above 0 and at most 1; got {budget}.")
    if seed < 0:
        raise InputError(f"An epidemic's seed is 0 or more; got {seed}.")


def _check_folder(folder: str) -> None:
    """Overwrite nothing but an earlier epidemic: users name their own tables this way too."""
    system, path = storage.filesystem(folder)
    if system.get_file_info(path).type == fs.FileType.File:
        raise InputError(f"{folder} is a file. Name a new or empty folder for the epidemic.")
    if b'"policies"' not in (storage.read_bytes(f"{folder}/truth.json") or b""):
        for name in _FILES:
            if system.get_file_info(f"{path}/{name}").type != fs.FileType.NotFound:
                raise InputError(f"{folder} already holds {name}. Name a new or empty folder.")


def _truth(people: Population, observed: Outbreak, budget: float) -> dict[str, Any]:
    # Larger epidemics vary less, so fewer of them give the same precision.
    runs = int(np.clip(2_000_000 // people.graph.nodes, 20, 1000))
    grid, policies = policy_grid(PolicySettings(budget=budget)), []
    for policy in grid:
        value, se = true_value(people, Disease(), runs, policy.kind, policy.p, policy.budget)
        policies.append({"policy": policy.kind, "p": policy.p, "value": value, "se": se})
        progress.advance(len(policies), len(grid), "policies")
    return {
        "edges": len(people.graph.indices) // 2,
        "observed": float(observed.infected[-1].mean()),
        "budget": budget,
        "runs": runs,
        "policies": policies,
    }


def _summary(truth: dict[str, Any], folder: str, budget: float) -> str:
    value = {row["p"]: row["value"] for row in truth["policies"] if row["policy"] == "all"}
    command = [
        *("spillover", "policy", "--lake", f"{folder}/lake"),
        *("--units", f"{folder}/units.csv", "--edges", f"{folder}/edges.csv"),
        *("--treatment", "quarantined", "--outcome", "infected"),
        *("--set", f"policy.budget={budget:g}", "--set", "policy.goal=low"),
    ]
    return (
        f"Simulated {truth['users']:,} people with {truth['edges']:,} contacts over {TIMES - 1} "
        f"steps, in which {truth['observed']:.0%} were infected.\n"
        f"Quarantining everyone with p = 0.1, 0.5 and 0.9 would infect {value[0.1]:.1%}, "
        f"{value[0.5]:.1%} and {value[0.9]:.1%}; truth.json has every policy.\n"
        f"Next: {shlex.join(command)}"
    )
