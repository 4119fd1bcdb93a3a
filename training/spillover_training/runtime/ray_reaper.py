"""Clears a private Ray away once its driver is gone: `python ray_reaper.py FOLDER PID...`.

After `kill -9` of the driver, Ray's agents would wait for minutes to report it to a dead cluster.
"""

import shutil
import sys
from contextlib import suppress

import psutil

if __name__ == "__main__":
    family = []
    for pid in sys.argv[2:]:
        with suppress(psutil.Error):
            family.append(psutil.Process(int(pid)))
    sys.stdin.read()  # The driver holds the other end of this pipe.
    for process in family:
        with suppress(psutil.Error):
            process.kill()
    shutil.rmtree(sys.argv[1], ignore_errors=True)
