"""Settings that shape stored rows belong to the lake.

A later `ingest` or `build` keeps them unless it is given others, and then says what changes.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

from spillover_graphlib.lake import storage
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.settings import Settings, documented_fields

_SECTIONS = {"ingest": ("read", "ingest"), "build": ("seed", "read", "build")}
_FOR_ONE_COMMAND = {
    "read.largest_gigabytes",
    "ingest.max_rejected_share",
    "build.small_graph_edges",
}
"""The settings of those sections that change no row."""
_DISPLACES = {
    "ingest.sentiment": "ingest.sentiment_column",
    "ingest.sentiment_model": "ingest.sentiment_column",
    "build.cutoff_quantile": "build.cutoff",
}
"""Giving the first setting lets go of the second, which would otherwise overrule it."""
_MAPPING = "ingest.columns."


class Kept(NamedTuple):
    settings: Settings
    changes: list[str]
    """A sentence for each of the lake's settings that the command alters."""


def keep_settings(lake: Lake, command: str, given: Settings) -> Kept:
    """The settings of the lake's last `ingest` or `build`, under those that were given."""
    if given.build.labels:  # A later build may start in another folder.
        given = given.updated({"build.labels": storage.absolute(given.build.labels)})
    earlier = [c for c in lake.commits() if c.step == command and not c.declined]
    if not earlier:
        return Kept(given, [])
    before = shaping_values(earlier[-1].chosen(*_SECTIONS[command]), command)
    settings = given.updated(still_in_force(before, given, command))
    after = shaping_values(settings, command)
    changes = [
        f"The lake's {key} changes from {_shown(before[key])} to {_shown(after[key])}."
        for key in before
        if before[key] != after[key] and (command == "ingest" or not key.startswith("read."))
    ]
    return Kept(settings, changes)


def shaping_values(settings: Settings, command: str, given_only: bool = False) -> dict[str, Any]:
    """The JSON value of each setting that shapes a command's rows, by its dotted key."""
    nested, values = settings.model_dump(mode="json", exclude_unset=given_only), {}
    for key, _ in documented_fields():
        if key.partition(".")[0] in _SECTIONS[command] and key not in _FOR_ONE_COMMAND:
            with suppress(KeyError):
                values[key] = reduce(getitem, key.split("."), nested)
    return values


def still_in_force(earlier: Mapping[str, Any], given: Settings, command: str) -> dict[str, Any]:
    """Those of some earlier values that are no defaults, and that `given` does not replace."""
    replaced = set(shaping_values(given, command, given_only=True))
    replaced |= {_DISPLACES[key] for key in replaced & _DISPLACES.keys()}
    columns, defaults = given.ingest.columns, shaping_values(Settings(), command)
    # A whole column mapping describes another layout, while a part of one corrects the last.
    if columns.text and columns.created_at and (columns.user_id or columns.screen_name):
        replaced |= {key for key in earlier if key.startswith(_MAPPING)}
    return {
        key: value
        for key, value in earlier.items()
        if key not in replaced and value != defaults.get(key, value)
    }


def _shown(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
