"""`spillover status`: what a lake holds, and what is out of date."""

from typing import Any

from spillover.staleness import Stale, has_old_scores, why_stale
from spillover_graphlib.lake import storage
from spillover_graphlib.lake.commit import Commit
from spillover_graphlib.lake.delta import data_files
from spillover_graphlib.lake.result import Result
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.schemas import TABLES
from spillover_graphlib.schemas.commits import FORGETTING, UPKEEP
from spillover_jobs.ingest.listing import Pending, pending_files


def overview(lake: Lake) -> Result:
    commits, snapshot, files = lake.require_commits(), lake.latest(), pending_files(lake)
    last = {(c.step, c.name): c for c in commits if c.step not in UPKEEP}
    steps: list[dict[str, Any]] = []
    for commit in last.values():
        stale = _unread(files, commit) if commit.step == "ingest" else why_stale(commit, commits)
        steps.append(
            {
                "step": commit.step,
                "name": commit.name,
                "id": commit.id,
                "finished_at": commit.finished_at.isoformat(timespec="seconds"),
                "seconds": round(commit.timings["total"], 1),
                "stale": stale and str(stale),
                "declined": commit.declined,
            }
        )
    tables = {}
    for name, table in TABLES.items():
        if table.step != "commit" and (delta := snapshot.delta(table)) is not None:
            parts = data_files(delta)
            counts, sizes = (parts[key].to_pylist() for key in ("num_records", "size_bytes"))
            rows = snapshot.dataset(table).count_rows() if None in counts else sum(counts)
            tables[name] = {"rows": rows, "bytes": sum(sizes), "version": delta.version()}
    forgetting = storage.read_bytes(lake.path(FORGETTING)) is not None

    lines = [lake.uri, "", *map(_step_line, steps)]
    lines += [f"No dumps are at {location} now; the lake keeps them." for location in files.missing]
    if forgetting:
        lines.append("A `spillover forget` has not finished. If it is not running, run it again.")
    lines += ["", *map(_table_line, tables, tables.values())]
    facts = {
        "lake": lake.uri,
        "stale": any(step["stale"] for step in steps),
        "unfinished_forget": forgetting,
        "missing_locations": files.missing,
        "steps": steps,
        "tables": tables,
    }
    return Result("\n".join(lines), facts, snapshot)


def _unread(files: Pending, ingest: Commit) -> Stale | None:
    """A new file that is no dump does not count: no ingest would commit for it."""
    if has_old_scores(ingest, []):
        return Stale("its sentiment scores are those of an earlier release", ["ingest"])
    if not files.new and not files.changed:
        return None
    from spillover_jobs.ingest.inventory import why_no_dump  # Loads every reader.

    settings = ingest.chosen("read", "ingest")
    new, changed = (
        sum(not why_no_dump(path, settings) for path in paths)
        for paths in (files.new, files.changed)
    )
    reason = f"{new:,} new and {changed:,} changed files are unread"
    return Stale(reason, ["ingest"]) if new or changed else None


def _step_line(step: dict[str, Any]) -> str:
    title = step["step"] + (f" ({step['name']})" if step["name"] else "")
    states = [f"{key}: {step[key]}" for key in ("declined", "stale") if step[key]]
    when = step["finished_at"][:16].replace("T", " ")
    return f"{title:<27} {when} UTC{step['seconds']:>8.1f} s  {' '.join(states) or 'up to date'}"


def _table_line(name: str, table: dict[str, int]) -> str:
    return f"{name:<28}{table['rows']:>13,} rows{table['bytes'] / 1e6:>10,.1f} MB"
