"""What each piece of our own saves a whole command, beside the library that could replace it.

    python -m benchmarks.libraries LAKE [effects] [recommend]

LAKE holds a build. The command runs once in this process, and each call of a piece is repeated by
its library on the same arguments, since whole runs vary by more than the differences. The peers
are no dependencies: `pip install gensim implicit`.
"""

import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import numpy as np
from scipy.sparse import csr_matrix

import spillover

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
    from threadpoolctl import threadpool_limits

    from spillover_training.recommend.models import ials

    def least_squares(rows: Any, others: np.ndarray, confidence: float, steps: int) -> None:
        """One half of a sweep, or the users of a list, by `implicit`'s conjugate gradients."""
        model = AlternatingLeastSquares(others.shape[1], 1.0)
        model.cg_steps = min(steps, 4)
        weights = csr_matrix(rows, dtype=np.float32) * np.float32(1 + confidence)
        solved = np.zeros((rows.shape[0], others.shape[1]), np.float32)
        with threadpool_limits(1, "blas"):
            model.solver(weights, solved, others, 1.0, num_threads=0)

    return [beside("iALS, against implicit", ials, "_solve", least_squares)]


def main(lake: str, *commands: str) -> None:
    for command in commands or ("effects", "recommend"):
        OURS.clear()
        THEIRS.clear()
        began = time.perf_counter()
        with ExitStack() as stack:
            for piece in globals()[f"{command}_pieces"]():
                stack.enter_context(piece)
            getattr(spillover, command)(lake, name="libraries")
        whole = time.perf_counter() - began - THEIRS.total()
        for piece in OURS:
            longer = (THEIRS[piece] - OURS[piece]) / whole
            print(
                f"{piece}: {OURS[piece]:.1f} s and {THEIRS[piece]:.1f} s, so `{command}` "
                f"({whole:.1f} s) would take {longer:+.0%}."
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
