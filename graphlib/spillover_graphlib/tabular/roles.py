"""The one step that gives each column of a user's table a role and a kind, for every command."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.cores import in_threads
from spillover_graphlib.errors import InputError
from spillover_graphlib.settings.read import ReadSettings
from spillover_graphlib.tabular import cells
from spillover_graphlib.tabular.cells import CellError, Column, shown
from spillover_graphlib.tabular.kinds import Interpreter, Kind, Typed
from spillover_graphlib.tabular.names import (
    find_column,
    named_columns,
    names_a_code,
    no_such_column,
    normalise,
)
from spillover_graphlib.tabular.sources import Source, describe, load

if TYPE_CHECKING:
    import pandas as pd


class Role(StrEnum):
    KEY = "key"
    TIME = "time"
    TREATMENT = "treatment"
    OUTCOME = "outcome"
    SPLIT = "split"
    GROUP = "group"
    CLUSTER = "cluster"
    WEIGHT = "weight"
    PROBABILITY = "probability"
    PEER_TREATMENT = "peer treatment"
    COVARIATE = "covariate"
    ATTRIBUTE = "attribute"
    UNUSED = "not used"
    """Read for what it may show, such as clusters, and passed over if it is unreadable."""


@dataclass
class Reading:
    """What one column was taken for. It holds no cell's text, so a run's facts may keep it."""

    name: str
    role: Role
    kind: Kind
    missing: int
    levels: int | None = None
    note: str | None = None
    """What it is, if it is not used; otherwise what it holds in the place of some values."""
    part_of: str | None = None
    """The column whose words and codes this one holds."""


@dataclass
class Taken:
    """A table in which quantities are numbers, categories Categorical and dates UTC datetimes."""

    frame: "pd.DataFrame"
    readings: dict[str, Reading]
    origin: str
    """What messages call it."""

    def having(self, *roles: Role) -> list[str]:
        return [name for name, reading in self.readings.items() if reading.role in roles]

    def recast(self, name: str, role: Role, note: str | None = None) -> None:
        """Give a column, and any that holds its words, another role."""
        for reading in self.readings.values():
            if name in (reading.name, reading.part_of):
                reading.role, reading.note = role, note

    def facts(self, table: str) -> list[dict[str, Any]]:
        """Rows for the fact `columns`; `table` is the option that named it, such as `units`."""
        whole = (each for each in self.readings.values() if not each.part_of)
        return [{"table": table} | vars(each) for each in whole]


class OwnTable:
    """A user's table with its headings known, and its values not yet interpreted."""

    def __init__(
        self, source: Source, settings: ReadSettings, expected: Sequence[str], origin: str = ""
    ) -> None:
        """`expected` are names that it may hold. They tell its header, and a workbook's sheet.

        `origin` is what messages call it, if not its path.
        """
        self.origin, self._settings = origin or describe(source), settings
        self._raw = load(source, settings, expected)
        self.columns = named_columns(self._raw.columns, self.origin)

    def find(self, *names: str) -> str | None:
        """The heading that the first of these names means, ignoring case and spaces."""
        found = (find_column(name, list(self.columns), self.origin) for name in names)
        return next((heading for heading in found if heading is not None), None)

    def require(self, name: str) -> str:
        if (heading := self.find(name)) is None:
            raise no_such_column(name, list(self.columns), self.origin)
        return heading

    def take(self, roles: Mapping[str, Role], rest: Role | None = None) -> Taken:
        """Type each column for its role. Those in `roles` come back under the name given there.

        A number or a date with words or codes in it, such as "Refused" or -99, is missing there.
        If it is missing in several ways, a category `NAME (why missing)` tells them apart.
        """
        import pandas as pd

        wanted = self._wanted(roles, rest)
        measures = [self.columns[head] for _, head, role in wanted if role not in _EXACT]
        settings = self._settings.model_copy(update=self._raw.settled)
        interpreter = Interpreter(settings, self._raw.separator, measures)

        def convert(each: tuple[str, str, Role]) -> list[tuple[Reading, pd.Series]]:
            typed = self._typed(interpreter, *each)
            parts = _parts(each[0], each[2], typed) if typed else ()
            return [(reading, _to_pandas(values)) for reading, values in parts]

        columns = [part for parts in in_threads(convert, wanted) for part in parts]
        frame = pd.DataFrame({reading.name: values for reading, values in columns}, copy=False)
        readings = {reading.name: reading for reading, _ in columns}
        return Taken(frame, readings, self.origin)

    def _wanted(self, roles: Mapping[str, Role], rest: Role | None) -> list[tuple[str, str, Role]]:
        """Each column's name, heading and role, in the table's order."""
        asked = [(name, self.require(name), role) for name, role in roles.items()]
        ignored = set(map(normalise, self._settings.ignore_columns))
        wanted = []
        for heading in self.columns:
            if named := [each for each in asked if each[1] == heading]:
                wanted += named
            elif rest and normalise(heading) not in ignored:
                wanted.append((heading, heading, rest))
        return wanted

    def _typed(self, interpreter: Interpreter, name: str, heading: str, role: Role) -> Typed | None:
        column, labels = self.columns[heading], self._raw.labels.get(heading, {})
        own = {normalise(key): words for key, words in self._settings.missing_in.items()}
        interpreter = interpreter.about(own.get(normalise(heading)))
        try:
            if role == Role.TIME:
                return interpreter.times(column)
            if role in _EXACT:
                return interpreter.ids(column)
            if role in (Role.WEIGHT, Role.PROBABILITY):
                return interpreter.about(()).measure(column, labels)
            if role in (Role.TREATMENT, Role.PEER_TREATMENT, Role.OUTCOME):
                return _checked(interpreter.measure(column, labels), role)
            if normalise(heading) in map(normalise, self._settings.text_columns):
                return interpreter.category(column)
            typed = interpreter.attribute(column, labels, is_code=names_a_code(heading))
            if role in (Role.GROUP, Role.CLUSTER) and (typed.instead or typed.kind == Kind.TEXT):
                return interpreter.category(column)
            return typed
        except (InputError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            if role == Role.UNUSED:
                return None
            place = f", {self._raw.place(error.row)}" if isinstance(error, CellError) else ""
            problem = str(error).replace("{COLUMN:", f"{{{_as_key(heading)}:")
            raise InputError(f"{self.origin}{place}, column {shown(name)}: {problem}") from None


_CODE = r"(-?[\d.]+|\d{4}-\d\d-\d\d)(?: 00:00.*)?"
_EXACT = (Role.KEY, Role.TIME, Role.SPLIT)


def read_table(
    source: Source,
    settings: ReadSettings,
    *,
    required: Sequence[str] = (),
    text: Sequence[str] = (),
    times: Sequence[str] = (),
    optional: Sequence[str] = (),
    rest: bool = True,
) -> "pd.DataFrame":
    """A table whose columns are ids (`text`), `times` or attributes, as `OwnTable.take` types it.

    Only `required` columns must exist. With `rest=False`, those not named are left unread.
    """
    roles = dict.fromkeys([*required, *optional], Role.ATTRIBUTE)
    roles |= dict.fromkeys(text, Role.KEY) | dict.fromkeys(times, Role.TIME)
    table = OwnTable(source, settings, list(roles))
    present = {name: role for name, role in roles.items() if name in required or table.find(name)}
    return table.take(present, Role.ATTRIBUTE if rest else None).frame


def _checked(typed: Typed, role: Role) -> Typed:
    values = typed.values
    if role != Role.OUTCOME and typed.kind != Kind.FLAG:
        is_other = pc.and_(pc.not_equal(values, 0), pc.not_equal(values, 1))
        problem = "is no treatment, which must hold 0 and 1, true and false, or yes and no."
        raise CellError(values, is_other, f"{problem} Recode it.")
    if cells.count(is_endless := pc.is_inf(values)):
        raise CellError(values, is_endless, "is infinite. Blank or replace it.")
    return typed


def _parts(name: str, role: Role, typed: Typed) -> Iterator[tuple[Reading, Column]]:
    kind, values, instead = typed
    levels = cells.levels(values) if kind == Kind.CATEGORY else None
    reading = Reading(name, role, kind, values.null_count, levels)
    yield reading, values
    if instead is None:
        return
    distinct = cells.Distinct.of(instead)
    spelled = (re.fullmatch(_CODE, text) for text in distinct.values.to_pylist())
    codes = [found[1] for found in spelled if found]
    reading.note = " or ".join(sorted(codes) + ["a word"] * (len(codes) < len(distinct.values)))
    if (ways := len(distinct.values)) > 1 or cells.filled(instead) < values.null_count:
        why = Reading(f"{name} (why missing)", role, Kind.CATEGORY, 0, ways, part_of=name)
        yield why, distinct.categories(distinct.values)


def _to_pandas(values: Column) -> "pd.Series":
    """NaN marks a missing number, and a missing yes or no too."""
    if pa.types.is_boolean(values.type) and values.null_count:
        values = values.cast(pa.float64())
    return values.to_pandas(deduplicate_objects=False)


def _as_key(heading: str) -> str:
    """A heading as a key that YAML reads as text."""
    is_plain = re.fullmatch(r"(?i)(?!(yes|no|on|off|true|false|null)$)[a-z]\w*", heading)
    return heading if is_plain else f'"{heading}"'
