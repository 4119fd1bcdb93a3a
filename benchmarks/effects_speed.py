"""Time and error of `effects` on a large table, beside DoubleML with LightGBM.

    uv pip install doubleml
    python -m benchmarks.effects_speed [--rows 1000000] [--world thresholds]

Each side is a fresh process that reads the same Parquet file and may use every core. DoubleML runs
its interactive model with its default five folds and LightGBM's default settings.
"""

import argparse
import os
import subprocess
import sys
import time
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.effects_worlds import WORLDS

OURS = """
import sys, spillover
result = spillover.effects(sys.argv[1] + "/lake", units=sys.argv[2], treatment="t", outcome="y")
print(*result["effects"].query("headline").iloc[0][["estimate", "standard_error"]])
"""
THEIRS = """
import sys, doubleml, lightgbm, numpy, pandas
numpy.random.seed(0)
data = doubleml.DoubleMLData(pandas.read_parquet(sys.argv[2]).astype({"t": int}), "y", "t")
learners = lightgbm.LGBMRegressor(verbose=-1), lightgbm.LGBMClassifier(verbose=-1)
model = doubleml.DoubleMLIRM(data, *learners).fit()
print(model.coef[0], model.se[0])
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--world", default="thresholds", choices=list(WORLDS)[:3])
    options = parser.parse_args()
    world = WORLDS[options.world](np.random.default_rng(0), options.rows)
    with TemporaryDirectory() as folder:
        world.units.to_parquet(file := f"{folder}/units.parquet")
        for name, program in (("Spillover", OURS), ("DoubleML", THEIRS)):
            began, used = time.perf_counter(), sum(os.times()[2:4])
            printed = subprocess.check_output([sys.executable, "-c", program, folder, file])
            estimate, error = map(float, printed.split()[-2:])
            print(
                f"{name}: {time.perf_counter() - began:.1f} s, "
                f"{sum(os.times()[2:4]) - used:.1f} s of CPU, "
                f"error {estimate - world.truth:+.4f}, standard error {error:.4f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
