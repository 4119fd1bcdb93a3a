"""Column names, matched as people mean them."""

import difflib
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import pyarrow as pa

from spillover_graphlib.errors import InputError
from spillover_graphlib.tabular.cells import PADDING, Column, is_text, shown, tidy

_UNNAMED = r"|Unnamed: \d+(\.\d+)?|\.\.\.\d+|__index_level_\d+__"
"""No heading, or what pandas and R put in the place of none."""
_ID = re.compile(
    r"(?i:.*[\W_]id|id[\W_].*|u?u?id|guid|pid|seqn|idno|(user|unit|case|resp|respondent|response"
    r"|subject|participant|person|author|account|customer|patient|student|hh|household)id)"
    r"|.*[a-z]I[dD]"
)
_CODE = re.compile(r"(?i).*(code|fips?|phone)|zip\d?|ip.?(address)?")
_KEY = re.compile(
    r"(user|unit|case|resp(ondent)?|subject|participant|person|patient|student|customer|account)"
    r"(n[or]|num(ber)?)?|key|serial(no)?|(screen|user)name|handle"
)
_ROW_NUMBER = re.compile(r"x|v1|n|n[or]\.?|#|obs|index|level0|row(n[or]|num(ber)?|names?)?")
_WEIGHT = re.compile(
    r"(survey|svy|samp(le|ling)?|design|per(son)?|hh|household|final|post(strat)?|pop(ulation)?"
    r"|analysis|common|psp|an|asec|[dfip])?\.?(weights?|wgh?ts?|wts?)"
    r"(final|norm|raked|trimmed|w(ave)?\d+)?|wtssall|wtss(nr)?ps|wtfinl|wt(mec|int)\dyr"
)


@lru_cache(maxsize=4_096)
def normalise(name: str) -> str:
    """One spelling for `user_id`, ` User ID`, `userId` and `USER-ID`: `userid`."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s_\-\u200b\ufeff]+", "", folded)


def find_column(name: str, header: Sequence[str], origin: str) -> str | None:
    """The heading that a name means: itself if it is there, else the one spelled alike."""
    if name in header:
        return name
    alike = [heading for heading in header if normalise(heading) == normalise(name)]
    if len(alike) > 1:
        raise InputError(
            f"{origin}: both {shown(alike[0])} and {shown(alike[1])} could be the column "
            f"{shown(name)}. Rename or remove one."
        )
    return alike[0] if alike else None


def no_such_column(name: str, header: Sequence[str], origin: str) -> InputError:
    listed = ", ".join(map(shown, header[:20])) + (", ..." if len(header) > 20 else "")
    close = difflib.get_close_matches(name, header, n=1)
    fix = f"Is it {shown(close[0])}? " if close else ""
    return InputError(
        f"{origin} has no column {shown(name)}; its columns are {listed or 'unnamed'}. "
        f"{fix}Give the column that name in the header row."
    )


def names_an_id(heading: str) -> bool:
    """`user_id`, `ResponseId` and `caseid` do; `paid` does not."""
    return _ID.fullmatch(heading) is not None


def names_a_key(heading: str, *, row_numbers: bool = False) -> bool:
    """Whether a column of this name may be what tells a table's rows apart."""
    patterns = (_KEY, _ROW_NUMBER) if row_numbers else (_KEY,)
    return names_an_id(heading) or any(each.fullmatch(normalise(heading)) for each in patterns)


def names_a_weight(heading: str) -> bool:
    return _WEIGHT.fullmatch(normalise(heading)) is not None


def names_a_code(heading: str) -> bool:
    """Whether whole numbers under this heading name things, and measure nothing."""
    return names_an_id(heading) or _CODE.fullmatch(heading) is not None


def named_columns(table: pa.Table, origin: str) -> dict[str, Column]:
    """Columns by heading, without empty unnamed ones, row numbers and exact copies."""
    columns: dict[str, Column] = {}
    for at, (heading, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        name = heading.strip(PADDING)
        if re.fullmatch(_UNNAMED, name):
            values = (tidy(column) if is_text(column) else column).drop_null()
            if columns and not name and len(values):
                raise InputError(
                    f"{origin}: column {at + 1} holds values, such as {shown(values[0])}, but has "
                    "no heading. Name it or remove it."
                )
        elif columns.setdefault(name, column) is not column and not columns[name].equals(column):
            raise InputError(f"{origin} has two columns called {shown(name)}. Rename one.")
    return columns
