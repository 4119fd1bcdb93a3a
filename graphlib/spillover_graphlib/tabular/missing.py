"""What surveys write in the place of a missing value: words such as "Refused", and codes."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.tabular.cells import Column, blank_out, matches, sample

_NO_ANSWER = (
    r"(?i)[(\[]?(?:-?\d+[.:)]? *)?(?:"
    r"(?:i )?(?:do ?n[o'’]?t|does ?n[o'’]?t|did ?n[o'’]?t) (?:know|apply|answer|respond|remember)"
    r"|not (?:applicable|available|answered|asked|ascertained|stated|reported|sure|known|in univ)"
    r"|not interviewed"
    r"|no (?:answer|response|data|opinion)|(?:i )?(?:prefer|rather) not|can(?:no|['’])t (?:say|cho)"
    r"|refus|declined|inap|unknown|unsure|skipped|missing|non-?response"
    r"|(?:dk|dk/?[nr][af]|niu|iap|n\.?/?a\.?|\.[a-z])[)\]]?$"
    r").*"
)
_CODES = np.array(
    sorted(
        {sign * code for sign in (1, -1) for code in (7, 8, 9, 99.9, 99.99, 999.9, 999.99, 9999.9)}
        | {
            sign * int(digit * length + last)
            for sign in (1, -1)
            for length in range(1, 10)
            for digit, last in ("99", "98", "97", "96", "88", "77", "66")
        }
        | {*range(-6, 0), -100}
    )
)
_ODDS = 200
"""Values are taken for codes if real ones would fall so by chance less than once in this often."""
_NEAR = 5
_GLANCE = 20_000
_LONG = 9_990
"""Among real values, only greater codes are suspect: 99 and 999 are common prices."""


def is_no_answer(words: Column) -> Column:
    """Whether each text is a way to say that there is no answer, such as "Don't know"."""
    return matches(words, _NO_ANSWER)


def is_number(spelling: str) -> bool:
    return re.fullmatch(r"-?\d+(\.\d+)?", spelling) is not None


def is_among(numbers: Column, codes: Iterable[float]) -> Column:
    return pc.is_in(numbers.cast(pa.float64(), safe=False), pa.array(codes, pa.float64()))


def without_codes(numbers: Column, spellings: Iterable[str]) -> Column:
    """Null for the numbers among these spellings of a missing value."""
    codes = [float(spelling) for spelling in spellings if is_number(spelling)]
    return blank_out(numbers, is_among(numbers, codes)) if codes else numbers


def likely_codes(numbers: Column) -> list[float]:
    """Usual codes for a missing value, such as 9 or -99, that stand apart from the other values.

    A code stands apart if a gap lies between it and the rest, or if it is far commoner than they.
    """
    seen = sample(numbers, _GLANCE).to_numpy(zero_copy_only=False)
    ends = [end.as_py() or 0 for end in pc.min_max(numbers).values()]
    if not np.isin([*ends, *seen[(seen < -9) | (seen > _LONG)]], _CODES).any():
        return []
    tally = pc.value_counts(numbers.drop_null())
    values, counts = (part.to_numpy().astype(float) for part in tally.flatten())
    order = np.argsort(values)
    values, counts = values[order], counts[order]
    is_code = np.isin(values, _CODES)
    found = np.zeros(len(values), bool)
    found[: _apart(values, counts, is_code)] = True
    found[len(values) - _apart(-values[::-1], counts[::-1], is_code[::-1]) :] = True
    is_odd = (values < (0 if is_code[values < 0].all() else -9)) | (values > _LONG)
    is_usual = ~is_code & (values != 0)  # Amounts are often 0, right beside a code of -1.
    for at in np.flatnonzero(is_code & is_odd & (counts >= 10)):
        others = np.r_[counts[:at][is_usual[:at]][-_NEAR:], counts[at:][is_usual[at:]][:_NEAR]]
        found[at] |= len(others) >= _NEAR and counts[at] > 10 * others.max()
    return values[found].tolist()


def _apart(values: np.ndarray, counts: np.ndarray, is_code: np.ndarray) -> int:
    """How many of the lowest values are codes with a gap between them and the rest.

    A real tail would spread its rows over the gap, in steps like those between the nearest values.
    """
    for run in range(min(int(np.cumprod(is_code).sum()), len(values) - 2), 0, -1):
        rest = values[run : run + _NEAR]
        gap = rest[0] - values[run - 1]
        steps = gap / np.diff(rest).mean()
        is_unlikely = counts[:run].sum() * np.log1p(max(steps - 1, 0) / run) > np.log(_ODDS)
        if gap >= 1 and steps >= 2 and (is_unlikely or len(rest) == 2):
            return run
    return 0
