"""`spillover status`: what a lake holds, and what is out of date."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from spillover_graphlib.commit import Commit
from spillover_graphlib.lake import Lake
from spillover_graphlib.result import Result
from spillover_graphlib.schemas import TABLES
from spillover_jobs.ingest.listing import pending_files


def overview(lake: Lake) -> Result:
    commits, snapshot = lake.require_commits(), lake.latest()
    last = {(c.step, c.name): c for c in commits if c.step not in ("maintain", "forget")}
    stale = dict(_stale(lake, last))
    steps: list[dict[str, Any]] = [
        {
            "step": commit.step,
            "name": commit.name,
            "id": commit.id,
            "finished_at": commit.finished_at.isoformat(timespec="seconds"),
            "seconds": round(commit.timings["total"], 1),
            "stale": stale.get(commit.id),
            "declined": commit.declined,
        }
        for commit in last.values()
    ]
    tables = {}
    for name, table in TABLES.items():
        if table.step != "commit" and (delta := snapshot.delta(table)) is not None:
            files = pa.table(delta.get_add_actions())
            rows, size = (sum(files[key].to_pylist()) for key in ("num_records", "size_bytes"))
            tables[name] = {"rows": rows, "bytes": size, "version": delta.version()}
    lines = [lake.uri, "", *map(_step_line, steps), ""]
    lines += [
        f"{name:<28}{table['rows']:>13,} rows{table['bytes'] / 1e6:>10,.1f} MB"
        for name, table in tables.items()
    ]
    facts = {"lake": lake.uri, "stale": bool(stale), "steps": steps, "tables": tables}
    return Result("\n".join(lines), facts, snapshot)


def _stale(lake: Lake, last: dict[tuple[str, str | None], Commit]) -> Iterator[tuple[str, str]]:
    """The id of each step whose input has moved on, with the reason."""
    ingest, build = last.get(("ingest", None)), last.get(("build", None))
    if ingest:
        files = pending_files(lake)
        if files.new or files.changed:
            yield ingest.id, f"{len(files.new):,} new and {len(files.changed):,} changed files"
    if ingest and build and build.facts.get("ingest_id") != ingest.id:
        yield build.id, "there is a newer ingest"
    for commit in last.values():
        if build and commit.facts.get("build_id", build.id) != build.id:
            yield commit.id, "there is a newer build"


def _step_line(step: dict[str, Any]) -> str:
    title = step["step"] + (f" ({step['name']})" if step["name"] else "")
    states = [f"{key}: {step[key]}" for key in ("stale", "declined") if step[key]]
    when = step["finished_at"][:16].replace("T", " ")
    return f"{title:<27} {when} UTC{step['seconds']:>8.1f} s  {'; '.join(states) or 'up to date'}"
