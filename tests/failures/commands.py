"""The real command line, started as a scheduler would and stopped at a chosen point."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.servers import wait_for
from tools.sample_lake import QUICK

_PATIENCE = 900


def command_line(lake, *arguments):
    settings = QUICK | {"training.checkpoint_seconds": 0}
    config = Path(f"{lake.uri}.yaml")
    config.write_text(json.dumps(settings))
    options = ["--config", str(config)]
    return [sys.executable, "-m", "spillover", *map(str, arguments), "--lake", lake.uri, *options]


def finish(lake, *arguments):
    done = subprocess.run(command_line(lake, *arguments), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def has_new(lake, pattern):
    """A condition: that a file which fits the pattern has appeared in the lake."""
    before = set(Path(lake.uri).glob(pattern))
    return lambda: set(Path(lake.uri).glob(pattern)) - before


class Job:
    """A running command, and every process that it has been seen to start."""

    def __init__(self, process, log):
        self.process, self.log, self.family = process, log, set()

    def wait_until(self, condition):
        def is_there():
            assert self.process.poll() is None, f"It ended too soon. {self.log.read_text()}"
            return condition()

        wait_for(is_there, _PATIENCE)
        self.family |= set(self.process.children(recursive=True))

    def stop(self, number):
        """Returns its exit code once all its processes are gone. Ctrl-C goes to the whole group."""
        (os.killpg if number == signal.SIGINT else os.kill)(self.process.pid, number)
        code = self.process.wait(120)
        with suppress(TimeoutError):
            wait_for(lambda: not self.survivors(), 60)
        assert not self.survivors(), self.survivors()
        return code

    def survivors(self):
        found = []
        for process in self.family:
            with suppress(psutil.NoSuchProcess):
                if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process.cmdline()[:4])
        return found


@contextmanager
def started(lake, *arguments):
    log = Path(f"{lake.uri}.log")
    with log.open("w") as output:
        process = psutil.Popen(
            command_line(lake, *arguments),
            stdout=output,
            stderr=output,
            start_new_session=True,
            # A shell's background job, such as this suite may be, ignores Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
    job = Job(process, log)
    try:
        yield job
    finally:
        with suppress(psutil.Error):
            job.family |= {process, *process.children(recursive=True)}
        for member in job.family:
            with suppress(psutil.Error):
                member.kill()
