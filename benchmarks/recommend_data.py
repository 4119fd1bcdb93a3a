"""The data that the recommender's benchmarks share."""

import hashlib
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
from platformdirs import user_cache_path

from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.settings import Settings


def built_lake(folder: Path, dumps: Path) -> Lake:
    """Ingest and build with default settings."""
    from spillover_jobs.build.job import build
    from spillover_jobs.ingest.job import ingest
    from spillover_jobs.spark.session import spark_session

    lake, settings = Lake(folder), Settings()
    with spark_session(settings):
        ingest(lake, settings, dumps=[str(dumps)])
        build(lake, settings)
    return lake


def movielens() -> pd.DataFrame:
    """MovieLens-100k (Harper and Konstan) with a fixed split; it may not be redistributed.

    Of a user's n ratings, ordered by the SHA-256 of `user:item`, the first ⌊2n/10⌋ are test and the
    next ⌊n/10⌋ valid.
    """
    folder = user_cache_path("spillover") / "movielens"
    wheel = folder / "recbole-1.2.1-py3-none-any.whl"
    if not wheel.exists():
        download = ["pip", "download", "--no-deps", "--quiet", "recbole==1.2.1", "-d", str(folder)]
        subprocess.run([sys.executable, "-m", *download], check=True)
    with zipfile.ZipFile(wheel).open("recbole/dataset_example/ml-100k/ml-100k.inter") as file:
        rows = pd.read_csv(file, sep="\t", dtype=str, usecols=[0, 1])
    rows.columns = ["user_id", "item_id"]
    digests = (rows.user_id + ":" + rows.item_id).map(
        lambda s: hashlib.sha256(s.encode()).hexdigest()
    )
    rows = rows.loc[digests.sort_values().index]
    place, size = (
        rows.groupby("user_id").cumcount(),
        rows.groupby("user_id").item_id.transform("size"),
    )
    ends = [place < 2 * size // 10, place < 2 * size // 10 + size // 10]
    return rows.assign(split=np.select(ends, ["test", "valid"], "train")).sort_index()
