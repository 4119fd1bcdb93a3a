"""A simulated election from dumps to results: `python -m benchmarks.election PART... [--users N]`.

run      `spillover run` with default settings: each stage's time and memory, and the planted effect
stock    that, and then the same job on the stock stack (`make .venv/pyg-lib` installs its PyG)
spark    ingest and build on Apache Spark, against the stock stack's, each in one session
day      ingesting the last day into a lake of the others, against ingesting those
workers  the two questions that train, with two workers on two cores against one on one
memory   `spillover run` with its memory sampled each second, which slows it
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow.compute as pc

import spillover
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.memory import PeakMemory

COMMAND = sys.executable, "-m", "spillover"
ON_SPARK = """
import sys, spillover
from spillover_graphlib.reuse import reusing
with reusing():
    spillover.ingest(sys.argv[1], sys.argv[2], settings={"spark.always": True})
    spillover.build(sys.argv[2], settings={"spark.always": True})
"""


def timed(*command, cores: int | None = None) -> tuple[float, str]:
    """A command's seconds and its output."""
    chosen = sorted(os.sched_getaffinity(0))[:cores]
    began = time.perf_counter()
    output = subprocess.check_output(
        list(map(str, command)), text=True, preexec_fn=lambda: os.sched_setaffinity(0, chosen)
    )
    return time.perf_counter() - began, output


def run(dumps: Path, lake: Path) -> dict[str, float]:
    total, output = timed(*COMMAND, "run", dumps, "--lake", lake)
    print(output)
    commits = Lake(lake).commits()
    for commit in commits:
        print(f"{commit.step:10}{commit.timings['total']:8.1f} s{commit.peak_memory / 1e9:6.1f} GB")
    print(f"{'all':10}{total:8.1f} s")
    truth, tables = json.loads((dumps / "truth.json").read_text()), spillover.open_lake(lake)
    pooled = pc.field("headline") & (pc.field("study") == "all")
    [effect] = tables.read("effects", where=pooled).to_pylist()
    low, high = effect["ci_low"], effect["ci_high"]
    print(
        f"Planted {truth['effect']:.5f}, interval {low:.5f} to {high:.5f}, which is "
        f"{(high - low) / truth['effect']:.0%} of it; {effect['units']:,} of {truth['units']:,} "
        f"units; lists for {tables.dataset('recommendations').count_rows(pc.field('rank') == 1):,} "
        f"of {truth['users']:,} users; a report of {(lake / 'report.html').stat().st_size:,} bytes."
    )
    return {commit.step: commit.timings["total"] for commit in commits} | {"all": total}


def stock(dumps: Path, lake: Path, ours: dict[str, float], pyg_python: str) -> None:
    """Its training reads Spillover's build, so that both sides fit the same rows."""
    theirs, lake = (
        {"all": 0.0},
        shutil.copytree(lake, lake.with_name("stock"), copy_function=os.link),
    )
    for python, *arguments in ((sys.executable, "spark", dumps), (pyg_python, "training", lake)):
        total, output = timed(python, "-m", "benchmarks.stock", *arguments)
        theirs |= json.loads(output.splitlines()[-1]) | {"all": theirs["all"] + total}
    compare(ours, theirs)


def spark(dumps: Path, lake: Path) -> None:
    total, _ = timed(sys.executable, "-c", ON_SPARK, dumps, lake)
    ours = {commit.step: commit.timings["total"] for commit in Lake(lake).commits()}
    their_total, output = timed(sys.executable, "-m", "benchmarks.stock", "spark", dumps)
    compare(ours | {"all": total}, json.loads(output.splitlines()[-1]) | {"all": their_total})


def compare(ours: dict[str, float], theirs: dict[str, float]) -> None:
    for stage, mine in ours.items():
        print(f"{stage:10}{mine:8.1f} s against{theirs[stage]:8.1f} s{theirs[stage] / mine:6.1f}x")


def memory(dumps: Path, lake: Path) -> None:
    with PeakMemory(share=1) as peak:
        timed(*COMMAND, "run", dumps, "--lake", lake)
    print(f"All processes together took at most {peak.bytes / 1e9:.1f} GB.")


def day(dumps: Path, lake: Path) -> None:
    *earlier, last = sorted(dumps.glob("*.gz"))
    full, _ = timed(*COMMAND, "ingest", *earlier, "--lake", lake)
    more, _ = timed(*COMMAND, "ingest", last, "--lake", lake)
    print(f"One more day: {more:.1f} s, {more / full:.0%} of the {full:.1f} s for the others.")


def workers(lake: Path) -> None:
    for question in ("effects", "recommend"):
        seconds = {"the command": [], "its fit stage": []}
        for count in (1, 2):
            total, _ = timed(*COMMAND, question, "--lake", lake, "--workers", count, cores=count)
            seconds["the command"].append(total)
            seconds["its fit stage"].append(Lake(lake).last(question).timings["fit"])
        for part, (one, two) in seconds.items():
            print(
                f"{question}, {part}: {one:.1f} s with one, {two:.1f} s with two: {one / two:.2f}x"
            )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "parts", nargs="+", choices=["run", "stock", "spark", "day", "workers", "memory"]
    )
    parser.add_argument("--users", type=int, default=2_187_334)
    parser.add_argument("--folder", type=Path, help="keep the dumps and lakes in this new folder")
    parser.add_argument("--pyg-python", default=".venv/pyg-lib/bin/python")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        dumps, lake = folder / "dumps", folder / "lake"
        timed(*COMMAND, "simulate", "tweets", "--out", dumps, "--users", options.users)
        if set(options.parts) - {"spark", "day", "memory"}:
            ours = run(dumps, lake)
        if "stock" in options.parts:
            stock(dumps, lake, ours, options.pyg_python)
        if "spark" in options.parts:
            spark(dumps, folder / "on-spark")
        if "day" in options.parts:
            day(dumps, folder / "daily")
        if "workers" in options.parts:
            workers(lake)
        if "memory" in options.parts:
            memory(dumps, folder / "sampled")


if __name__ == "__main__":
    main()
