"""Removing the result rows that name a forgotten account or one of its tweets."""

from collections.abc import Iterator
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.lake.snapshot import Lake, Snapshot
from spillover_graphlib.lake.step import Step
from spillover_graphlib.schemas import TABLES
from spillover_graphlib.schemas.ingest import TWEETS
from spillover_graphlib.schemas.table import Table
from spillover_jobs.forget.forgotten import Forgotten

_SERIAL = r"^\d{1,7}$"
"""An id so short that a user's own tables may well give it to both a user and an item."""


def remove_from_results(step: Step) -> tuple[int, int]:
    """Returns the rows removed, and those kept though an item had an account's serial number."""
    finder = _Finder(step.before)
    removed = spared = 0
    for table in TABLES.values():
        if "run_name" not in table.partition_by or not _id_columns(table):
            continue
        rows, count = step.before.dataset(table), 0
        for batch in rows.to_batches():
            named, alike = finder.find(table, batch)
            count += named.true_count
            spared += pc.and_not(alike, named).true_count
        if count:
            step.replace(table, finder.others(table, rows.to_batches()))
            removed += count
    return removed, spared


class _Finder:
    def __init__(self, snapshot: Snapshot) -> None:
        self._forgotten = Forgotten.of(snapshot)
        self._tweets = _tweets_of(snapshot.lake, self._forgotten)
        runs = [commit.id for commit in snapshot.lake.commits() if "build_id" in commit.facts]
        self._runs_on_tweets = pa.array(runs, pa.string())

    def find(self, table: Table, rows: pa.RecordBatch) -> tuple[pa.Array, pa.Array]:
        """The rows that name the accounts, and those in which an item merely shares a number."""
        on_tweets = pc.is_in(rows["run_id"], self._runs_on_tweets)
        named, alike = [], []
        for column in _id_columns(table):
            ids = rows[column]
            is_account = self._forgotten.among(ids)
            alike.append(is_account)
            if column not in ("user_id", "unit_id"):
                is_sure = pc.or_(on_tweets, pc.invert(pc.match_substring_regex(ids, _SERIAL)))
                if column == "node_id":
                    is_sure = pc.or_kleene(is_sure, pc.ends_with(rows["metapath"], "user"))
                is_account = pc.and_(is_account, is_sure.fill_null(False))
            tweet_ids = pc.replace_substring_regex(ids, "#.*", "")  # A unit is `tweet_id#hashtag`.
            named += [is_account, pc.and_(on_tweets, pc.is_in(tweet_ids, self._tweets))]
        return reduce(pc.or_, named), reduce(pc.or_, alike)

    def others(self, table: Table, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
        for batch in batches:
            yield pa.Table.from_batches([batch.filter(pc.invert(self.find(table, batch)[0]))])


def _id_columns(table: Table) -> list[str]:
    return [name for name in table.schema.names if name.endswith("_id") and name != "run_id"]


def _tweets_of(lake: Lake, forgotten: Forgotten) -> pa.Array:
    """The accounts' tweets in every build that a run's rows may come from."""
    kept = [commit for commit in lake.commits() if commit.is_kept]
    runs = {(c.step, c.name): c for c in kept if "build_id" in c.facts}
    # What a run read is gone after an earlier `forget`; the oldest ingest then stands in for it.
    readers = [*runs.values(), *[c for c in kept if c.step == "ingest"][:1]]
    ids = []
    for version in {c.versions[TWEETS.name] for c in readers if TWEETS.name in c.versions}:
        tweets = Snapshot(lake, {TWEETS.name: version}).dataset(TWEETS)
        for batch in tweets.to_batches(columns=["tweet_id", "user_id"]):
            ids += batch["tweet_id"].filter(forgotten.among(batch["user_id"])).to_pylist()
    return pa.array(ids, pa.string())
