"""Unpacking, comparing and searching whole lakes."""

import re
import tarfile
from pathlib import Path

import pyarrow.parquet as pq

from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.schemas import TABLES
from tools.sample_lake import FORMATS

VERSIONS = sorted(int(path.name[1:].partition(".")[0]) for path in FORMATS.glob("v*.tar.xz"))


def unpack(version, folder):
    with tarfile.open(FORMATS / f"v{version}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return Lake(folder / "lake")


def contents(snapshot, *steps):
    """The rows of each table of data, in one order and without the run's random id."""
    return {
        name: sorted(repr(row | {"run_id": None}) for row in snapshot.read(table).to_pylist())
        for name, table in TABLES.items()
        if table.step in steps or (not steps and table.step != "commit")
    }


def traces(lake, *words):
    """Which words each file of a local lake holds, in its name, its bytes or its decoded rows."""
    wanted = re.compile(rf"(?<![0-9])(?:{'|'.join(map(re.escape, words))})(?![0-9])".lower())
    found = {}
    for path in Path(lake.uri).rglob("*"):
        if path.is_file():
            name, content = str(path.relative_to(lake.uri)), path.read_bytes()
            text = name + content.decode(errors="replace")
            if content[:4] == content[-4:] == b"PAR1":
                text += str(pq.ParquetFile(path).read().to_pydict())
            if matches := set(wanted.findall(text.lower())):
                found[name] = matches
    return found
