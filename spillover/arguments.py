"""Checks the arguments of the Python functions, so that a wrong one raises our own error."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, ParamSpec, TypeVar, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from spillover_graphlib.errors import InputError
from spillover_graphlib.lake.snapshot import Lake

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")

_CHECKED_WHEN_READ = dict.fromkeys(("Source", "Data", "HeteroData"), Any)


def with_checked_arguments(function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """The function, called with each argument as its annotation describes it."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def checked(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Value:
        try:
            call = signature.bind(*args, **kwargs)
        except TypeError as error:
            names = ", ".join(signature.parameters)
            raise InputError(f"{function.__name__}() takes {names}: {error}.") from None
        hints = get_type_hints(function, localns=_CHECKED_WHEN_READ)
        for name, value in call.arguments.items():
            call.arguments[name] = _conformed(function.__name__, name, value, hints[name])
        return function(*call.args, **call.kwargs)

    return checked


def _conformed(function: str, name: str, value: Any, hint: Any) -> Any:
    """One value may stand for a list of one, an array for a list, and a number for a name or id."""
    if "typing.Any" in str(hint).replace(", typing.Any]", "]") or isinstance(value, Lake):
        return value
    is_path = "PathLike" in str(hint)
    rules = ConfigDict(arbitrary_types_allowed=True, coerce_numbers_to_str=not is_path)
    adapter, given = TypeAdapter(hint, config=rules), _plain(value)
    for form in (given, [given]):
        with suppress(ValidationError):
            conformed = adapter.validate_python(form)
            return given if is_path else conformed
    wanted = inspect.formatannotation(hint).replace("collections.abc.", "")
    raise InputError(f"The argument {name} of {function}() takes {wanted}; got {value!r:.80}.")


def _plain(value: Any) -> Any:
    """NumPy's and pandas' values as Python's, and any other collection as a list."""
    value = value.tolist() if hasattr(value, "tolist") else value
    is_collection = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    return list(map(_plain, value)) if is_collection else value
