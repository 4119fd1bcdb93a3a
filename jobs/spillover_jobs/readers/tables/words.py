"""The rules of `readers.tweets` for hashtags, mentions and links, on a whole column at once."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.tabular.cells import Distinct, count
from spillover_jobs.readers.tweets import LINK, TAG_LETTERS, fold

_LETTERS = TAG_LETTERS.encode().replace(rb"\p", rb"\\p").decode("unicode_escape")
"""Arrow's patterns have no escapes for single characters."""


def each_distinct(column: pa.Array, function: Callable[[Any], Any], kind: pa.DataType) -> pa.Array:
    distinct = Distinct.of(column)
    return distinct.spread(pa.array(map(function, distinct.values.to_pylist()), kind))


def replaced(column: pa.Array, *pairs: tuple[str, str]) -> pa.Array:
    for old, new in pairs:
        if count(pc.match_substring_regex(column, old.replace("\\", "\\\\"))):
            column = pc.replace_substring(column, old, new)
    return column


def hashtags(text: pa.Array) -> pa.Array:
    rows, tags = _after(replaced(text, ("＃", "#")), "#", rf"[{_LETTERS}]+…?", r"[\p{L}\p{Nd}_&/]")
    is_none = pc.or_(pc.utf8_is_digit(tags), pc.match_substring_regex(tags, "^[\ufe0f\u20e3]|…$"))
    return _lists(text, rows, each_distinct(pc.if_else(is_none, None, tags), fold, pa.string()))


def listed_hashtags(cells: pa.Array) -> pa.Array:
    """From a column that lists them, with any marks between."""
    parts = pc.split_pattern_regex(cells, f"[^{_LETTERS}]+")
    tags = each_distinct(parts.flatten(), fold, pa.string())
    return _lists(cells, pc.list_parent_indices(parts).to_numpy(), tags)


def mentions(text: pa.Array) -> pa.Array:
    rows, names = _after(replaced(text, ("＠", "@")), "@", r"\w+", r"\w")
    return _lists(text, rows, pc.ascii_lower(names))


def links(text: pa.Array) -> pa.Array:
    parts = pc.utf8_split_whitespace(pc.if_else(pc.match_substring_regex(text, "://"), text, None))
    is_link = pc.match_substring(parts.flatten(), "://")
    found = pc.extract_regex(parts.flatten().filter(is_link), f"(?P<link>{LINK.pattern})")
    rows = pc.list_parent_indices(parts).filter(is_link).to_numpy()
    return _lists(text, rows, pc.struct_field(found, "link"))


def listed_links(cells: pa.Array) -> pa.Array:
    """From a column that lists them, with commas, bars or quotes between."""
    return links(pc.replace_substring_regex(cells, r"""[,;|'"]\s*(https?://)""", r" \1"))


def _after(text: pa.Array, mark: str, word: str, not_after: str) -> tuple[np.ndarray, pa.Array]:
    """The row of each mark, and the word that follows it, unless `not_after` precedes it."""
    parts = pc.split_pattern(text, mark)
    rows, pieces = pc.list_parent_indices(parts).to_numpy(), parts.flatten()
    marks = np.flatnonzero(rows[1:] == rows[:-1])
    before = Distinct.of(pc.utf8_slice_codeunits(pieces.take(marks), -1))
    is_within = before.spread(pc.match_substring_regex(before.values, not_after))
    after = Distinct.of(
        pc.list_element(pc.split_pattern(pieces.take(marks + 1), " ", max_splits=1), 0)
    )
    found = pc.struct_field(pc.extract_regex(after.values, f"^(?P<word>{word})"), "word")
    return rows[marks], pc.if_else(is_within, None, after.spread(found))


def _lists(like: pa.Array, rows: np.ndarray, values: pa.Array) -> pa.Array:
    """For each row, its distinct values in their order; null where `like` is."""
    is_kept = pc.fill_null(pc.not_equal(values, ""), False)
    rows, values = rows[is_kept.to_numpy(zero_copy_only=False)], values.filter(is_kept)
    codes = pc.dictionary_encode(values).indices.to_numpy()
    first = np.sort(np.unique(rows.astype(np.int64) << 32 | codes, return_index=True)[1])
    offsets = np.searchsorted(rows[first], np.arange(len(like) + 1)).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, values.take(first), mask=like.is_null())
