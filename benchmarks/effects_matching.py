"""Propensity matching of a million rows, side by side with MatchIt. Needs Rscript on the PATH.

python -m benchmarks.effects_matching [--rows 1000000]

Both sides start from a table in memory, fit a logistic regression and match one to one.
"""

import argparse
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import expit

from spillover_training.data.design import design_matrix
from spillover_training.effects.designs.contrasts import contrast
from spillover_training.effects.designs.matching import match, pair_weights
from spillover_training.stats import glm, linear

_COLUMNS = 8
_MATCHIT = """
suppressMessages(library(MatchIt))
d <- as.data.frame(matrix(readBin(commandArgs(TRUE)[1], "double", {cells}), ncol = {width}))
for (again in c(FALSE, TRUE)) {{
  seconds <- system.time(m <- matchit(V1 ~ . - V2, d, replace = again))[["elapsed"]]
  w <- m$weights
  cat(seconds, weighted.mean(d$V2, w * d$V1) - weighted.mean(d$V2, w * (1 - d$V1)), "\n")
}}
"""


def ours(covariates, treated, outcome, replace):
    began = time.perf_counter()
    x = np.column_stack([np.ones(len(treated), np.float32), design_matrix(covariates).values])
    score = expit(linear.predict(x, glm.fit_logit(x, treated, np.arange(len(x)))))
    weights = pair_weights(match(score, treated, 0, replace=replace), len(x))
    return time.perf_counter() - began, contrast(treated, outcome, weights).value


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    rng = np.random.default_rng(0)
    x = rng.standard_normal((rows, _COLUMNS))
    treated = rng.random(rows) < expit(x @ np.linspace(-0.4, 0.4, _COLUMNS) - 1)
    outcome = x[:, -1] + treated + rng.standard_normal(rows)
    with TemporaryDirectory() as folder:
        table, script = Path(folder, "table.bin"), Path(folder, "matchit.R")
        np.vstack([treated, outcome, x.T]).tofile(table)
        script.write_text(_MATCHIT.format(cells=rows * (_COLUMNS + 2), width=_COLUMNS + 2))
        lines = subprocess.check_output(["Rscript", script, table], text=True).splitlines()
    ours(pd.DataFrame(x[:1000]), treated[:1000], outcome[:1000], False)  # Loads compiled code.
    for replace, line in zip((False, True), lines, strict=True):
        their_seconds, their_estimate = map(float, line.split())
        seconds, estimate = ours(pd.DataFrame(x), treated, outcome, replace)
        print(
            f"{'with' if replace else 'without'} replacement: {seconds:.2f} s against MatchIt's "
            f"{their_seconds:.2f} s, {their_seconds / seconds:.1f}× as fast "
            f"(estimates {estimate:.4f} and {their_estimate:.4f})"
        )


if __name__ == "__main__":
    main()
