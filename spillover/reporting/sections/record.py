"""What is needed to repeat the report's steps: their versions and their settings."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from spillover.reporting.blocks import Grid, Part
from spillover_graphlib.lake.commit import Commit
from spillover_graphlib.settings import Settings, documented_fields

_ALSO_READS = {"effects": ["training"], "recommend": ["training", "bounds"], "policy": ["training"]}


def part(steps: Sequence[Commit]) -> Part:
    overview = [
        {
            "Step": _name(step),
            "Id": step.id,
            "Finished (UTC)": step.finished_at,
            "Seconds": round(step.timings["total"]),
            "Peak MB": round(step.peak_memory / 1e6),
            "Seed": str(step.seed),
            "Spillover": step.code_version,
        }
        for step in steps
    ]
    versions = [
        {"Step": _name(step), "Read": _inputs(step, steps), "Wrote": _listed(step.outputs)}
        for step in steps
    ]
    rows = [row for step in steps for row in _settings(step)]
    settings = pd.DataFrame(rows, columns=["Step", "Setting", "Value", "Default"])
    changed = settings["Default"] != ""
    return Part(
        "Settings and versions",
        [
            Grid(
                "Steps", "Each is a row of `ingests`, `builds` or `runs`.", pd.DataFrame(overview)
            ),
            Grid(
                "Table versions",
                "The Delta version of each table. A step's name stands for all that it wrote.",
                pd.DataFrame(versions),
            ),
            Grid(
                "Settings",
                "Those that differ from the default come first, with the default beside them."
                if changed.any()
                else "All are at their defaults.",
                pd.concat([settings[changed], settings[~changed]])
                if changed.any()
                else settings.drop(columns="Default"),
            ),
        ],
    )


def _name(step: Commit) -> str:
    return step.step if step.name is None else f"{step.step} ({step.name})"


def _inputs(step: Commit, steps: Sequence[Commit]) -> str:
    rest, names = dict(step.inputs), []
    for other in steps:
        if other.outputs and other.outputs.items() <= rest.items():
            names.append(_name(other))
            rest = {table: at for table, at in rest.items() if table not in other.outputs}
    return ", ".join([*names, _listed(rest)] if rest else names)


def _listed(versions: dict[str, int]) -> str:
    return ", ".join(f"{table}\N{NO-BREAK SPACE}v{at}" for table, at in sorted(versions.items()))


def _settings(step: Commit) -> Iterator[tuple[str, str, str, str]]:
    """The settings that bear on a step's results, as far as its commit row has them.

    Those that are unset by default, and those of `read`, are listed only if they were changed.
    """
    defaults = Settings().model_dump(mode="json")
    sections = [step.step, *_ALSO_READS.get(step.step, [])]
    for key, _ in documented_fields():
        section, value, default = key.partition(".")[0], _at(step.settings, key), _at(defaults, key)
        if value is None or section not in (*sections, "read"):
            continue
        if value != default:
            yield _name(step), key, value, str(default)
        elif section != "read" and value != "null":
            yield _name(step), key, value, ""


def _at(values: Any, key: str) -> str | None:
    for name in key.split("."):
        if name not in values:
            return None
        values = values[name]
    return values if isinstance(values, str) else json.dumps(values, ensure_ascii=False)
