"""One writer at a time."""

import threading
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Protocol

from filelock import FileLock, Timeout

from spillover_graphlib import progress
from spillover_graphlib.errors import InputError, OperationError
from spillover_graphlib.lake import storage
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.schemas import TABLES
from spillover_graphlib.settings.lake import LakeSettings


class Lock(Protocol):
    def confirm(self) -> None:
        """Raise if another writer has taken the lock over."""


_held: dict[tuple[int, str], Lock] = {}


@contextmanager
def locked(lake: Lake, settings: LakeSettings) -> Iterator[Lock]:
    """Hold the lake's lock. Its holder may take it again, and a dead holder's clears itself."""
    key = threading.get_ident(), lake.uri
    if key in _held:
        yield _held[key]
        return
    lock: AbstractContextManager[Lock]
    try:
        if storage.is_remote(lake.uri):
            from spillover_graphlib.lake.lease import Lease

            lock = Lease(lake.uri, settings, lambda: _fence(lake))
        else:
            lock = _FolderLock(Path(lake.uri), settings)
    except TimeoutError:
        raise OperationError(
            f"Another command is writing to {lake.uri}. Try again when it has finished, or wait "
            "for it with --set lake.wait_seconds=3600."
        ) from None
    with lock as _held[key]:
        try:
            yield _held[key]
        finally:
            del _held[key]


def _fence(lake: Lake) -> None:
    """Make every write fail that is under way: in any engine, a change of metadata conflicts."""
    latest = lake.latest()
    for table in TABLES.values():
        if latest.is_ours(table):
            lake.existing(table).alter.set_table_properties(
                {"spillover.fence": uuid.uuid4().hex}, raise_if_not_exists=False
            )


class _FolderLock:
    """The operating system's file lock, which ends with its process."""

    def __init__(self, folder: Path, settings: LakeSettings) -> None:
        self._file = FileLock(folder / "_lock")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with suppress(Timeout):
                self._file.acquire(timeout=0)
            if not self._file.is_locked:
                if settings.wait_seconds:
                    progress.note(f"Waiting for the command that is writing to {folder}.")
                self._file.acquire(timeout=settings.wait_seconds)
        except Timeout:
            raise
        except OSError as error:
            raise InputError(f"Cannot write to the lake {folder}: {error.strerror}.") from None

    def __enter__(self) -> "_FolderLock":
        return self

    def __exit__(self, *_: object) -> None:
        self._file.release()

    def confirm(self) -> None:
        """Nobody can take it from a living process."""
