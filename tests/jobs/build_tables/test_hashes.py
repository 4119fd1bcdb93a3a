import polars as pl
import pytest
from pyspark.sql import functions as F

from spillover_jobs.build.hashes import xxhash64


@pytest.mark.parametrize("seed", [None, 0, 7, 2**40])
def test_hashes_equal_sparks(spark, seed):
    """Node numbers and samples rest on them, and so must not change between releases."""
    rows = [("", "1116000000000000000"), ("चुनाव", "a" * 100), ("7", "")]
    seeds = () if seed is None else (F.lit(seed),)
    hashed = spark.createDataFrame(rows, "a string, b string").select(F.xxhash64(*seeds, "a", "b"))
    found = xxhash64(*map(pl.Series, zip(*rows, strict=True)), seed=seed)
    assert found.to_list() == [value for (value,) in hashed.collect()]
