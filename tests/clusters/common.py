"""Running commands as a user would, and looking at what they leave."""

import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

from spillover_graphlib.lake import storage
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.schemas import TABLES
from tests.servers import SECRET, running

ROOT = Path(__file__).parents[2]
TOPICS = ("--set", "build.topics=5")
GRAPHFRAMES = ("--set", "build.small_graph_edges=0")


def made(path):
    if not (ROOT / path).exists():
        pytest.skip(f"{path} is missing; `make test-clusters` makes it")
    return ROOT / path


def command(words, log, watch=lambda: None, status=0, **options):
    """A command's output. `watch` is called while it runs. No command line may hold a secret."""
    deadline = time.monotonic() + 1800
    with running(words, log, stdin=subprocess.DEVNULL, **options) as process:
        while process.poll() is None:
            assert time.monotonic() < deadline, f"still running; see {log}"
            for child in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    assert SECRET not in " ".join(child.cmdline())
            watch()
            time.sleep(0.5)
    output = log.read_text()
    assert process.returncode == status, output[-4000:]
    assert SECRET not in output
    return output


def files(location):
    system, path = storage.filesystem(location)
    with suppress(OSError):  # A folder may vanish while it is listed.
        found = system.get_file_info(fs.FileSelector(path, allow_not_found=True, recursive=True))
        return [entry.path for entry in found if entry.is_file]
    return []


def assert_no_secret(lake):
    """In any file of a lake on S3, be it a table's old version, a log or the report."""
    paths = files(lake)
    assert paths
    for path in paths:
        content = storage.read_bytes(f"s3://{path}")
        if path.endswith(".parquet"):
            content += str(pq.ParquetFile(pa.BufferReader(content)).read().to_pydict()).encode()
        assert SECRET.encode() not in content, path


def assert_same_tables(lake, reference):
    """Every table of ingest and build, row for row."""
    ours, theirs = Lake(lake).latest(), Lake(reference).latest()
    for table in TABLES.values():
        if table.step in ("ingest", "build"):
            rows = [sorted(map(str, each.read(table).to_pylist())) for each in (ours, theirs)]
            assert rows[0] == rows[1], table.name
    for name in ("tweets", "events", "metapath_instances", "exposures", "tweet_topics"):
        assert len(ours.read(name)) > 100, name
