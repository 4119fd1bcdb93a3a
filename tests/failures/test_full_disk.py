"""A disk that is really full: a small tmpfs, which only a child process in its namespace sees."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import spillover
from spillover_graphlib.errors import OperationError
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.lake.step import begin
from spillover_graphlib.schemas.build import NODES
from spillover_graphlib.settings import Settings
from tests.failures.commands import command_line, finish
from tests.lake.lakes import contents


def on_a_small_disk(scenario, folder, root):
    mount = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=16m disk "$0" && exec "$@"']
    if not shutil.which("unshare") or subprocess.run([*mount, folder, "true"]).returncode:
        pytest.skip("cannot mount a tmpfs in a namespace here")
    child = [sys.executable, "-m", "tests.failures.test_full_disk", scenario.__name__, folder]
    done = subprocess.run([*mount, folder, *child], cwd=root, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "passed\n"), done.stderr


def fill(folder, leaving=0):
    with suppress(OSError), open(folder / "filler", "ab", buffering=0) as file:
        file.write(bytes(shutil.disk_usage(folder).free - leaving))


def writing_and_freeing(folder):
    lake = Lake(folder / "lake")

    def build(rows):
        with begin(lake, "build", Settings()) as step:
            step.replace(NODES, [{"key": os.urandom(500).hex()} for _ in range(rows)])
            step.commit("")

    for rows in (1000, 1001):
        build(rows)
    fill(folder)
    with pytest.raises(OperationError, match="The disk filled up during build"):
        build(10)
    assert len(spillover.open_lake(lake.uri, "build").read(NODES)) == 1001
    assert spillover.maintain(lake.uri, settings={"lake.keep": 1}).facts["deleted_bytes"] > 400_000
    assert len(spillover.open_lake(lake.uri, "build").read(NODES)) == 1001
    build(10)
    assert len(lake.latest().read(NODES)) == 10


def building(folder):
    lake = Lake(folder / "lake")
    spillover.simulate("tweets", folder / "dumps", users=600)
    spillover.ingest(folder / "dumps", lake.uri)
    finish(lake, "build")
    before = contents(lake.latest())
    fill(folder, leaving=150_000)
    done = subprocess.run(
        command_line(lake, "build", "--set=seed=1"), capture_output=True, text=True
    )
    assert done.returncode == 1
    assert "disk" in done.stderr.splitlines()[-1], done.stderr
    assert "Traceback" not in done.stderr
    assert contents(lake.latest()) == before
    (folder / "filler").unlink()
    finish(lake, "build", "--set=seed=1")
    assert lake.last("build").seed == 1


def test_the_last_build_survives_and_maintain_makes_room(tmp_path, request):
    on_a_small_disk(writing_and_freeing, tmp_path, request.config.rootpath)


@pytest.mark.cluster
def test_a_build_says_so_once_and_works_when_there_is_room(tmp_path, request):
    on_a_small_disk(building, tmp_path, request.config.rootpath)


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
    print("passed")
