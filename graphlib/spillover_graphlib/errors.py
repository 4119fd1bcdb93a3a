"""The errors that reach users as one message, without a traceback."""


class InputError(ValueError):
    """Bad input or settings. The message names the cause and the fix; the command exits with 2."""


class Unanswerable(InputError):
    """The data is sound but cannot answer this question; `run` says why and answers the others."""


class OperationError(RuntimeError):
    """The machine or cluster failed us (a busy lake, a full disk); the command exits with 1."""
