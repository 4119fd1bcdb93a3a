"""Removing forgotten accounts and their tweets from the results and the records of runs.

Every table of results is covered by its declared columns. A row goes if a text column whose name
ends in `_id` names an account or a tweet. In any other text, the name is hidden.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import chain, islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.lake.commit import Commit
from spillover_graphlib.lake.snapshot import Lake, NoLongerKept, Snapshot
from spillover_graphlib.lake.step import Step
from spillover_graphlib.lake.tombstones import SERIAL, key_columns, spellings
from spillover_graphlib.schemas import TABLES
from spillover_graphlib.schemas.ingest import TWEETS
from spillover_graphlib.schemas.table import STRING, Table
from spillover_jobs.forget.forgotten import Forgotten, edited
from spillover_jobs.forget.naming import HIDDEN

_VALUE = re.compile(r"""(?<==)[^\s'",()]+|(?<=['"])[^\s'"]+(?=['"])""")
"""Where a label or an expression may hold an account: `column=name` or `'name'`."""
_LONG_NUMBER = re.compile(r"\b\d{8,}\b")
_RUN = ("run_id", "run_name")


@dataclass
class Removed:
    rows: int = 0
    spared_rows: int = 0
    """Rows that were kept though their item has an account's serial number."""
    names: set[str] = field(default_factory=set)
    """The accounts that were found, in every spelling under which they can be asked for."""


def remove_from_results(step: Step) -> Removed:
    finder, removed = _Finder(step.before), Removed()
    for table in TABLES.values():
        if table.step in ("ingest", "build", "commit"):  # These are made again.
            continue
        rows = step.before.dataset(table)
        changed = [not finder.cleaned(table, b, removed).equals(b) for b in rows.to_batches()]
        if any(changed):
            step.replace(table, finder.others(table, rows.to_batches()))
    return removed


def without_names(commit: Commit, forgotten: Forgotten) -> Commit:
    """A run's row records its question, in which a filter or a group may name an account."""

    def hide(value: Any, number: str = HIDDEN) -> Any:
        if isinstance(value, dict):
            return {hide(key): hide(each, number) for key, each in value.items()}
        if isinstance(value, list):
            return [hide(each, number) for each in value]
        return _hidden(value, forgotten, number) if isinstance(value, str) else value

    facts = commit.facts if commit.step == "ingest" else hide(commit.facts)  # It needs its paths.
    settings = hide(commit.settings, "00000000")  # Later builds run the SQL of `build.studies`.
    return replace(commit, facts=facts, settings=settings, declined=hide(commit.declined))


class _Finder:
    def __init__(self, snapshot: Snapshot) -> None:
        self._forgotten = Forgotten.of(snapshot)
        self._tweets = _tweets_of(snapshot.lake, self._forgotten)
        commits = snapshot.lake.commits()
        self._runs_on_tweets = pa.array([c.id for c in commits if "build_id" in c.facts], STRING)
        numbered = [c.id for c in commits if c.facts.get("key", "") is None]
        self._runs_by_row_number = pa.array(numbered, STRING)

    def cleaned(self, table: Table, rows: pa.RecordBatch, removed: Removed) -> pa.RecordBatch:
        """The rows that stay. Those that go are added to `removed`."""
        if keys := key_columns(table.schema):
            found = [self._find(rows, name, removed.names) for name in keys]
            named, alike = (reduce(pc.or_, each) for each in zip(*found, strict=True))
            removed.rows += named.true_count
            removed.spared_rows += pc.and_not(alike, named).true_count
            rows = rows.filter(pc.invert(named))
        for at, column in enumerate(rows.schema):
            if column.name not in (*keys, *_RUN):
                labels = edited(rows[at], lambda text: _hidden(text, self._forgotten))
                rows = rows.set_column(at, column, labels)
        return rows

    def others(self, table: Table, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
        for batch in batches:
            yield pa.Table.from_batches([self.cleaned(table, batch, Removed())])

    def _find(self, rows: pa.RecordBatch, column: str, met: set[str]) -> tuple[pa.Array, pa.Array]:
        """Where a column names the accounts, and where it may merely share a number with one."""
        ids = rows[column]
        runs = rows["run_id"] if "run_id" in rows.schema.names else pa.nulls(len(rows), STRING)
        on_tweets = pc.is_in(runs, self._runs_on_tweets)
        # On the tweets, a word that is also a handle is a hashtag.
        own = pc.unique(ids.filter(pc.invert(on_tweets))).drop_null().to_pylist()
        spelled = [id for id in own if any(name in self._forgotten for name in spellings(id))]
        met.update(name for id in spelled for name in spellings(id))
        alike = pc.if_else(
            on_tweets, self._forgotten.among(ids), pc.is_in(ids, pa.array(spelled, STRING))
        )
        if column == "unit_id":
            alike = pc.and_not(alike, pc.is_in(runs, self._runs_by_row_number))
        named = alike
        if column != "unit_id" and not column.endswith("user_id"):
            is_sure = pc.or_(on_tweets, pc.invert(pc.match_substring_regex(ids, SERIAL)))
            if column == "node_id":
                is_sure = pc.or_kleene(is_sure, pc.ends_with(rows["metapath"], "user"))
            named = pc.and_(alike, is_sure.fill_null(False))
        tweet_ids = pc.replace_substring_regex(ids, "#.*", "")  # A unit is `tweet_id#hashtag`.
        return pc.or_(named, pc.and_(on_tweets, pc.is_in(tweet_ids, self._tweets))), alike


def _hidden(text: str, forgotten: Forgotten, number: str = HIDDEN) -> str:
    """The text without the accounts' names, and with `number` for each of their long ids."""

    def hide(value: re.Match[str]) -> str:
        is_theirs = any(name in forgotten for name in spellings(value[0]))
        return HIDDEN if is_theirs and not re.match(SERIAL, value[0]) else value[0]

    text = _LONG_NUMBER.sub(lambda found: number if found[0] in forgotten else found[0], text)
    return _VALUE.sub(hide, forgotten.without_handles(text))


def _tweets_of(lake: Lake, forgotten: Forgotten) -> pa.Array:
    """The accounts' tweets in every build that a run's rows may come from."""
    kept = [commit for commit in lake.commits() if commit.is_kept]
    runs = {(c.step, c.name): c for c in kept if "build_id" in c.facts}
    # What a run read may be gone; the oldest ingest that can be read then stands in for it.
    oldest = islice(_tweets_read(lake, [c for c in kept if c.step == "ingest"]), 1)
    ids = []
    for tweets in chain(_tweets_read(lake, runs.values()), oldest):
        for batch in tweets.to_batches(columns=["tweet_id", "user_id"]):
            ids += batch["tweet_id"].filter(forgotten.among(batch["user_id"])).to_pylist()
    return pa.array(ids, STRING)


def _tweets_read(lake: Lake, commits: Iterable[Commit]) -> Iterator[Any]:
    for version in sorted({c.versions[TWEETS.name] for c in commits if TWEETS.name in c.versions}):
        with suppress(NoLongerKept):
            yield Snapshot(lake, {TWEETS.name: version}).dataset(TWEETS)
