"""Hashes of ids and texts that are the same on every machine and in every release."""

from itertools import repeat

import numpy as np
import polars as pl
from xxhash import xxh64_intdigest

_SEED = 42


def xxhash64(*columns: pl.Series, seed: int | None = None) -> pl.Series:
    """Spark's function of that name, on a `seed` if given and then on strings without nulls."""
    first = _SEED if seed is None else xxh64_intdigest(as_bytes(seed), _SEED)
    hashes = repeat(first, len(columns[0]))
    for column in columns:
        hashes = map(xxh64_intdigest, column.cast(pl.Binary).to_list(), hashes)  # type: ignore[assignment]
    return pl.Series(np.fromiter(hashes, np.uint64, len(columns[0])).view(np.int64))


def as_bytes(number: int) -> bytes:
    """An integer as Spark hashes it."""
    return number.to_bytes(4 if -(2**31) <= number < 2**31 else 8, "little", signed=True)
