"""Python on all cores under Sail, which calls Python functions on threads of this process."""

import os
import pickle
import shutil
import signal
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from itertools import chain
from typing import TypeAlias

import cloudpickle
import psutil
import pyarrow as pa
from loky import ProcessPoolExecutor

BatchFunction: TypeAlias = Callable[[pa.RecordBatch], Iterable[pa.RecordBatch]]

# Sail pickles a function even to call it in this process, so functions find their pool by name.
_POOLS: dict[str, ProcessPoolExecutor] = {}


@contextmanager
def process_pool(folder: str, cores: int) -> Iterator[None]:
    """Processes that hand their results back through files in `folder`."""
    _POOLS[folder] = ProcessPoolExecutor(
        cores, initializer=_start, initargs=(os.getpid(), folder), env={"OMP_NUM_THREADS": "1"}
    )
    try:
        yield
    finally:
        _POOLS.pop(folder).shutdown(kill_workers=True)


def in_process(function: BatchFunction, folder: str) -> BatchFunction:
    """The same function, run by the pool of `folder`."""
    return partial(_submit, cloudpickle.dumps(function), folder)


def _submit(function: bytes, folder: str, batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    path = f"{folder}/{uuid.uuid4().hex}.arrow"
    if _POOLS[folder].submit(_run, function, batch, path).result():
        with pa.OSFile(path) as file:
            os.unlink(path)
            yield from pa.ipc.open_stream(file)


def _run(function: bytes, batch: pa.RecordBatch, path: str) -> bool:
    """Write the results to a file, as they may outgrow memory. False if there are none."""
    results = iter(_unpickled(function)(batch))
    if (first := next(results, None)) is None:
        return False
    with pa.OSFile(path, "wb") as file, pa.ipc.new_stream(file, first.schema) as writer:
        for result in chain([first], results):
            writer.write_batch(result)
    return True


_unpickled = lru_cache(maxsize=4)(pickle.loads)


def _start(parent: int, folder: str) -> None:
    """Leave Ctrl-C to the command, and do not outlive it if it is killed."""

    def follow() -> None:
        with suppress(psutil.Error):
            psutil.Process(parent).wait()
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, daemon=True).start()
