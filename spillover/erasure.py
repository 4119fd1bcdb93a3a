"""`spillover forget`: accounts leave every table, model, checkpoint and old file.

Each stage can be repeated, so after a failure the same command finishes the work.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib import storage, upkeep
from spillover_graphlib.errors import InputError
from spillover_graphlib.lake import Lake, Snapshot
from spillover_graphlib.lock import locked
from spillover_graphlib.result import Result
from spillover_graphlib.schemas import TABLES
from spillover_graphlib.schemas.ingest import TWEETS, USERS
from spillover_graphlib.schemas.table import Table
from spillover_graphlib.settings import Settings
from spillover_graphlib.step import begin
from spillover_graphlib.tabular import Source, read_table


def erase(lake: Lake, settings: Settings, users: Source | Sequence[str]) -> Result:
    ids = _account_ids(users, settings)
    lake.require_commits()
    with locked(lake, settings.lake):
        # Results go first, while the ingest tables can still say which tweets were the accounts'.
        known, names = _names(lake, ids)
        removed = _remove_from_results(lake, settings, names)
        if lake.last("ingest"):
            _remove_from_tweets(lake, settings, ids)
        _remove_history(lake, settings)
        if storage.read_bytes(lake.path("report.html")) is not None:
            from spillover.reporting.page import report

            report(lake, settings)
    return Result(
        f"Forgot {len(ids):,} accounts: {known:,} were in `users`, and {removed:,} result rows "
        "named them. Earlier table versions, checkpoints and saved models are gone.\n"
        "Estimates still rest on the earlier data until you run the questions again. The dumps "
        "are untouched, but a later ingest skips these accounts.",
        {"accounts": len(ids), "known_accounts": known, "result_rows": removed},
        lake.latest(),
    )


def _account_ids(users: Any, settings: Settings) -> list[str]:
    if not isinstance(users, list | tuple | set):
        column = ("user_id",)
        table = read_table(users, settings.read, required=column, text=column, rest=False)
        users = table["user_id"].dropna()
    if not (ids := sorted({str(user).strip() for user in users} - {""})):
        raise InputError("No account to forget: give a user_id column of ids or @handles.")
    return ids


def _names(lake: Lake, ids: list[str]) -> tuple[int, pa.Array]:
    """How many of the accounts the lake has, and every id by which a result could name them."""
    handles = pa.array([id[1:].lower() for id in ids if id.startswith("@")], pa.string())
    asked = pc.field("user_id").isin(ids) | pc.utf8_lower(pc.field("screen_name")).isin(handles)
    found = lake.latest().read(USERS, ["user_id"], asked)["user_id"].to_pylist()
    names = {*ids, *found}
    theirs = pc.field("user_id").isin(names) | pc.field("retweeted_user_id").isin(names)
    for version in {c.versions.get(TWEETS.name) for c in lake.commits() if not c.expired}:
        if version is not None:
            tweets = Snapshot(lake, {TWEETS.name: version}).read(TWEETS, ["tweet_id"], theirs)
            names.update(tweets["tweet_id"].to_pylist())
    return len(found), pa.array(names, pa.string())


def _remove_from_results(lake: Lake, settings: Settings, names: pa.Array) -> int:
    removed = 0
    with begin(lake, "forget", settings) as step:
        with step.timed("results"):
            for table in TABLES.values():
                if "run_name" in table.partition_by:
                    rows, naming = step.before.dataset(table), _naming(table, names)
                    if count := rows.count_rows(filter=naming):
                        kept: Iterator[pa.Table] = (
                            pa.table(batch) for batch in rows.to_batches(filter=~naming)
                        )
                        step.replace(table, kept)
                        removed += count
        step.commit("")
    return removed


def _naming(table: Table, names: pa.Array) -> pc.Expression:
    """Rows in which a column of ids holds one of the names. A unit is `tweet_id#hashtag`."""
    naming = pc.scalar(False)
    for column in table.schema.names:
        if column == "unit_id":
            naming |= pc.replace_substring_regex(pc.field(column), "#.*", "").isin(names)
        elif column.endswith("_id") and column != "run_id":
            naming |= pc.field(column).isin(names)
    return naming


def _remove_from_tweets(lake: Lake, settings: Settings, ids: list[str]) -> None:
    from spillover_jobs.build.job import build
    from spillover_jobs.ingest.forget import forget_accounts
    from spillover_jobs.session import spark_session

    with spark_session(settings, lake):
        with begin(lake, "ingest", _as_last(lake, "ingest", settings)) as step:
            forget_accounts(step, ids)
            step.commit("")
        if lake.last("build"):
            build(lake, _as_last(lake, "build", settings))


def _as_last(lake: Lake, command: str, settings: Settings) -> Settings:
    """This command's settings, but with the last ingest's or build's choices."""
    last = lake.last(command)
    keys = ("seed", "read", command)
    return settings.updated({key: last.settings[key] for key in keys} if last else {})


def _remove_history(lake: Lake, settings: Settings) -> None:
    """Keep one version of each table, and point the last step of each kind at it."""
    with begin(lake, "forget", settings) as step, step.timed("old files"):
        tables = [t for t in TABLES.values() if t.step != "commit" and lake.delta(t) is not None]
        for table in tables:
            step.prepare(table)
        step.commit("")
        versions, commits = lake.latest().versions, lake.commits()
        last = {(c.step, c.name): c.id for c in commits if not c.declined}
        step.amend(
            [
                replace(
                    commit,
                    inputs={name: versions[name] for name in commit.inputs},
                    outputs={name: versions[name] for name in commit.outputs},
                )
                if commit.id in last.values()
                else replace(commit, expired=not commit.declined)
                for commit in commits
            ]
        )
        for table in tables:
            upkeep.erase_history(lake, table, versions[table.name])
        for folder in ("_checkpoints", "models"):
            storage.remove_folder(lake.path(folder))
