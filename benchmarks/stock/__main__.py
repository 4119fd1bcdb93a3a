"""Runs stages on the stock stack, and prints their seconds as JSON.

Imports are timed apart, as Spillover's own stage timings leave them out.
"""

import json
import sys
import tempfile
import time
from collections.abc import Iterator
from importlib import import_module

from spillover_graphlib.reuse import reusing


def spark_stages(dumps: str) -> Iterator[str]:
    from benchmarks.stock.build import build
    from benchmarks.stock.ingest import ingest
    from benchmarks.stock.session import stock_session

    yield "imports"
    with tempfile.TemporaryDirectory() as scratch, stock_session(scratch) as spark:
        ingest(spark, dumps, f"{scratch}/lake")
        yield "ingest"
        build(spark, f"{scratch}/lake")
        yield "build"


def training_stages(lake: str) -> Iterator[str]:
    from benchmarks.stock.training import answer

    questions = "effects", "recommend", "policy"
    for question in questions:
        import_module(f"spillover_training.{question}.job")
    yield "imports"
    with reusing():
        for stage in (*questions, "report"):
            answer(stage, lake)
            yield stage


if __name__ == "__main__":
    seconds, began = {}, time.perf_counter()
    for stage in {"spark": spark_stages, "training": training_stages}[sys.argv[1]](sys.argv[2]):
        seconds[stage] = time.perf_counter() - began - sum(seconds.values())
    print(json.dumps(seconds))
