"""How much of the machine Spillover may take."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")


def usable_cores() -> int:
    usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    return len(usable) or os.cpu_count() or 1


def in_threads(
    function: Callable[[Item], Value], items: Iterable[Item], most: int | None = None
) -> list[Value]:
    """`map` with a thread for each core, or `most`, for work that lets go of the interpreter."""
    items = list(items)
    if (count := min(len(items), usable_cores(), most or len(items))) <= 1:
        return list(map(function, items))
    threads = ThreadPoolExecutor(count)
    try:
        return list(threads.map(function, items))
    finally:
        threads.shutdown(cancel_futures=True)


def together(*jobs: Callable[[], Any]) -> list[Any]:
    """`in_threads` for jobs of different kinds."""
    return in_threads(lambda job: job(), jobs)
