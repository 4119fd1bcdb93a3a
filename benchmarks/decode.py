"""Reading dumps, beside stock Spark in the same session: `python -m benchmarks.decode [PART...]`.

decode   gzip v1.1 to Parquet, against `spark.read.json` with a schema and with inference
tiny     30,000 files of one tweet, against the same records in four files
"""

import argparse
import gzip
import itertools
import re
import tempfile
import uuid
from pathlib import Path

from isal import igzip
from pyspark.sql import SparkSession
from pyspark.sql.types import StructType

from benchmarks.harness import DATA, race
from benchmarks.stock.ingest import SCHEMA, sightings_of
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.lake.step import begin
from spillover_graphlib.settings import Settings
from spillover_jobs.forget.forgotten import Forgotten
from spillover_jobs.ingest.decode import decode
from spillover_jobs.ingest.inventory import files_to_read
from spillover_jobs.ingest.job import ingest
from spillover_jobs.ingest.listing import list_files
from spillover_jobs.spark.engine import start_engine
from spillover_jobs.spark.session import spark_session

STOCKNET = sorted((DATA / "dumps" / "stocknet").glob("*.gz"))
SETTINGS = Settings()
ON_SPARK = SETTINGS.updated({"spark.always": True})


def copies_of_stocknet(folder: Path, copies: int, files: list[Path] = STOCKNET) -> str:
    """Each copy has tweet ids, account ids and texts of its own."""
    folder.mkdir()
    for path in files:
        content = igzip.decompress(path.read_bytes())
        for copy in range(copies):
            mark = f"{folder.name}{copy}".encode()
            renamed = re.sub(rb'("(?:id_str|text)": ?")', rb"\g<1>" + mark, content)
            (folder / f"{copy}-{path.name}").write_bytes(igzip.compress(renamed, 1))
    return str(folder)


def our_decode(dumps: str, scratch: Path) -> None:
    """All that ingest does from the folder's name to Parquet: list, checksum and decode."""
    lake = Lake(scratch / uuid.uuid4().hex)
    readings = list(files_to_read(list_files([dumps], lake), {}, SETTINGS, SETTINGS, False))
    with begin(lake, "ingest", ON_SPARK) as step, start_engine(step, 0) as engine:
        decode(engine, readings, Forgotten([]))


def compare_decoding(spark: SparkSession, scratch: Path, copies: int) -> None:
    dumps = copies_of_stocknet(scratch / "1", copies)

    def stock(schema: str | None) -> None:
        records = spark.read.json(dumps, schema)
        if schema is None:  # Inference leaves out the fields that these records lack.
            records = records.to(StructType.fromDDL(SCHEMA))
        sightings_of(records).write.parquet(str(scratch / uuid.uuid4().hex))

    seconds = race(
        {
            "ours": lambda: our_decode(dumps, scratch),
            "spark.read.json with a schema": lambda: stock(SCHEMA),
            "spark.read.json with inference": lambda: stock(None),
        },
        rounds=1,
    )
    ours = seconds.pop("ours")
    for name, theirs in seconds.items():
        print(f"decode: {theirs / ours:.1f}x {name} ({ours:.1f} s against {theirs:.1f} s)")


def compare_tiny_files(spark: SparkSession, scratch: Path, _: int) -> None:
    stocknet = itertools.chain.from_iterable(map(gzip.open, STOCKNET))
    records = list(itertools.islice(stocknet, 30_000))
    for name, count in (("tiny", len(records)), ("few", 4)):
        (scratch / name).mkdir()
        for number in range(count):
            (scratch / name / str(number)).write_bytes(b"".join(records[number::count]))

    def whole_job(name: str) -> None:
        ingest(Lake(scratch / uuid.uuid4().hex), SETTINGS, dumps=scratch / name)

    seconds = race({"tiny": lambda: whole_job("tiny"), "few": lambda: whole_job("few")}, rounds=1)
    tiny, few = seconds.values()
    print(f"tiny files: {tiny / few:.1f}x the time of four files ({tiny:.1f} s, {few:.1f} s)")


PARTS = {"decode": compare_decoding, "tiny": compare_tiny_files}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--copies", type=int, default=3, help="of stocknet's 119,844 records")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, spark_session(SETTINGS) as spark:
        for part in options.parts:
            PARTS[part](spark, Path(scratch), options.copies)


if __name__ == "__main__":
    main()
