"""Any bytes give rows that the tables accept, rejects or a clear error."""

import gzip
import json
import random
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spillover_graphlib.errors import InputError
from spillover_graphlib.schemas.ingest import REJECTS
from spillover_graphlib.settings import Settings
from spillover_jobs.ingest.decode import Piece
from spillover_jobs.readers.batches import read_pieces
from spillover_jobs.readers.json.objects import objects
from tests.jobs.readers.samples import lines, retweet, status
from tests.jobs.readers.test_containers import CODECS, tarred, zipped
from tests.jobs.readers.test_tables import TCAT, TWITTER

JSON = lines(status(1, tags=["a"], mentions=[2]), retweet(2, 2, status(1)))
SEEDS = [
    JSON,
    json.dumps([status(1), status(2)], indent=1).encode(),
    TCAT.encode(),
    TCAT.encode("utf-16"),
    (TWITTER + "a,23-11-2016 18:40,8.01E+17,ann,TRUE\n").encode(),
    zipped(a=JSON),
    gzip.compress(tarred(a=JSON)),
    tarred(a=JSON)[:2048],
    b"PAR1" + bytes(20) + b"PAR1",
    *(compress(JSON) for compress in CODECS),
]
ODD_VALUES = [
    None,
    True,
    "",
    "x",
    "@",
    -1,
    10**30,
    1e300,
    [],
    {},
    [None],
    [{}],
    "\ud800",
    "9999-12-31T23:59-23:00",
]


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    dump = tmp_path_factory.mktemp("fuzz") / "dump"

    def check(content):
        dump.write_bytes(content)
        pieces, tallies = [(Piece(str(dump), "", "{}", len(content)), Settings())], {}
        with suppress(InputError):
            batches = list(read_pieces(pieces, tallies))
            [tally] = tallies.values()
            assert tally.rejected == sum(len(rows) for table, rows in batches if table is REJECTS)
            assert tally.read + tally.notices + tally.rejected or tally.skipped or tally.formats

    return check


@settings(max_examples=300)
@given(
    st.sampled_from(SEEDS),
    st.lists(st.tuples(st.floats(0, 1), st.integers(0, 30), st.binary(max_size=6)), max_size=4),
)
def test_damaged_files(check, content, edits):
    for place, removed, inserted in edits:
        at = int(place * len(content))
        content = content[:at] + inserted + content[at + removed :]
    check(content)


@given(st.binary(max_size=200) | st.text('{}[]",:\n\\a1 ', max_size=60).map(str.encode))
def test_arbitrary_bytes(check, content):
    check(content)


def mutated(value, rng):
    if rng.random() < 0.02:
        return rng.choice(ODD_VALUES)
    if isinstance(value, dict):
        return {key: mutated(inner, rng) for key, inner in value.items() if rng.random() > 0.01}
    return [mutated(inner, rng) for inner in value[:3]] if isinstance(value, list) else value


def test_real_records_with_odd_values(check, data):
    rng = random.Random(0)
    cases = [
        path
        for name in ("bluesky-*", "mastodon", "reddit", "zeeschuimer-x")
        for path in data.glob(f"cases/{name}/input/*")
    ]
    for path in sorted([*data.glob("formats/*.jsonl"), *cases]):
        records = [json.loads(raw) for _, raw in objects(iter([path.read_bytes()]))]
        check(lines(*(mutated(rng.choice(records), rng) for _ in range(300))))
