"""Letting several steps share a Spark or a Ray, which starts only if one of them needs it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

_KEEPER: ContextVar[ExitStack | None] = ContextVar("keeper", default=None)


@contextmanager
def reusing() -> Iterator[None]:
    """What a step starts within this block ends with the block, and not with the step."""
    with ExitStack() as stack:
        stack.callback(_KEEPER.reset, _KEEPER.set(stack))
        yield


def owner(own: ExitStack) -> ExitStack:
    """The stack that should end an engine: that of `reusing`, or else the step's `own`."""
    return _KEEPER.get() or own
