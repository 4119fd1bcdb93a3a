"""Each format's rate on one core, against API v1.1's: `python -m benchmarks.formats [NAME...]`.

A sample is repeated with other accounts and ids each time, and read from its file to Arrow batches.
Times are of the processor. `make bench-formats` compares with twitwi's normalisers too.
"""

import argparse
import gzip
import json
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import DATA
from spillover_graphlib.settings import Settings
from spillover_jobs.ingest.decode import Piece
from spillover_jobs.readers.batches import read_pieces
from spillover_jobs.readers.findings import Tally

STOCKNET = sorted((DATA / "dumps" / "stocknet").glob("*.gz"))
CASES, FORMATS = DATA / "cases", DATA / "formats"
SAMPLES = {
    "v2": CASES / "v2-compliance/input/search.jsonl",
    "gnip": FORMATS / "gnip-activity-streams.jsonl",
    "snscrape": FORMATS / "snscrape.jsonl",
    "zeeschuimer": CASES / "zeeschuimer-x",
    "jetstream": CASES / "bluesky-jetstream",
    "bluesky": CASES / "bluesky-appview/input/posts.json",
    "mastodon": CASES / "mastodon",
    "reddit-comments": CASES / "reddit/input/RC_2022-06.ndjson",
    "reddit-submissions": CASES / "reddit/input/RS_2022-06.ndjson",
    "telegram": CASES / "telegram",
    "twarc-csv": FORMATS / "twarc-csv.csv",
    "rtweet": FORMATS / "rtweet.csv",
    "kaggle": FORMATS / "kaggle-style.csv",
    "twitteR": FORMATS / "twitteR-resaved-by-spreadsheet.csv",
    "4cat": CASES / "4cat-csv",
    "twint": CASES / "twint-csv",
    "hydrator": CASES / "hydrator-csv",
    "twitwi": CASES / "twitwi-csv",
    "ira-538": CASES / "ira-538",
    "pandas-normalized": CASES / "pandas-json-normalize",
    "pandas-repr": CASES / "python-repr-cells",
}
TWITWI_READS = ("v1.1", "v2", "bluesky", "jetstream")
TWITWI_LINES = 5_000
RENAMED = re.compile(rb'(did:plc:|[Aa]ccount[-_ ](?=0)|"(?:id_str|rest_id)": ?"|"user(?=\d))')


class Sample(NamedTuple):
    """A file is the opening, the records as often as wanted, and the closing."""

    opening: bytes
    records: bytes
    closing: bytes = b""
    between: bytes = b""

    def repeated(self, times: int) -> Iterator[bytes]:
        template = RENAMED.sub(b"\\1\0", self.records)
        yield self.opening
        for copy in range(times):
            yield (self.between if copy else b"") + template.replace(b"\0", b"%d" % copy)
        yield self.closing


def sample_of(name: str) -> Sample:
    if name == "v1.1":
        return Sample(b"", gzip.decompress(STOCKNET[1].read_bytes()))
    path = SAMPLES[name]
    path = next(path.glob("input/*")) if path.is_dir() else path
    content = path.read_bytes()
    if path.suffix == ".csv":
        header, _, rows = content.partition(b"\n")
        return Sample(header + b"\n", rows)
    if name == "v2":  # twitwi needs this field.
        content = content.replace(b'"verified":', b'"profile_image_url":"","verified":')
    if name == "telegram":
        start, end = content.index(b"[") + 1, content.rindex(b"]")
        return Sample(content[:start], content[start:end], content[end:], b",")
    if path.suffix == ".json":  # Large collections keep a record to a line, with no padding.
        content = "\n".join(json.dumps(each) for each in json.loads(content)).encode()
    return Sample(b"", content.strip() + b"\n")


def read(path: Path) -> tuple[float, Tally]:
    tallies: dict[str, Tally] = {}
    began = time.process_time()
    for _ in read_pieces([(Piece(str(path), "", "{}", 0), Settings())], tallies):
        pass
    [tally] = tallies.values()
    assert tally.tweets
    assert not tally.rejected
    return time.process_time() - began, tally


def measure(name: str, path: Path, records: int) -> tuple[float, float]:
    """Bytes and records a second, for a file of about so many records. A page's tweets count."""
    sample = sample_of(name)

    def read_copies(times: int) -> tuple[float, int]:
        with path.open("wb") as file:
            file.writelines(sample.repeated(times))
        seconds, tally = read(path)
        return seconds, max(tally.tweets, tally.read) + tally.notices

    seconds, count = read_copies(-(-records // read_copies(1)[1]))
    return path.stat().st_size / seconds, count / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(SAMPLES))
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--twitwi", metavar="PYTHON", help="an interpreter that has twitwi")
    options = parser.parse_args()
    baseline = None
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "dump"
        for name in ("v1.1", *options.names):
            size, count = measure(name, path, options.records)
            baseline = baseline or size
            line = f"{name}: {size / baseline:.2f}x the rate of v1.1 "
            line += f"({size / 1e6:.0f} MB/s, {1e6 / count:.1f} µs a record)"
            if options.twitwi and name in TWITWI_READS:
                peer = Path(__file__).parent / "stock" / "with_twitwi.py"
                command = [options.twitwi, "-I", peer, name, path, str(TWITWI_LINES)]
                line += f"; {size / float(subprocess.check_output(command)):.1f}x twitwi"
            print(line, flush=True)


if __name__ == "__main__":
    main()
