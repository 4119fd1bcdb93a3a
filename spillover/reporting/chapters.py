"""Which runs the report shows, and what a reader must be told about each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module

from spillover.reporting.blocks import Part
from spillover_graphlib.commit import Commit
from spillover_graphlib.lake import Snapshot
from spillover_graphlib.schemas.ingest import ACCOUNTS, TWEETS, USERS

SECTIONS = {
    "effects": {"effects": "Effects"},
    "recommend": {"recommend": "Recommendations", "bounds": "Bounds"},
    "policy": {"policy": "Policy"},
}
"""For each command, the modules in `sections` that show its runs, and their names on the page."""
_BUILT_ON = TWEETS, USERS, ACCOUNTS


@dataclass(frozen=True)
class Chapter:
    label: str
    """Its name in the contents."""
    part: Part | None
    """None for a question that was declined and never answered."""
    commit: Commit | None = None
    notices: Sequence[str] = ()


def last_answered(commits: Sequence[Commit], step: str) -> Commit | None:
    return next((c for c in reversed(commits) if c.step == step and not c.declined), None)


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
    build, ingest = last_answered(commits, "build"), last_answered(commits, "ingest")
    if build is None or not (commit is build or "build_id" in commit.facts):
        return []
    again = "" if commit is build else f" and `spillover {commit.step}`"
    if ingest and any(
        ingest.outputs.get(t.name, 0) > build.inputs.get(t.name, 0) for t in _BUILT_ON
    ):
        return [f"Out of date: more data was ingested since. Run `spillover build`{again} again."]
    if commit is not build and commit.facts["build_id"] != build.id:
        return [f"Out of date: the graph was rebuilt since. Run `spillover {commit.step}` again."]
    return []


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
