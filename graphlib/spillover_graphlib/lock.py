"""One writer at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from spillover_graphlib.errors import InputError, OperationError
from spillover_graphlib.lake import Lake


@contextmanager
def locked(lake: Lake, wait_seconds: float) -> Iterator[None]:
    """Hold the lake's lock, which a thread may take again and which dies with its process."""
    try:
        Path(lake.uri).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the lake {lake.uri}: {error.strerror}.") from None
    try:
        held = FileLock(lake.path("_lock"), is_singleton=True).acquire(timeout=wait_seconds)
    except Timeout:
        raise OperationError(
            f"Another command is writing to {lake.uri}. Try again when it has finished, or wait "
            "for it with --set lake.wait_seconds=3600."
        ) from None
    with held:
        yield
