"""Between rows and JSON records: what pandas did to a record, undone, and the other way round."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from spillover_jobs.readers.json.formats import contents
from spillover_jobs.readers.json.mending import encoded

_FREE_TEXT = re.compile(
    r"(?i)(.*\.)?(.*text|.*content|body|title|description|location|.*name|author|acct|handle)"
)
_MISSING = frozenset(("nan", "NaN", "None", "NA", "<NA>", "NaT", "null"))
_WHOLE = re.compile(r"(-?\d{1,15})[.,]0+")
_GROUPED = re.compile(r"([1-9]\d{0,2}(?:[.,\s]\d{3})+)(?:[.,]0)?")
_ROUNDED = re.compile(r"\d([.,]\d+)?[eE]\+\d+|\d{16,}\.0+")
_V2_OBJECTS = {"referenced_tweets", "referenced_posts", "public_metrics", "entities"}
_TWEEPY_REFERENCE = re.compile(r"<ReferencedTweet id=(\d+) type='?(\w+)'?>?")
_CONSTANTS = (("None", "null"), ("True", "true"), ("False", "false"), ("nan", "null"))


def holds_objects(header: Sequence[str]) -> bool:
    """Whether a table has fields of API v2 that twarc-csv would have taken apart."""
    is_from_twarc = any(heading.startswith("__twarc") for heading in header)
    return not is_from_twarc and not _V2_OBJECTS.isdisjoint(header)


def as_records(header: Sequence[str], columns: Sequence[list[Any]]) -> Iterator[bytes]:
    """Each row as JSON. A dotted heading is a path, and a cell may hold a list or a dict."""
    header = list(map(_as_key, header))
    paths = [(path[:-1], path[-1]) for path in (heading.split(".") for heading in header)]
    for row in zip(*map(_values, header, columns), strict=True):
        record: dict[str, Any] = {}
        for (parents, key), value in zip(paths, row, strict=True):
            if value is None:
                continue
            holder = record
            for parent in parents:
                if not isinstance(holder.get(parent), dict):
                    holder[parent] = {}
                holder = holder[parent]
            holder[key] = value
        yield encoded(record)


def _as_key(heading: str) -> str:
    """`full_text`, where someone has made `Full Text` or `FULL_TEXT` of it."""
    is_retyped = " " in heading or heading[:1].isupper()
    return heading.lower().replace(" ", "_") if is_retyped else heading


def _values(heading: str, cells: list[Any]) -> list[Any]:
    if _FREE_TEXT.fullmatch(heading):
        cells = [cell.lstrip(" ") or None if type(cell) is str else cell for cell in cells]
        if heading.endswith("author"):  # It is a name on Reddit and an object on Bluesky.
            return [_value(cell) if str(cell)[:1] == "{" else cell for cell in cells]
        return cells
    return [(_value(cell) if cell else None) if type(cell) is str else cell for cell in cells]


def _value(cell: str) -> Any:
    if not (cell := cell.strip()) or cell in _MISSING:
        return None
    if cell[0] in "[{":
        return literal(cell)
    if cell[-1].isdecimal() and not cell.isdecimal():
        if grouped := _GROUPED.fullmatch(cell):
            return re.sub(r"\D", "", grouped[1])
        if whole := _WHOLE.fullmatch(cell):
            return whole[1]
        if _ROUNDED.fullmatch(cell):
            return float(cell.replace(",", "."))
    return cell


def literal(text: str) -> Any:
    """The list or dict that JSON or Python's `repr` wrote, or else the text. Nothing is run."""
    if text.startswith("[<ReferencedTweet"):
        return [{"id": key, "type": kind} for key, kind in _TWEEPY_REFERENCE.findall(text)]
    as_json = text
    if '"' not in text and "\\" not in text and "\0" not in text:  # Every quote is a delimiter.
        parts = text.split("'")
        outside = "\0".join(parts[::2])
        for python, json in _CONSTANTS:
            outside = outside.replace(python, json)
        parts[::2] = outside.split("\0")
        as_json = '"'.join(parts)
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(as_json)
    with (
        suppress(ValueError, SyntaxError, RecursionError, MemoryError),
        warnings.catch_warnings(action="ignore"),
    ):
        return _plain(ast.parse(text, mode="eval").body)
    return text


def _plain(node: ast.expr | None) -> Any:
    """Unlike `ast.literal_eval`, this passes over `nan` and calls such as `datetime(...)`."""
    match node:
        case ast.Constant(value=str() | int() | float() as value):
            return value
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return -number
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return list(map(_plain, items))
        case ast.Dict(keys=keys, values=values):
            return {str(_plain(key)): _plain(v) for key, v in zip(keys, values, strict=True)}
    return None


def as_rows(record: Any, text: str | None, is_whole_file: bool) -> Iterator[dict[str, str]]:
    """A record, or each one in an envelope, as text under dotted headings.

    One that has the `text` of the user's mapping is no envelope. One that is a whole file may list
    its records under any name.
    """
    if not isinstance(record, dict):
        raise ValueError("it is not a JSON object")
    inner = contents(record, any_list=is_whole_file)
    if not inner or (text and any(text == heading for heading, _ in _cells(record, ""))):
        yield dict(_cells(record, ""))
        return
    for each in inner:
        yield from as_rows(each, text, False)


def _cells(record: dict[str, Any], path: str) -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _cells(value, f"{path}{key}.")
        elif isinstance(value, list):
            yield path + key, encoded(value).decode() if value else ""
        else:
            yield path + key, "" if value is None else str(value)
