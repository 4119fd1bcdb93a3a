"""Yes-or-no columns."""

import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.tabular.cells import Column

# Spreadsheets write TRUE and FALSE in the language of their menus.
_TRUE = ("true", "yes", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar")
_FALSE = ("false", "no", "falsch", "faux", "falso", "onwaar")
_ONE = (*_TRUE, "1", "1.0", "t", "y", "ja", "oui", "sí", "si", "sim")
_ZERO = (*_FALSE, "0", "0.0", "-0.0", "f", "n", "nein", "non", "não")
_ARMS = (
    ("treated", "treatment", "intervention", "exposed", "clicked", "liked", "checked"),
    (
        *("untreated", "not treated", "control", "placebo", "unexposed"),
        *("not clicked", "not liked", "unchecked"),
    ),
)


def parse_flags(column: Column) -> Column:
    """Tidy text as booleans, and null where it is not a word for true or false."""
    return _first_of(column, _TRUE, _FALSE)


def parse_two_sides(column: Column) -> Column:
    """As `parse_flags`, with all that a treatment or an outcome may say, such as `control`."""
    return _first_of(column, (*_ONE, *_ARMS[0]), (*_ZERO, *_ARMS[1]))


def _first_of(column: Column, first: tuple[str, ...], second: tuple[str, ...]) -> Column:
    words = pa.array([*first, *second], column.type)
    return pc.less(pc.index_in(pc.utf8_lower(column), words), len(first))
