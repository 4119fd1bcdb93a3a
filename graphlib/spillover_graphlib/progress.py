"""Progress on stderr: a live bar on a terminal, and a line for each finished stage anywhere."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


@cache
def _display() -> Progress:
    text = TextColumn("{task.description} {task.fields[detail]}", markup=False)
    columns = SpinnerColumn(), text, BarColumn(), TimeElapsedColumn()
    return Progress(
        *columns,
        console=_console,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=not _console.is_terminal,
    )


@contextmanager
def stage(title: str) -> Iterator[None]:
    """Show a bar while the block runs, and its time once it has."""
    display = _display()
    began = time.perf_counter()
    task = display.add_task(title, total=None, detail="")
    display.start()
    try:
        yield
    finally:
        display.remove_task(task)
        if not display.tasks and not display.disable:
            display.stop()
    if not display.tasks:
        note(f"{title} ({time.perf_counter() - began:.1f} s)")


def advance(done: float, total: float, detail: str = "") -> None:
    """Move the innermost stage's bar."""
    display = _display()
    for task in display.task_ids[-1:]:
        display.update(task, completed=done, total=total, detail=detail)


def is_live() -> bool:
    """Whether anyone can see a bar move."""
    return _console.is_terminal


def note(message: str) -> None:
    _console.print(message, style="dim")
