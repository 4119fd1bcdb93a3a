import sys

import pytest

import spillover
from spillover_graphlib.lake import storage
from tests.clusters.common import command

LOCAL = """
import sys, spillover
spillover.ingest(sys.argv[1], sys.argv[2])
spillover.build(sys.argv[2], settings={"build.topics": 5})
"""


@pytest.fixture(scope="session")
def dumps(s3, tmp_path_factory):
    """A small election on S3, in a file for each day."""
    folder = tmp_path_factory.mktemp("dumps")
    spillover.simulate("tweets", folder, users=600)
    for number, path in enumerate(sorted(folder.rglob("*.gz"))):
        storage.write_bytes(f"{s3}/dumps/{number:02}.jsonl.gz", path.read_bytes())
    return f"{s3}/dumps"


@pytest.fixture(scope="session")
def reference(dumps, tmp_path_factory):
    """The lake that one process makes of the dumps in a local folder."""
    folder = tmp_path_factory.mktemp("reference")
    command([sys.executable, "-c", LOCAL, dumps, folder / "lake"], folder / "log")
    return folder / "lake"
