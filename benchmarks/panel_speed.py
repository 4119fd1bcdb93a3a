"""Time and peak memory of `effects` on a large panel, beside pyfixest's `did2s`.

    uv venv /tmp/fixest && uv pip install --python /tmp/fixest pyfixest pyarrow
    python -m benchmarks.panel_speed --pyfixest /tmp/fixest/bin/python [--clusters 50]

Each side is a fresh process that reads the same Parquet file and may use every core, after one
untimed run on a small panel. Without covariates, both use the same estimator. The time that `did2s`
takes grows with the number of clusters, so the default is few; 0 clusters by unit.
"""

import argparse
import subprocess
import sys
import time
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.panel_worlds import World, as_table

OURS = """
import sys, spillover
result = spillover.effects(sys.argv[1] + ".lake", units=sys.argv[1], treatment="treated",
                           outcome="y", cluster=sys.argv[2])
print(*result.tidy().query("estimator == 'imputation'").iloc[0][["estimate", "standard_error"]])
"""
THEIRS = """
import sys, pandas, pyfixest
fit = pyfixest.did2s(pandas.read_parquet(sys.argv[1]), yname="y", first_stage="~ 0 | id + time",
                     second_stage="~ treated", treatment="treated", cluster=sys.argv[2])
print(fit.coef()["treated"], fit.se()["treated"])
"""
PEAK = """
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pyfixest", required=True, help="a Python that has pyfixest")
    parser.add_argument("--units", type=int, default=1_000_000)
    parser.add_argument("--periods", type=int, default=10)
    parser.add_argument("--clusters", type=int, default=50)
    options = parser.parse_args()
    cohorts = tuple((np.linspace(0.3, 0.8, 6) * options.periods).round().astype(int))
    with TemporaryDirectory() as folder:
        for size in (200, options.units):
            each = size // (options.clusters or size)
            world = World(size, options.periods, cohorts, cluster_size=max(each, 1))
            file = f"{folder}/{size}.parquet"
            as_table(world.draw(np.random.default_rng(0))[0]).to_parquet(file)
            cluster = "state" if each > 1 else "id"
            for name, python, program in (
                ("Spillover", sys.executable, OURS),
                ("pyfixest", options.pyfixest, THEIRS),
            ):
                began = time.perf_counter()
                printed = subprocess.check_output([python, "-c", program + PEAK, file, cluster])
                seconds = time.perf_counter() - began
                estimate, error, kilobytes = map(float, printed.split()[-3:])
                if size == options.units:
                    print(
                        f"{name}: {seconds:.1f} s, {kilobytes / 2**20:.2f} GiB, "
                        f"estimate {estimate:.6f}, standard error {error:.6f}",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
