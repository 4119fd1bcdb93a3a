"""Dumps on disk and on S3: one set of rules for paths, and no failed read taken for damage."""

import gzip
import io
import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import spillover
from spillover_graphlib.errors import OperationError
from spillover_graphlib.lake import storage
from spillover_jobs.ingest.listing import list_files
from tests.jobs.readers.samples import lines, status
from tests.jobs.readers.test_containers import tarred, zipped

TREE = [
    "a.json",
    "[2019] x.json",
    "old/b.json",
    "old/deep/c.json",
    "old/notes.txt",
    "[2020]/d.json",
    ".hidden/e.json",
    "table/_delta_log/0.json",
    "table/part.json",
]
ALL = {"a.json", "[2019] x.json", "old/b.json", "old/deep/c.json", "[2020]/d.json"}


@pytest.fixture(scope="module", params=["folder", "s3"])
def tree(request, tmp_path_factory):
    is_local = request.param == "folder"
    root = tmp_path_factory.mktemp("tree") if is_local else request.getfixturevalue("s3")
    root = f"{root}/{uuid.uuid4().hex}"
    for number, name in enumerate(TREE, 1):
        storage.write_bytes(f"{root}/{name}", lines(status(number)))
    return root


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("", ALL | {"old/notes.txt"}),
        ("/**", ALL | {"old/notes.txt"}),
        ("/**/*.json", ALL),
        ("/*.json", {"a.json", "[2019] x.json"}),
        ("/*/*.json", {"old/b.json", "[2020]/d.json"}),
        ("/o?d", {"old/b.json", "old/deep/c.json", "old/notes.txt"}),
        ("/**/deep/*", {"old/deep/c.json"}),
        ("/[ab].json", {"a.json"}),
        ("/[2019] x.json", {"[2019] x.json"}),
        ("/[2020]/*.json", {"[2020]/d.json"}),
        ("/.hid*/*", {".hidden/e.json"}),
    ],
)
def test_paths_mean_the_same_everywhere(tree, lake, pattern, expected):
    found = list_files([tree + pattern], lake)
    assert {file.path.removeprefix(f"{tree}/") for file in found} == expected


def test_ingest_takes_the_files_that_a_glob_names(tree, tmp_path):
    spillover.ingest([f"{tree}/**/*.json"], lake=tmp_path)
    ids = spillover.open_lake(tmp_path).read("tweets")["tweet_id"].to_pylist()
    assert {TREE[int(number) - 1] for number in ids} == ALL


class Flaky(BaseHTTPRequestHandler):
    """Serves one object as S3 does, and refuses the range requests that `refuses` picks."""

    def do_HEAD(self):
        self.answer(200, self.server.content, send=False)

    def do_GET(self):
        first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        if self.server.refuses(first):
            self.answer(503, b"<Error><Code>SlowDown</Code></Error>")
        else:
            self.answer(206, self.server.content[first : last + 1])

    def answer(self, code, body, send=True):
        self.send_response(code)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Last-Modified", "Thu, 11 Apr 2019 00:00:00 GMT")
        self.end_headers()
        self.wfile.write(body if send else b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def flaky(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Flaky) as server:
        environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "key",
            "AWS_SECRET_ACCESS_KEY": "secret",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr("spillover_graphlib.packing.source.PAUSES_SECONDS", (0,))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def large_dump(kind):
    """Three tweets, of which the last lies beyond the first range that is fetched."""
    filler = bytes(range(1, 256)).hex() * 1200
    content = lines(*(status(number, filler=filler) for number in (1, 2, 3)))
    if kind == "parquet":
        columns = {"id": ["1", "2", "3"], "filler": [filler] * 3, "text": ["hi"] * 3}
        table = pa.table(columns | {"created": ["2019-04-11"] * 3, "screenName": ["ann"] * 3})
        pq.write_table(table, buffer := io.BytesIO(), compression="none", use_dictionary=False)
        return buffer.getvalue()
    stored = gzip.compress(content, compresslevel=0)
    return {"gzip": stored, "tar": tarred(a=content), "zip": zipped(0, a=content)}[kind]


@pytest.mark.parametrize("kind", ["gzip", "zip", "tar", "parquet"])
def test_a_failed_read_is_no_damage_and_the_next_ingest_reads_the_file(flaky, tmp_path, kind):
    flaky.content, later = large_dump(kind), []

    def refuses(first):
        """The first pass that reaches so far is served, so that a later one meets the failure."""
        later.extend([first] if first else [])
        return first and len(later) > served

    served = 2 if kind in ("zip", "parquet") else 1
    flaky.refuses = refuses
    with pytest.raises(OperationError, match="Cannot read s3://bucket/dump"):
        spillover.ingest(["s3://bucket/dump"], lake=tmp_path)
    flaky.refuses = lambda first: False
    spillover.ingest(["s3://bucket/dump"], lake=tmp_path)
    lake = spillover.open_lake(tmp_path)
    assert (len(lake.read("tweets")), len(lake.read("rejects"))) == (3, 0)


def test_a_passing_failure_is_tried_again(flaky, tmp_path):
    answers = iter([False, True, True, True])
    flaky.content, flaky.refuses = large_dump("gzip"), lambda first: first and next(answers, False)
    spillover.ingest(["s3://bucket/dump"], lake=tmp_path)
    assert len(spillover.open_lake(tmp_path).read("tweets")) == 3
