"""Bringing `tweets` and `users` up to date: whole, or only for the ids that an ingest touched."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import polars as pl

from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.lake.step import Step
from spillover_graphlib.schemas.ingest import PROFILES, SIGHTINGS, TOMBSTONES, TWEETS, USERS
from spillover_graphlib.schemas.table import Table
from spillover_graphlib.settings.ingest import IngestSettings
from spillover_jobs import parts
from spillover_jobs.ingest import derive, handles, rewriting
from spillover_jobs.ingest.raw_tables import current
from spillover_jobs.ingest.sentiment import with_scores
from spillover_jobs.parts import Part
from spillover_jobs.scans import Scan
from spillover_jobs.tasks import ROWS_IN_TASK, Feed, Stage, Tasks, pack, unpack


class Change(NamedTuple):
    """What an ingest added to each raw table, and the dumps whose earlier rows it removed."""

    written: dict[str, list[Part]]
    replaced: list[str]
    blanked: Sequence[str] = ()


def refresh(
    tasks: Tasks,
    step: Step,
    settings: IngestSettings,
    by_handle: bool,
    change: Change | None = None,
) -> None:
    """Derive both tables; without a `change`, from scratch."""
    now = current(step, SIGHTINGS, PROFILES, TOMBSTONES)
    edits = Scan.of(now, SIGHTINGS).select("edit_ids").then(pl.DataFrame.drop_nulls)
    edited = derive.versions(edits.collect(tasks))
    # Any new profile may put an id to the handle in any old tweet.
    if change is not None and not by_handle and edited.is_empty():
        with step.timed("tweets"):
            _update_tweets(tasks, step, now, settings, change)
        with step.timed("users"):
            _update_users(tasks, step, now, change)
        return
    tasks.expect(max(Scan.of(now, table).rows for table in (SIGHTINGS, PROFILES)))
    named = partial(handles.with_ids, known=handles.known_ids(tasks, now) if by_handle else None)
    with step.timed("tweets"):
        write = partial(rewriting.write, step.prepare(TWEETS), TWEETS)
        first = partial(derive.as_first_versions, edited=edited)
        copies = (scan.then(named).then(first) for scan in _copy_scans(now))
        feeds = [scan.feed(tasks, "tweet_id") for scan in copies]
        written = tasks.group(derive.best_copies, feeds, _later_stages(settings, write))
        parts.commit(step.lake.existing(TWEETS), chain(*written))
    with step.timed("users"):
        write = partial(rewriting.write, step.prepare(USERS), USERS)
        profiles = Scan.of(now, PROFILES).select(*USERS.schema.names)
        feed = profiles.then(named).feed(tasks, "user_id")
        written = tasks.group(lambda rows: write(derive.last_profiles(rows)), [feed])
        parts.commit(step.lake.existing(USERS), chain(*written))


def _copy_scans(now: Snapshot) -> tuple[Scan, Scan]:
    sightings = Scan.of(now, SIGHTINGS).select(*derive.SIGHTING_COLUMNS)
    return sightings, Scan.of(now, TOMBSTONES).select("tweet_id")


def _later_stages(settings: IngestSettings, finish: Callable[[pl.DataFrame], Any]) -> list[Stage]:
    """From the best copies to what `finish` makes of tweets."""

    def scored(rows: pl.DataFrame) -> Any:
        return finish(with_scores(rows, settings))

    if settings.sentiment == "vader":  # It scores a text in less time than moving it would take.
        return [Stage(derive.ROOT, lambda rows: scored(derive.with_originals(rows)))]
    return [
        Stage(derive.ROOT, derive.with_originals),
        Stage(pl.coalesce("text", "tweet_id"), scored),
    ]


def _update_tweets(
    tasks: Tasks, step: Step, now: Snapshot, settings: IngestSettings, change: Change
) -> None:
    scans, stages = _copy_scans(now), _later_stages(settings, pack)

    def feed(*frames: pl.DataFrame) -> Feed:
        rows = pl.concat(frames)
        pieces = list(map(pack, rows.iter_slices(ROWS_IN_TASK))) or [pack(rows)]
        return Feed(unpack, pieces, pl.col("tweet_id"), len(rows))

    def gather(ids: pl.Series) -> list[pl.DataFrame]:
        return [scan.where(ids, "tweet_id").collect(tasks) for scan in scans]

    def compare(ids: pl.Series, old: pl.DataFrame) -> rewriting.Difference:
        own, stones = gather(ids)
        known = _distinct(ids, settled["tweet_id"])
        originals, theirs = gather(_beside(known, own["retweeted_tweet_id"]))
        feeds = [feed(own, originals, settled), feed(stones, theirs)]
        rows = pl.concat(map(unpack, tasks.group(derive.best_copies, feeds, stages)))
        is_asked = pl.col("tweet_id").is_in(ids.implode())
        return rewriting.difference(old.filter(is_asked), rows.filter(is_asked))

    added, removed = _changed(tasks, step, SIGHTINGS, change, *derive.SIGHTING_COLUMNS)
    deleted = pl.concat(_changed(tasks, step, TOMBSTONES, change, "tweet_id"))["tweet_id"]
    deleted = _distinct(deleted, pl.Series(change.blanked, dtype=pl.String))
    disturbed = _distinct(removed["tweet_id"], deleted)
    touched = _distinct(added["tweet_id"], disturbed)
    held = rewriting.held_rows(tasks, step, TWEETS, touched)
    # Most originals that a new dump embeds stay as they were, and so do their earlier retweets.
    settled = derive.unmoved(held.filter(~pl.col("tweet_id").is_in(disturbed.implode())), added)
    first = compare(_beside(settled["tweet_id"], touched), held)
    altered = _distinct(deleted, first.stale["tweet_id"], first.fresh["tweet_id"])
    found = scans[0].select("tweet_id").where(altered, "retweeted_tweet_id").collect(tasks)
    retweets = _beside(touched, found["tweet_id"])
    second = compare(retweets, rewriting.held_rows(tasks, step, TWEETS, retweets))
    rewriting.update(tasks, step, TWEETS, first, second)


def _update_users(tasks: Tasks, step: Step, now: Snapshot, change: Change) -> None:
    names = USERS.schema.names
    added, removed = _changed(tasks, step, PROFILES, change, *names)
    old = rewriting.held_rows(tasks, step, USERS, _distinct(added["user_id"], removed["user_id"]))
    # Only an account that has lost a profile needs its others read again.
    losers = _distinct(removed["user_id"])
    others = Scan.of(now, PROFILES).select(*names).where(losers, "user_id").collect(tasks)
    standing = old.select(names).filter(~pl.col("user_id").is_in(losers.implode()))
    rows = derive.last_profiles(pl.concat([added, standing, others]))
    rewriting.update(tasks, step, USERS, rewriting.difference(old, rows))


def _distinct(*ids: pl.Series) -> pl.Series:
    return pl.concat(ids).drop_nulls().unique()


def _beside(known: pl.Series, ids: pl.Series) -> pl.Series:
    return _distinct(ids.filter(~ids.is_in(known.implode())))


def _changed(
    tasks: Tasks, step: Step, table: Table, change: Change, *columns: str
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows that came into a raw table, and those that left it."""
    before = Scan.of(step.before, table).select(*columns)
    added = replace(before, parts=change.written.get(table.name, []))
    removed = before.where(pl.Series(change.replaced, dtype=pl.String), "path")
    return added.collect(tasks), removed.collect(tasks)
