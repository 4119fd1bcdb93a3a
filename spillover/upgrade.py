"""Brings a lake of format 1 up to date before a study uses it.

Its VADER scores depend on how a text was typed, and its build lacks the times of exposure.
"""

from spillover.staleness import has_old_scores
from spillover_graphlib.lake.kept_settings import keep_settings
from spillover_graphlib.lake.lock import locked
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.settings import Settings


def renew_scores(lake: Lake, settings: Settings) -> list[str]:
    """Score the tweets again if they need it, and say so."""
    commits = lake.commits()
    if not has_old_scores(lake.last("ingest"), commits):
        return []
    from spillover_jobs.ingest.job import ingest

    ingest(lake, _engines_of(settings), dumps=[])
    return [
        "The tweets were scored again, since an earlier release misread curly quotes and emoji."
    ]


def renew_build(lake: Lake, settings: Settings) -> list[str]:
    """Like `renew_scores`, and then build again with the last build's settings."""
    last = lake.last("build")
    if last is None or last.format_version > 1:
        return []
    from spillover_jobs.build.job import build

    with locked(lake, settings.lake):
        notes = renew_scores(lake, settings)
        build(lake, keep_settings(lake, "build", _engines_of(settings)).settings)
    return [*notes, "The study was built again, since an earlier release had built it."]


def _engines_of(settings: Settings) -> Settings:
    """Only the settings that say how to run, and none that would change the lake's own."""
    return Settings(lake=settings.lake, spark=settings.spark)
