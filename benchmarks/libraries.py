"""What each piece of our own saves a whole command, beside the library that could replace it.

    python -m benchmarks.libraries LAKE [effects] [recommend] [imports]

LAKE holds a build. The command runs once in this process, and each call of a piece is repeated by
its library on the same arguments, since whole runs vary by more than the differences. `imports`
times small commands with and without the loading of a library. The peers are no dependencies of
Spillover: `pip install gensim implicit formulaic`.
"""

import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

import spillover
from benchmarks.harness import race

MAIN = "from spillover.cli import main; main()"
OURS: Counter[str] = Counter()
THEIRS: Counter[str] = Counter()


def clocked(clock: Counter[str], piece: str, function: Callable[..., Any], *args: Any) -> Any:
    began = time.perf_counter()
    value = function(*args)
    clock[piece] += time.perf_counter() - began  # type: ignore[assignment]
    return value


def beside(piece: str, owner: Any, name: str, peer: Callable[..., Any]) -> Any:
    ours = getattr(owner, name)

    def both(*args: Any) -> Any:
        clocked(THEIRS, piece, peer, *args)
        return clocked(OURS, piece, ours, *args)

    return patch.object(owner, name, both)


def word2vec(walks: np.ndarray, _: int, dimensions: int, seed: int) -> None:
    from gensim.models import Word2Vec

    # With more than one worker its vectors differ from run to run.
    options = {"sg": 1, "min_count": 1, "sample": 0, "epochs": 1, "workers": 1, "seed": seed}
    Word2Vec(walks.tolist(), vector_size=dimensions, **options)


def effects_pieces() -> list[Any]:
    from spillover_training.effects.learners import embeddings

    return [beside("skip-gram, against gensim", embeddings, "skip_gram", word2vec)]


def recommend_pieces() -> list[Any]:
    from implicit.cpu.als import AlternatingLeastSquares
    from threadpoolctl import ThreadpoolController

    from spillover_training.recommend.models import ials

    # Both look through the loaded libraries, which would count against `implicit` in each call.
    model, pools = AlternatingLeastSquares(), ThreadpoolController()

    def least_squares(rows: Any, others: np.ndarray, confidence: float, steps: int) -> None:
        """One half of a sweep, or the users of a list, by `implicit`'s conjugate gradients."""
        model.cg_steps = min(steps, 4)
        weights = csr_matrix(rows, dtype=np.float32) * np.float32(1 + confidence)
        solved = np.zeros((rows.shape[0], others.shape[1]), np.float32)
        with pools.limit(limits=1, user_api="blas"):
            model.solver(weights, solved, others, 1.0, num_threads=0)

    return [beside("iALS, against implicit", ials, "_solve", least_squares)]


def pieces(lake: str, command: str, patches: list[Any]) -> None:
    OURS.clear()
    THEIRS.clear()
    began = time.perf_counter()
    with ExitStack() as stack:
        for each in patches:
            stack.enter_context(each)
        getattr(spillover, command)(lake, name="libraries")
    whole = time.perf_counter() - began - THEIRS.total()
    for piece in OURS:
        print(
            f"{piece}: {OURS[piece]:.1f} s and {THEIRS[piece]:.1f} s, so `{command}` "
            f"({whole:.1f} s) would take {(THEIRS[piece] - OURS[piece]) / whole:+.0%}."
        )


def imports() -> None:
    rng = np.random.default_rng(0)
    units = pd.DataFrame({"id": range(2000), "W": rng.normal(size=2000)})
    units["A"] = rng.random(2000) < 0.5
    units["Y"] = units["A"] + units["W"] + rng.normal(size=2000)
    edges = pd.DataFrame(rng.integers(2000, size=(4000, 2)), columns=["source", "target"])
    cases = {
        "effects": ("import torch; torch.optim.AdamW([torch.zeros(1)], fused=True)", []),
        "policy": (
            "import formulaic; formulaic.Formula('A + A_sum + W')",
            ["--edges", "edges.csv", "--set", "policy.outcome_model=A + A_sum + W"],
        ),
    }
    with tempfile.TemporaryDirectory() as folder:
        units.to_csv(f"{folder}/units.csv", index=False)
        edges.to_csv(f"{folder}/edges.csv", index=False)
        run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
        for command, (library, options) in cases.items():
            words = [command, "--units", "units.csv", "--treatment", "A", "--outcome", "Y"]
            words += ["--lake", "lake", *options]
            scripts = {"ours": MAIN, "theirs": f"import spillover; {library}; {MAIN}"}
            seconds = race(
                {who: partial(run, [sys.executable, "-c", s, *words]) for who, s in scripts.items()}
            )
            print(
                f"`{command}` on 2,000 units: {seconds['ours']:.2f} s, and "
                f"{seconds['theirs'] / seconds['ours'] - 1:+.0%} after `{library}`."
            )


def main(lake: str, *parts: str) -> None:
    known = {
        "effects": lambda: pieces(lake, "effects", effects_pieces()),
        "recommend": lambda: pieces(lake, "recommend", recommend_pieces()),
        "imports": imports,
    }
    for part in parts or known:
        known[part]()


if __name__ == "__main__":
    main(*sys.argv[1:])
