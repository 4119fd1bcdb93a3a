"""Peak memory of this process and all that it started."""

import threading
import time
from contextlib import suppress

import psutil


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
