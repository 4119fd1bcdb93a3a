"""Writing to a lake: take the lock, undo what a dead writer left, write, and commit last."""

import time
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa
from deltalake import DeltaTable, Schema, write_deltalake
from deltalake.exceptions import CommitFailedError

from spillover_graphlib import progress
from spillover_graphlib.errors import InputError, Unanswerable
from spillover_graphlib.lake import storage
from spillover_graphlib.lake.commit import Commit
from spillover_graphlib.lake.delta import delta_address, delta_options, last_with_same_rows
from spillover_graphlib.lake.lock import Lock, locked
from spillover_graphlib.lake.result import Result
from spillover_graphlib.lake.snapshot import DESCRIPTION, Lake, Snapshot
from spillover_graphlib.lake.tombstones import without_forgotten
from spillover_graphlib.memory import PeakMemory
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
        self._lock.confirm()
        if table.name not in self._prepared:
            if table.name not in self.before.versions:
                _check_unclaimed(table, self.before)
            _roll_back(table, self.before, self._lock)
            self._declared(table)
            self._prepared[table.name] = table
        return self.lake.path(table.name)

    def replace(self, table: Table, rows: Rows) -> None:
        """Replace a table's rows; a named run replaces only those of its name."""
        if self.name is None or "run_name" not in table.partition_by:
            _write(self.delta(table), _stream(table, rows), "overwrite")
            return
        stream = _stream(table, rows, {"run_name": self.name, "run_id": self.id})
        if "build_id" not in self.facts:  # A build holds no forgotten account.
            stream = without_forgotten(stream, self.before)
        quoted = self.name.replace("'", "''")
        _write(self.delta(table), stream, "overwrite", f"run_name = '{quoted}'")

    def append(self, table: Table, rows: Rows) -> None:
        _write(self.delta(table), _stream(table, rows), "append")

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
        for table in {commit.table.name: commit.table for commit in commits}.values():
            rows = [commit.to_row() for commit in commits if commit.table is table]
            _write(self.delta(table), _stream(table, rows), "overwrite")

    def remove_files(self, table: Table, paths: Collection[str]) -> None:
        """Delete files listed before this call, unless another writer may have made them."""
        self._lock.confirm()
        storage.remove_files(self.lake.path(table.name), paths)

    @property
    def checkpoints(self) -> str:
        """Where this command keeps what lets it resume; removed once it has committed."""
        return self.lake.path("_checkpoints", self.command)

    def delta(self, table: Table) -> DeltaTable:
        """A prepared table, to write through delta-rs.

        The lock is confirmed once the table is open. A writer that takes the lock over then
        changes every table's metadata, with which any later commit from this version conflicts.
        """
        if table.step == "commit":
            delta = self._declared(table)
        else:
            self.prepare(table)
            delta = self.lake.existing(table)
        self._lock.confirm()
        return delta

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
        _write(self.delta(commit.table), _stream(commit.table, [row]), "append")
        return Commit.from_row(row)

    def _declared(self, table: Table) -> DeltaTable:
        """The Delta table: created, or given the columns that an earlier release lacked."""
        delta = self.lake.delta(table)
        if delta is None:
            return DeltaTable.create(
                delta_address(self.lake.path(table.name)),
                table.schema,
                partition_by=list(table.partition_by),
                description=f"{DESCRIPTION}{table.row}.",
                configuration=_PROPERTIES,
                storage_options=delta_options(self.lake.uri),
            )
        present = {field.name for field in delta.schema().fields}
        if missing := [field for field in table.columns if field.name not in present]:
            delta.alter.add_columns(Schema.from_arrow(pa.schema(missing)).fields)
        return delta

    def _undo(self) -> None:
        """For readers that ignore commit rows. If this fails too, the next step does it."""
        with suppress(Exception):
            committed = self.lake.latest()
            for table in self._prepared.values():
                _roll_back(table, committed, self._lock)


@contextmanager
def begin(lake: Lake, command: str, settings: Settings, name: str | None = None) -> Iterator[Step]:
    """Start a step under the lake's lock. A question that the data cannot answer is recorded."""
    if name is not None and not (name.strip() and name.isprintable() and len(name.encode()) <= 80):
        raise InputError(f"A run name needs 1 to 80 bytes of printable text; got {name!r}.")
    with locked(lake, settings.lake) as lock, PeakMemory() as memory:
        step = Step(lake, command, settings, name, lock, memory)
        with storage.explaining_a_full_disk(command):
            try:
                yield step
            except BaseException as error:
                step._undo()
                if isinstance(error, Unanswerable):
                    step._record({}, declined=str(error))
                elif isinstance(error, CommitFailedError):
                    lock.confirm()  # If it was taken over, that is the cause to report.
                raise


def _check_unclaimed(table: Table, committed: Snapshot) -> None:
    """Whatever is in a table's folder may be deleted later, so it must hold nothing of a user's."""
    delta, folder = committed.lake.delta(table), committed.lake.path(table.name)
    if committed.is_ours(table):
        return
    if delta is not None or any(
        not name.startswith(("_", ".")) for name in storage.file_sizes(folder)
    ):
        raise InputError(
            f"The lake needs {folder} for a table, but it holds other files. Move them, or give "
            "--lake a folder of its own."
        )


def _roll_back(table: Table, committed: Snapshot, lock: Lock) -> None:
    """Make a table's newest version hold its committed rows again. A compaction is left alone."""
    delta, version = committed.lake.delta(table), committed.versions.get(table.name)
    if delta is None or delta.version() == version:
        return
    lock.confirm()
    if version is None:
        if delta.file_uris():
            delta.create_write_transaction(
                [], "overwrite", delta.schema(), list(table.partition_by) or None
            )
        return
    version = last_with_same_rows(committed.lake.path(table.name), version)
    wanted = Snapshot(committed.lake, {table.name: version}).delta(table)
    if wanted is not None and set(wanted.file_uris()) != set(delta.file_uris()):
        delta.restore(wanted.version())


def _write(
    delta: DeltaTable, rows: pa.RecordBatchReader, mode: Any, where: str | None = None
) -> None:
    """Columns that only another release knows are left null."""
    held = pa.schema(delta.schema().to_arrow())
    # delta-rs refuses rows whose column comments differ from the table's, as another release's may.
    schema = pa.schema(f.with_metadata(held.field(f.name).metadata or {}) for f in rows.schema)
    batches = (pa.record_batch(batch.columns, schema=schema) for batch in rows)
    stream = pa.RecordBatchReader.from_batches(schema, batches)
    merge: Any = "merge" if len(held) > len(schema) else None
    write_deltalake(delta, stream, mode=mode, predicate=where, schema_mode=merge)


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
