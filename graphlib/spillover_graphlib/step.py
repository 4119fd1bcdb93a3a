"""Writing to a lake: take the lock, undo what a dead writer left, write, and commit last."""

import errno
import os
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake

from spillover_graphlib import progress, storage
from spillover_graphlib.commit import Commit
from spillover_graphlib.errors import InputError, OperationError, Unanswerable
from spillover_graphlib.lake import Lake, Snapshot
from spillover_graphlib.lock import Lock, locked
from spillover_graphlib.memory import PeakMemory
from spillover_graphlib.result import Result
from spillover_graphlib.schemas import TABLES
from spillover_graphlib.schemas.commits import FORMAT_VERSION
from spillover_graphlib.schemas.table import Table
from spillover_graphlib.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

Rows: TypeAlias = "pa.Table | pd.DataFrame | list[dict[str, Any]] | Iterator[pa.Table]"
"""Rows to write. Missing columns become null; an iterator is streamed."""

# Commit rows pin versions for as long as `maintain` keeps them, so logs must not expire by age.
_PROPERTIES = {"delta.enableExpiredLogCleanup": "false"}


class Step:
    """One command's work on a lake. Nothing that it writes counts until `commit`."""

    def __init__(
        self,
        lake: Lake,
        command: str,
        settings: Settings,
        name: str | None,
        lock: Lock,
        memory: PeakMemory,
    ) -> None:
        self.lake, self.command, self.settings, self.name = lake, command, settings, name
        self.id = uuid.uuid4().hex[:16]
        self.before = lake.latest()
        """Every table at its last committed version."""
        self.facts: dict[str, Any] = {}
        """Saved in the commit row as JSON. Never put an account's id, handle or text here."""
        self._inputs: dict[str, int] = {}
        self._prepared: dict[str, Table] = {}
        self._timings: dict[str, float] = {}
        self._lock, self._memory = lock, memory
        self._started_at = datetime.now(UTC)

    def open(self, command: str) -> tuple[Snapshot, Commit]:
        """The tables as the last `ingest` or `build` saw and left them, recorded as inputs."""
        commit = self.lake.last(command)
        if commit is None:
            raise InputError(
                f"The lake {self.lake.uri} has no {command} yet. Run `spillover {command}` first."
            )
        self._inputs |= commit.versions
        self.facts[f"{command}_id"] = commit.id
        return self.lake.at(commit), commit

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        """Show progress for a stage and record its time."""
        began = time.perf_counter()
        with progress.stage(f"{self.command}: {stage}"):
            yield
        self._timings[stage] = self._timings.get(stage, 0) + time.perf_counter() - began

    def prepare(self, table: Table) -> str:
        """Make a table ready for any engine to write, and return its location.

        It then exists with its declared schema and holds exactly its last committed rows.
        """
        if table.name not in self._prepared:
            delta = self.lake.delta(table)
            committed = self.before.delta(table)
            if delta is None:
                self._create(table)
            elif committed is None:
                delta.delete()
            elif set(committed.file_uris()) != set(delta.file_uris()):
                delta.restore(committed.version())
            self._prepared[table.name] = table
        return self.lake.path(table.name)

    def replace(self, table: Table, rows: Rows) -> None:
        """Replace a table's rows; a named run replaces only those of its name."""
        if self.name is None or "run_name" not in table.partition_by:
            write_deltalake(self._prepared_delta(table), _stream(table, rows), mode="overwrite")
            return
        stream = _stream(table, rows, {"run_name": self.name, "run_id": self.id})
        quoted = self.name.replace("'", "''")
        where = f"run_name = '{quoted}'"
        write_deltalake(self._prepared_delta(table), stream, mode="overwrite", predicate=where)

    def append(self, table: Table, rows: Rows) -> None:
        write_deltalake(self._prepared_delta(table), _stream(table, rows), mode="append")

    def commit(self, summary: str) -> Result:
        """Publish all that was written. Result tables that a run left out lose its old rows."""
        own = [table for table in TABLES.values() if table.step == self.command]
        for table in own:
            if table.name not in self._prepared and "run_name" in table.partition_by:
                self.replace(table, [])
            self.prepare(table)
        outputs = {name: self.lake.existing(t).version() for name, t in self._prepared.items()}
        commit = self._record(outputs)
        storage.remove_folder(self.checkpoints)
        return Result(summary, commit.facts, self.lake.at(commit))

    def amend(self, commits: Sequence[Commit]) -> None:
        """Put these in the place of the lake's commit rows, to change which versions they pin."""
        self._lock.confirm()
        for table in {commit.table.name: commit.table for commit in commits}.values():
            rows = [commit.to_row() for commit in commits if commit.table is table]
            write_deltalake(self.lake.existing(table), _stream(table, rows), mode="overwrite")

    @property
    def checkpoints(self) -> str:
        """Where this command keeps what lets it resume; removed once it has committed."""
        return self.lake.path("_checkpoints", self.command)

    def _prepared_delta(self, table: Table) -> DeltaTable:
        self.prepare(table)
        return self.lake.existing(table)

    def _record(self, outputs: dict[str, int], declined: str | None = None) -> Commit:
        now = datetime.now(UTC)
        commit = Commit(
            id=self.id,
            sequence=max((commit.sequence for commit in self.lake.commits()), default=0) + 1,
            step=self.command,
            name=self.name,
            started_at=self._started_at,
            finished_at=now,
            inputs=self._inputs,
            outputs=outputs,
            settings=self.settings.without_secrets(),
            seed=self.settings.seed,
            code_version=version("spillover"),
            format_version=FORMAT_VERSION,
            timings=self._timings | {"total": (now - self._started_at).total_seconds()},
            peak_memory=self._memory.sample(),
            facts=self.facts,
            declined=declined,
        )
        row = commit.to_row()
        self._lock.confirm()
        delta = self.lake.delta(commit.table) or self._create(commit.table)
        write_deltalake(delta, _stream(commit.table, [row]), mode="append")
        return Commit.from_row(row)

    def _create(self, table: Table) -> DeltaTable:
        return DeltaTable.create(
            self.lake.path(table.name),
            table.schema,
            partition_by=list(table.partition_by),
            description=f"One row per {table.row}.",
            configuration=_PROPERTIES,
            storage_options=self.lake.storage_options,
        )


@contextmanager
def begin(lake: Lake, command: str, settings: Settings, name: str | None = None) -> Iterator[Step]:
    """Start a step under the lake's lock. A question that the data cannot answer is recorded."""
    if name is not None and not (name.strip() and name.isprintable() and len(name.encode()) <= 80):
        raise InputError(f"A run name needs 1 to 80 bytes of printable text; got {name!r}.")
    with locked(lake, settings.lake) as lock, PeakMemory() as memory:
        step = Step(lake, command, settings, name, lock, memory)
        try:
            yield step
        except Unanswerable as reason:
            step._record({}, declined=str(reason))
            raise
        except Exception as error:
            # Spark, delta-rs, Arrow and Python each have their own error for a full disk.
            if os.strerror(errno.ENOSPC) not in str(error):
                raise
            raise OperationError(
                f"The disk filled up during {command}, which committed nothing; the lake is as it "
                "was. Free some space (`spillover maintain` may help) and run the command again."
            ) from error


def _stream(
    table: Table, rows: Rows, constants: Mapping[str, str | None] | None = None
) -> pa.RecordBatchReader:
    parts: Iterable[Any] = rows if isinstance(rows, Iterator) else [rows]
    batches = (
        batch for part in parts for batch in _conform(table, part, constants or {}).to_batches()
    )
    return pa.RecordBatchReader.from_batches(table.schema, batches)


def _conform(table: Table, rows: Any, constants: Mapping[str, str | None]) -> pa.Table:
    """Rows in the table's schema. A column that the schema lacks is a bug, and raises."""
    if isinstance(rows, list):
        names = {name for row in rows for name in row}
        rows = pa.Table.from_pylist(rows, pa.schema(map(table.schema.field, names)))
    elif not isinstance(rows, pa.Table):
        rows = pa.Table.from_pandas(rows, preserve_index=False)
    given = {name: rows[name].cast(table.schema.field(name).type) for name in rows.column_names}
    columns = [
        given[field.name]
        if field.name in given
        else pa.repeat(pa.scalar(constants.get(field.name), field.type), len(rows))
        for field in table.columns
    ]
    return pa.Table.from_arrays(columns, schema=table.schema)
