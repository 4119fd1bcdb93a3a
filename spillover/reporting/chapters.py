"""Which runs the report shows, and what a reader must be told about each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module

from spillover.reporting.blocks import Part
from spillover.staleness import why_stale
from spillover_graphlib.lake.commit import Commit, last_answered
from spillover_graphlib.lake.snapshot import Snapshot

SECTIONS = {
    "effects": {"effects": "Effects", "panels": "Effects"},
    "recommend": {"recommend": "Recommendations", "bounds": "Bounds"},
    "policy": {"policy": "Policy"},
}
"""For each command, the modules in `sections` that show its runs, and their names on the page."""


@dataclass(frozen=True)
class Chapter:
    label: str
    """Its name in the contents."""
    part: Part | None
    """None for a question that was declined and never answered."""
    commit: Commit | None = None
    notices: Sequence[str] = ()


def question_chapters(latest: Snapshot, commits: Sequence[Commit]) -> list[Chapter]:
    """The last run of each question under each name."""
    chapters: list[Chapter] = []
    for step in SECTIONS:
        names = dict.fromkeys(commit.name for commit in commits if commit.step == step)
        for name in names:
            runs = [commit for commit in commits if (commit.step, commit.name) == (step, name)]
            suffix = f": {name}" if len(names) > 1 else ""
            chapters += _run_chapters(latest, runs, suffix, commits)
    return chapters


def staleness(commit: Commit, commits: Sequence[Commit]) -> list[str]:
    """A notice if the lake has moved on from what a build or a run read."""
    stale = why_stale(commit, commits)
    return [f"Out of date: {stale}"] if stale else []


def _run_chapters(
    latest: Snapshot, runs: Sequence[Commit], suffix: str, commits: Sequence[Commit]
) -> Iterator[Chapter]:
    last = runs[-1]
    answered, sections = last_answered(runs, last.step), SECTIONS[last.step]
    notices = staleness(answered or last, commits)
    if answered is None:
        reason = f"The data could not answer this question. {last.declined}"
        yield Chapter(sections[last.step] + suffix, None, None, [reason, *notices])
        return
    if last.declined:
        notices.insert(0, f"This is an earlier run; the last was declined. {last.declined}")
    # The newest result tables hold this run's rows too, less any account forgotten since.
    versions = {table: latest.versions[table] for table in answered.outputs}
    snapshot = Snapshot(latest.lake, versions, answered.name)
    for module, label in sections.items():
        if part := import_module(f"spillover.reporting.sections.{module}").part(snapshot, answered):
            yield Chapter(label + suffix, part, answered, notices)
