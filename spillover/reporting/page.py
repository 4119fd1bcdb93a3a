"""`spillover report`: everything that a lake has answered, as one offline HTML file."""

from spillover.reporting.chapters import Chapter, question_chapters, staleness
from spillover.reporting.figures import house_style
from spillover.reporting.render import render
from spillover.reporting.sections import data, record
from spillover_graphlib import progress
from spillover_graphlib.errors import InputError
from spillover_graphlib.lake import storage
from spillover_graphlib.lake.commit import last_answered
from spillover_graphlib.lake.result import Result
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.settings import Settings


def report(lake: Lake, settings: Settings) -> Result:
    """Write `LAKE/report.html` from the last run of each question under each name."""
    commits = lake.commits()
    latest = lake.latest(commits)
    ingest, build = last_answered(commits, "ingest"), last_answered(commits, "build")
    with progress.stage("report"), house_style():
        chapters = question_chapters(latest, commits)
        if ingest:
            part = data.part(latest, ingest, build, settings.seed)
            chapters.insert(0, Chapter("Data", part, notices=staleness(build or ingest, commits)))
        if not chapters:
            raise InputError(
                f"The lake {lake.uri} has nothing to report. Check the path, or run "
                "`spillover run DUMP --lake DIR` first."
            )
        steps = {step.id: step for step in (ingest, build, *(c.commit for c in chapters)) if step}
        closing = [Chapter("Settings", record.part([*steps.values()]))] if steps else []
        page = render(lake.uri.rpartition("/")[2], commits[-1], chapters + closing)
    path = lake.path("report.html")
    storage.write_bytes(path, page)
    if any(commit.step == "forget" for commit in lake.commits()[len(commits) :]):
        return report(lake, settings)  # The page may name accounts that were forgotten meanwhile.
    shown = [chapter.label for chapter in chapters if chapter.part]
    return Result(f"Report: {path}", {"path": path, "bytes": len(page), "parts": shown}, latest)
