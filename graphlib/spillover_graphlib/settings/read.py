"""How dumps and tables are parsed."""

from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, PositiveFloat, field_validator

from spillover_graphlib.settings.section import Section

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]

_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "space": " "}


def _words(value: Any) -> tuple[str, ...]:
    """A list, or words between commas, as text: YAML reads `-99` as a number."""
    items = value if isinstance(value, list | tuple) else str(value).split(",")
    return tuple(str(item).strip() for item in items)


Words = Annotated[tuple[str, ...], BeforeValidator(_words)]


class ReadSettings(Section):
    """How dumps and tables are parsed."""

    encoding: str | None = None
    """A text file's encoding, such as `cp1251`. Unset, UTF-8, UTF-16 and Windows-1252 are found."""
    separator: str | None = None
    """`comma`, `semicolon`, `tab`, `pipe`, `space` or one character. Unset, it is found."""
    decimal: DecimalMark | None = None
    """The decimal mark, `point` or `comma`. Needed only where the values leave `1.234` open."""
    date_order: DateOrder | None = None
    """`dmy`, `mdy` or `ymd`. Needed only where the values leave `01/02/2024` open."""
    timezone: str = "UTC"
    """The zone of times that give no offset, such as `Asia/Kolkata`."""
    missing: Words = ("NA", "N/A", "n/a", "#N/A", "NaN", "NULL", "<NA>", "\\N")
    """Cells that mean "no value" in any column, spelled exactly so, or codes such as -99. Among
    numbers and dates the usual spellings, and `None`, `-`, `.` and `?`, always do. A code never
    blanks an id or a time."""
    missing_in: dict[str, Words] = Field(default={})
    """More such cells for single columns, as in `{vote: [8, 9]}`. No other value of a column
    named here is taken for a code, so `{vote: []}` says that all are real."""
    key: str | None = None
    """The column that identifies each row of `--units`. Unset, it is `id` or one named like it."""
    time: str | None = None
    """The column that holds the time of each row of a panel in `effects`. Unset, it is `time`."""
    sheet: str | None = None
    """A workbook's sheet or an R file's data frame, where several have the right columns."""
    text_columns: Words = ()
    """Columns to keep as categories although their values look like numbers or dates."""
    ignore_columns: Words = ()
    """Columns to leave out."""
    pad_short_rows: bool = False
    """Take the cells that a short row lacks to be its last ones, and blank."""
    largest_gigabytes: PositiveFloat = 8
    """The most that a compressed table may unpack to. Other files have no limit."""

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode(name or "utf-8")
        except LookupError:
            raise ValueError("is not a known encoding; try utf-8, utf-16-le or cp1252") from None
        return name

    @field_validator("separator")
    @classmethod
    def _one_character(cls, name: str | None) -> str | None:
        mark = name and _SEPARATORS.get(name.lower(), name)
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            raise ValueError("must be comma, semicolon, tab, pipe, space or one ASCII character")
        return mark

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError("is not a known time zone; write it as in Asia/Kolkata") from None
        return name
