"""Reading and typing a large CSV file, against Arrow's own reader.

python -m benchmarks.read_table [ROWS]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.harness import race
from spillover_graphlib.settings.read import ReadSettings
from spillover_graphlib.tabular import OwnTable, Role

_ROWS_AT_ONCE = 500_000
_ROLES = {"id": Role.KEY, "treated": Role.TREATMENT, "outcome": Role.OUTCOME}


def survey(start: int, rows: int, rng: np.random.Generator) -> pa.Table:
    """30 columns: a key, a treatment, 15 decimals, 7 whole numbers, 5 categories and a date."""
    words = pa.array([f"answer {level}" for level in range(40)])
    columns = {"id": np.arange(start, start + rows), "treated": rng.integers(2, size=rows)}
    for name in ("outcome", *(f"x{at}" for at in range(14))):
        columns[name] = pa.array(rng.normal(size=rows).round(4), mask=rng.random(rows) < 0.02)
    columns |= {f"count{at}": rng.integers(100, size=rows) for at in range(7)}
    columns |= {f"choice{at}": words.take(rng.integers(40, size=rows)) for at in range(5)}
    columns["day"] = pa.array(rng.integers(15_000, 19_000, rows, np.int32), pa.date32())
    return pa.table(columns)


def write_survey(path: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    with pyarrow.csv.CSVWriter(path, survey(0, 1, rng).schema) as file:
        for start in range(0, rows, _ROWS_AT_ONCE):
            file.write_table(survey(start, min(_ROWS_AT_ONCE, rows - start), rng))


def read_and_type(path: Path) -> object:
    return OwnTable(path, ReadSettings(), list(_ROLES)).take(_ROLES, Role.COVARIATE)


def main(rows: int = 10_000_000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_survey(path := Path(folder, "survey.csv"), rows)
        contenders = {
            "pyarrow.csv.read_csv": lambda: pyarrow.csv.read_csv(path),
            "read and typed": lambda: read_and_type(path),
        }
        seconds = race(contenders)
        print(f"{rows:,} rows, {path.stat().st_size / 1e9:.2f} GB")
    for name, taken in seconds.items():
        print(f"{name:22}{taken:6.1f} s{taken / seconds['pyarrow.csv.read_csv']:6.2f}×")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
