"""Working out an unknown table from the usual names of its columns and the look of their values."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

import pyarrow as pa

from spillover_graphlib.settings.ingest import DumpColumns
from spillover_graphlib.settings.read import ReadSettings
from spillover_graphlib.tabular.cells import CellError, shown
from spillover_graphlib.tabular.names import normalise
from spillover_jobs.readers.records import NotADump
from spillover_jobs.readers.tables.addresses import POST_ADDRESS
from spillover_jobs.readers.tables.columns import KINDS, typed
from spillover_jobs.readers.tables.dialects import Match, mapped_places
from spillover_jobs.readers.tables.headings import HEADINGS

NO_TABLE = "neither JSON nor a table of tweets"

_FLAG = r"(?i)true|false|yes|no|[ynft]"
_CLOCK = r"(?i)\d\d?:\d\d(:\d\d(\.\d+)?)?\s*([ap]m)?"
_HANDLE = r"(@|/?u/)?[\w.@-]+"
_ID = r"\S+"
_TWEET_ID = r"\D?\d{17,19}\D?"
_SHAPES = {
    "user_id": _ID,
    "tweet_id": _ID,
    "screen_name": _HANDLE,
    "is_retweet": rf"{_FLAG}|[01](\.0)?",
    **dict.fromkeys(
        ("retweets", "likes", "replies", "quotes"), r"-?\d[\d.,\s]*([KkMm]|[eE]\+?\d+)?"
    ),
    **dict.fromkeys(("retweeted_screen_name", "replied_screen_name"), _HANDLE),
}
_HINTS = {
    "text": ("text", "content", "body", "message", "tweet"),
    "created_at": ("created", "date", "time", "posted", "when"),
    "tweet_id": ("tweetid", "statusid", "postid"),
    "user_id": ("userid", "authorid", "accountid"),
    "screen_name": ("screenname", "username", "handle", "author", "user", "name"),
}


def recognise(
    header: Sequence[str],
    sample: list[list[str]],
    mapping: DumpColumns,
    settings: ReadSettings,
    what: str = "a table with an unknown header",
) -> Match:
    """`sample` has the first values of each column. Raises NotADump, with a mapping to check,
    unless the text, the time and the author each have one clear column."""
    table = _Table(header, sample, settings)
    rivals = {field: table.candidates(field) for field in HEADINGS}
    places = {field: found[0] for field, found in rivals.items() if found}
    own = mapped_places(header, mapping)
    table.settle(places, rivals)
    places |= own
    unclear = [
        f"{' and '.join(shown(header[at]) for at in found[:2])} could both be its {field}"
        for field in ("text", "created_at", "screen_name")
        if field in places.keys() - own.keys()
        and len(found := table.different(field, rivals[field])) > 1
        and not (field == "screen_name" and table.names_authors(places))
    ]
    has_author = places.keys() & {"user_id", "screen_name"} or table.names_authors(places)
    if unclear or not has_author or not places.keys() >= {"text", "created_at"}:
        raise NotADump(_advice(header, places, mapping if not own else None, what, unclear))
    return Match("recognised", places)


def describe(header: Sequence[str], places: dict[str, int]) -> str:
    return ", ".join(f"{field}: {shown(header[at])}" for field, at in places.items())


class _Table:
    def __init__(
        self, header: Sequence[str], sample: list[list[str]], settings: ReadSettings
    ) -> None:
        self._names = [re.sub(r"[\W_]", "", normalise(heading)) for heading in header]
        self._settings = settings
        missing = {"", "nan", "None", *settings.missing}
        self._rows = [["" if c.strip() in missing else c.strip() for c in each] for each in sample]

    def candidates(self, field: str) -> list[int]:
        """The columns of the surest rank that has any whose values fit."""
        for rank in HEADINGS[field]:
            named = [at for at, name in enumerate(self._names) if name in rank]
            if fitting := [at for at in named if self._fits(field, at)]:
                return sorted(fitting, key=lambda at: rank.index(self._names[at]))
        return []

    def settle(self, places: dict[str, int], rivals: dict[str, list[int]]) -> None:
        """Decide what depends on more than one column."""
        if "created_at" in places:
            days = rivals["created_at"]
            timed = [at for at in days if self._share(at, r".*\d:\d\d.*|[\d.]{10,}")]
            rivals["created_at"] = timed or days
            places["created_at"] = rivals["created_at"][0]
            clocks = (at for at, name in enumerate(self._names) if "time" in name)
            if not timed and (found := [at for at in clocks if self._share(at, _CLOCK) > 0.9]):
                places["clock"] = found[0]
        if "tweet_id" in places and self._share(places["tweet_id"], "at://.*") > 0.5:
            places["url"] = places["tweet_id"]
        if "url" in places and not self._agree(places, "tweet_id", "url"):
            if "tweet_id" in places and self._share(places["tweet_id"], _TWEET_ID) > 0.5:
                del places["url"]  # The tweets share these links.
            else:
                places.pop("tweet_id", None)  # It is the vendor's own number.
        if not any(self._agree(places, "conversation_id", own) for own in ("tweet_id", "url")):
            places.pop("conversation_id", None)  # No thread starts here, so it may be any number.
        if self.names_authors(places) and "screen_name" in places:
            links = self._rows[places["url"]]

            def agreement(at: int) -> int:
                pairs = zip(self._rows[at], links, strict=True)
                return sum(f"/{name.lstrip('@')}/".lower() in url.lower() for name, url in pairs)

            places["screen_name"] = best = max(rivals["screen_name"], key=agreement)
            if not agreement(best) and self._share(places["url"], r".*/\w*[a-z]\w*/status/.*") == 1:
                del places["screen_name"]

    def _agree(self, places: dict[str, int], part: str, whole: str) -> bool:
        """Whether in some row the value of one field is within that of the other."""
        if part not in places or whole not in places:
            return False
        pairs = zip(self._rows[places[part]], self._rows[places[whole]], strict=True)
        return any(
            len(key) > 3 and key.strip("'\"x=").removeprefix("t3_") in other for key, other in pairs
        )

    def names_authors(self, places: dict[str, int]) -> bool:
        pattern = r".*(/(?!i/)\w*[A-Za-z_]\w*/status(es)?|/profile/.*/post|^at:/)/.*"
        return "url" in places and self._share(places["url"], pattern) > 0.5

    def different(self, field: str, columns: list[int]) -> list[int]:
        """One of each set of columns that say the same."""
        seen = {}
        for at in columns:
            values = self._times(at) if field == "created_at" else self._rows[at]
            seen[str(values).lower().replace("'@", "'")] = at
        return list(seen.values())

    def _fits(self, field: str, at: int) -> bool:
        values = list(filter(None, self._rows[at]))
        is_required = field in ("text", "created_at", "url", "tweet_id", "user_id", "screen_name")
        if is_required and len(values) * 2 <= len(self._rows[at]):
            return False
        if field == "text":
            return self._share(at, r"[\d\W]+|[\[{]\s*[{\"'].*") < 0.5
        if field == "created_at":
            times = self._times(at)
            return 2 * sum(time is not None for time in times) > len(values)
        if field == "url":
            return self._share(at, f".*(?:{POST_ADDRESS}).*") > 0.3
        if field == "kind":
            return any(self._share(at, pattern) for pattern in KINDS.values())
        if self._names[at] in ("id", "guid") and self._share(at, r"\d{1,7}") > 0.9:
            return False  # Row numbers, which another file would use again.
        if self._names[at] in ("retweet", "repost", "rt") and field == "is_retweet":
            return self._share(at, _FLAG) > 0.9  # 0 and 1 may be counts.
        return not values or self._share(at, _SHAPES.get(field, ".*")) > 0.8

    def _share(self, at: int, pattern: str) -> float:
        """Of the values that are filled in, how many fit."""
        fits: Callable[[str], object] = re.compile(pattern, re.DOTALL).fullmatch
        values = list(filter(None, self._rows[at]))
        return sum(bool(fits(value)) for value in values) / max(len(values), 1)

    def _times(self, at: int) -> list[int | None]:
        """To the minute. Whether the day comes first is settled later, by the whole file."""
        column = pa.array(self._rows[at], pa.large_string())
        for order in (self._settings.date_order, "dmy"):
            with suppress(CellError):
                times = typed(
                    "created_at", column, self._settings.model_copy(update={"date_order": order})
                )
                return [time and time // 60_000_000 for time in times.to_pylist()]
        return []


def _advice(
    header: Sequence[str],
    places: dict[str, int],
    unused: DumpColumns | None,
    what: str,
    unclear: list[str],
) -> str:
    if len(header) < 3 or re.search(r"[\0-\x08\x0e-\x1f]", "".join(header)):
        return NO_TABLE
    guesses = {
        field: header[at] for field, at in places.items() if field in DumpColumns.model_fields
    }
    for field, hints in _HINTS.items():
        free = [name for name in header if name not in guesses.values()]
        near = (name for hint in hints for name in free if hint in normalise(name))
        if field not in guesses and (guess := next(near, None)) is not None:
            guesses[field] = guess
    wanted = {"text": "COLUMN", "created_at": "COLUMN"} | guesses
    if "screen_name" not in wanted:
        wanted.setdefault("user_id", "COLUMN")
    pairs = ", ".join(f"{field}: {shown(heading)}" for field, heading in wanted.items())
    named = unused.model_dump(exclude_none=True).values() if unused else ()
    absent = [name for name in named if normalise(name) not in map(normalise, header)]
    lacking = f", without the {shown(absent[0])} of ingest.columns" if absent else ""
    doubt = f", in which {unclear[0]}" if unclear else ""
    return (
        f"{what} ({', '.join(map(shown, header[:20]))}){lacking}{doubt}. If it holds tweets, name "
        f"its columns in the settings file, as in `ingest: {{columns: {{{pairs}}}}}`"
    )
