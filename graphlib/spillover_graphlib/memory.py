"""How much memory this process may take, and how much it and its children took."""

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")


def total_memory() -> int:
    """The machine's memory in bytes, or the limit of a container or batch job if that is less."""
    return min([psutil.virtual_memory().total, *_cgroup_limits()])


def free_memory() -> int:
    """The bytes that this process could still take."""
    me = psutil.Process()
    taken = 0
    for process in (me, *me.children(recursive=True)):
        with suppress(psutil.Error):
            taken += process.memory_info().rss
    return max(0, min(psutil.virtual_memory().available, total_memory() - taken))


def _cgroup_limits() -> Iterator[int]:
    """The limits of this process's control group and those above it, in version 1 or 2."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, group = line.split(":", 2)
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        for folder in (Path(group), *Path(group).parents):
            # A group without a limit has no such file, or "max" in it.
            with suppress(OSError, ValueError):
                yield int((_CGROUPS / controllers / folder.relative_to("/") / name).read_text())


class PeakMemory:
    """Samples summed PSS in the background, each second or as a `share` of a core allows."""

    def __init__(self, share: float = 0.01) -> None:
        self.bytes, self._share = 0, share
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> "PeakMemory":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def sample(self) -> int:
        """Measure now, and return the peak so far."""
        me = psutil.Process()
        total = 0
        for process in (me, *me.children(recursive=True)):
            with suppress(psutil.Error):
                memory = process.memory_full_info()
                total += getattr(memory, "pss", memory.uss)
        self.bytes = max(self.bytes, total)
        return self.bytes

    def _watch(self) -> None:
        pause = 1.0
        while not self._stop.wait(pause):
            began = time.thread_time()
            self.sample()
            pause = max(1.0, (time.thread_time() - began) / self._share)
