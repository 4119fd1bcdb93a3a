"""Column names, matched as people mean them."""

import difflib
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from spillover_graphlib.errors import InputError
from spillover_graphlib.tabular.cells import shown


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
