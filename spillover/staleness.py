"""Whether the lake has moved on from what a build or a run read, for `status` and the report."""

from collections.abc import Sequence
from typing import NamedTuple

from spillover_graphlib.lake.commit import Commit, last_answered
from spillover_graphlib.schemas.ingest import BUILD_INPUTS


class Stale(NamedTuple):
    reason: str
    commands: Sequence[str]
    """What brings it up to date, in order."""

    def __str__(self) -> str:
        commands = " and ".join(f"`spillover {command}`" for command in self.commands)
        return f"{self.reason}. Run {commands} again."


def has_old_scores(commit: Commit | None, commits: Sequence[Commit]) -> bool:
    """Whether a step rests on format 1's VADER scores, which depend on how a text was typed."""
    if commit is None:
        return False
    if commit.step == "ingest":
        return commit.format_version == 1 and commit.facts.get("scorer", "").startswith("VADER")
    source = commit.facts.get("ingest_id" if commit.step == "build" else "build_id")
    return has_old_scores(next((c for c in commits if c.id == source), None), commits)


def why_stale(commit: Commit, commits: Sequence[Commit]) -> Stale | None:
    """None for a step that is up to date, and for a run on a user's own tables."""
    if commit.step != "build" and "build_id" not in commit.facts:
        return None
    build, ingest = last_answered(commits, "build"), last_answered(commits, "ingest")
    both = list(dict.fromkeys(["build", commit.step]))
    if build is None:
        return Stale("accounts were forgotten since", both)
    if has_old_scores(build, commits):
        return Stale("its sentiment scores are those of an earlier release", both)
    if ingest and any(ingest.outputs.get(t.name) != build.inputs.get(t.name) for t in BUILD_INPUTS):
        return Stale("more data was ingested since", both)
    if commit.facts.get("build_id", build.id) != build.id:
        return Stale("the graph was rebuilt since", [commit.step])
    return None
