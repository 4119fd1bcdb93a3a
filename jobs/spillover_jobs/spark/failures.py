"""Spark's stack traces as one sentence."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException

from spillover_graphlib.errors import OperationError

SPARK_ERRORS = (Py4JError, PySparkException)


def describe(error: Exception) -> str:
    """An error's text, which for a Java error has to be asked of a JVM that may be dead."""
    try:
        return str(error)
    except (Py4JError, OSError):
        return "the JVM has stopped"


def explain(error: Exception, advice: Mapping[str, str]) -> str:
    """The advice for the first symptom that the error shows, or else its first and last lines."""
    text = describe(error)
    for symptom, message in advice.items():
        if symptom in text:
            return message
    lines = [line for line in text.splitlines() if line.strip() and not line[0].isspace()]
    return f"Spark failed: {' '.join(lines[:1] + lines[1:][-1:])[:600]}"


@contextmanager
def explained(advice: Mapping[str, str]) -> Iterator[None]:
    try:
        yield
    except SPARK_ERRORS as error:
        cause: BaseException | None = error
        while cause := cause and cause.__context__:
            if isinstance(cause, KeyboardInterrupt):
                raise cause from None
        raise OperationError(explain(error, advice)) from error
