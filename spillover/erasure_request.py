"""What a `forget` was asked to remove, and the marker that says that it has not finished."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.errors import InputError
from spillover_graphlib.lake import storage
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.lake.tombstones import account_hash
from spillover_graphlib.schemas.commits import FORGETTING
from spillover_graphlib.schemas.ingest import PROFILES, USERS
from spillover_graphlib.settings.read import ReadSettings
from spillover_graphlib.tabular import read_table
from spillover_jobs.forget.forgotten import Forgotten

_NUMBER = re.compile(r"""(?:=?["'])?\d[\d.,eE+]*"?""")
_PROFILES = {
    re.compile(rf"(?:https?://)?{address}/?(?:\?.*)?"): name
    for address, name in {
        r"(?:[@＠]|(?:\w+\.)?(?:twitter|x)\.com/@?)(\w+)": r"@\1",
        r"bsky\.app/profile/(did:[\w:.%-]+)": r"\1",
        r"bsky\.app/profile/([\w.-]+)": r"@\1",
        r"(?:\w+\.)?reddit\.com/u(?:ser)?/([\w-]+)": r"@u/\1",
        r"[\w.-]+/@([\w.-]+@[\w.-]+)": r"@\1",
        r"([\w-]+\.[\w.-]+)/@(\w+)": r"@\2@\1",
    }.items()
}
"""The address of a profile on each platform, in lower case, and the account that it gives."""


def account_names(users: Any, settings: ReadSettings) -> list[str]:
    """Exact ids and lower-case `@handles`, from a table with a `user_id` column or from values."""
    is_table = isinstance(users, str | os.PathLike) or hasattr(users, "columns")
    if is_table or isinstance(users, pa.RecordBatchReader):
        values = _ids(users, settings)
    elif isinstance(users, Mapping):
        raise InputError("Give the accounts to forget as a list, or as a table with a user_id.")
    else:
        values = users.to_pylist() if hasattr(users, "to_pylist") else users
        values = values if isinstance(values, Iterable) else [values]
    names = set()
    numbers: dict[type, list[Any]] = {}
    for value in values:
        text = "" if pd.isna(value) else str(value).strip()
        if link := next(filter(None, (form.fullmatch(text.lower()) for form in _PROFILES)), None):
            names.add(link.expand(_PROFILES[link.re]))
        elif _NUMBER.fullmatch(text) and not text.isdigit():
            numbers.setdefault(type(value), []).append(value)
        elif text not in ("", "@"):
            names.add(text.lower() if text.startswith("@") else text)
    # The table reader takes 12.0 for 12, and refuses a long id that has been rounded.
    for alike in numbers.values():
        names.update(_ids(pd.DataFrame({"user_id": alike}), settings))
    if not names:
        raise InputError("No account to forget: give a user_id column of ids or @handles.")
    return sorted(names)


def as_in_dumps(names: Sequence[str]) -> list[str]:
    """rtweet saves the id 123 as `x123`, which ingest undoes and a user's own table keeps."""
    return [*names, *(name[1:] for name in names if re.fullmatch(r"x\d+", name))]


def unknown_names(lake: Lake, names: list[str]) -> list[str]:
    """The names that no profile has and that were not forgotten before."""
    latest, handle = lake.latest(), pc.utf8_lower(pc.field("screen_name"))
    bare = pa.array([name.lower().removeprefix("@") for name in names])
    asked = pc.field("user_id").isin(as_in_dumps(names)) | handle.isin(bare)
    known = set()
    for table in (USERS, PROFILES):
        for row in latest.read(table, ["user_id", "screen_name"], asked).to_pylist():
            known |= {row["user_id"], f"@{row['screen_name']}".lower()}
    earlier = Forgotten.of(latest)
    unknown = [n for n in names if known.isdisjoint(as_in_dumps([n])) and n not in earlier]
    for name in unknown:
        if f"@{name}".lower() in known and not name.isdigit():
            raise InputError(f"No account has the id {name}. If it is a handle, write @{name}.")
    return unknown


@contextmanager
def marked_unfinished(lake: Lake, names: Sequence[str]) -> Iterator[None]:
    """Keep the marker in the lake until every account that any `forget` was given is gone.

    It lists their hashes, so that forgetting other accounts cannot clear an interrupted request.
    """
    before = storage.read_bytes(lake.path(FORGETTING))
    asked = {*(before or b"").decode().split(), *map(account_hash, names)}
    _mark(lake, "\n".join(sorted(asked)).encode())
    commits = len(lake.commits())
    try:
        yield
    except InputError:
        if len(lake.commits()) == commits:  # The request was refused before it changed anything.
            _mark(lake, before)
        raise
    left = asked - Forgotten.of(lake.latest()).hashes
    _mark(lake, "\n".join(sorted(left)).encode() or None)


def _mark(lake: Lake, content: bytes | None) -> None:
    if content is None:
        storage.remove_files(lake.uri, [FORGETTING])
    else:
        storage.write_bytes(lake.path(FORGETTING), content)


def _ids(table: Any, settings: ReadSettings) -> list[str]:
    column = ("user_id",)
    rows = read_table(table, settings, required=column, text=column, rest=False)
    return rows["user_id"].dropna().tolist()
