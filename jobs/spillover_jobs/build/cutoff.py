"""The time that divides the history from the study. Once chosen, it stays with the lake."""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pyarrow.compute as pc

from spillover_graphlib.errors import InputError
from spillover_graphlib.lake.commit import Commit
from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.schemas.ingest import TWEETS
from spillover_graphlib.settings.build import BuildSettings


@dataclass(frozen=True)
class Cutoff:
    at: datetime
    tweets_before: int
    tweets_after: int
    is_outgrown: bool
    """Whether a default cutoff has under half its intended share of the tweets on either side."""


def kept_cutoff(last: Commit | None, settings: BuildSettings) -> datetime | None:
    """The cutoff that the last build chose, unless the settings now ask for another."""
    if last is None or settings.cutoff is not None:
        return None
    then = last.settings["build"]
    if then["cutoff"] is not None or then["cutoff_quantile"] != settings.cutoff_quantile:
        return None
    return datetime.fromisoformat(last.facts["cutoff"])


def choose_cutoff(ingested: Snapshot, settings: BuildSettings, kept: datetime | None) -> Cutoff:
    times, quantile = _tweet_times(ingested), settings.cutoff_quantile
    if given := settings.cutoff or kept:
        moment = np.datetime64(given.replace(tzinfo=None), "us")
    else:
        moment = np.quantile(times, quantile, method="lower")
    before = int((times < moment).sum())
    suits = quantile / 2 <= before / len(times) <= (1 + quantile) / 2
    return Cutoff(
        at=moment.item().replace(tzinfo=UTC),
        tweets_before=before,
        tweets_after=len(times) - before,
        is_outgrown=kept is not None and not suits,
    )


def _tweet_times(ingested: Snapshot) -> np.ndarray:
    """Embedded tweets are left out: which of them a dump holds depends on later retweets."""
    top_level = ~pc.field("embedded") | pc.field("embedded").is_null()
    times = ingested.read(TWEETS, ["created_at"], top_level)["created_at"].drop_null()
    if not len(times):
        raise InputError(
            f"The lake {ingested.lake.uri} holds no dated tweets. Ingest a dump first."
        )
    return times.to_numpy()
