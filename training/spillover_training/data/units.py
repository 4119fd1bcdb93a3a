"""A user's `--units` and `--edges` tables, read in one way for `effects` and `policy`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.errors import InputError
from spillover_graphlib.settings.read import ReadSettings
from spillover_graphlib.tabular import OwnTable, Role, Source, Taken
from spillover_graphlib.tabular.ids import respelled
from spillover_graphlib.tabular.kinds import FEW_LEVELS, Kind
from spillover_graphlib.tabular.names import names_a_key, names_a_weight, names_an_id, normalise
from spillover_training.data.covariates import are_whole_numbers, for_models
from spillover_training.data.giveaways import refuse_giveaways

_USUAL_KEYS = ("user_id", "unit_id")
_NEARLY_ALL = 0.9


@dataclass(frozen=True, kw_only=True)
class Units:
    """N units at T times. Rows go by time and then by id, so the table's own order is lost."""

    table: Taken
    treatment: str
    outcome: str
    key: str | None
    """The column that the ids come from. Without one, they are row numbers."""
    ids: pa.Array
    times: pd.Index
    chosen: bool
    """Whether the user named the covariates, and so has vouched for each."""

    @property
    def treated(self) -> np.ndarray:
        """[T * N] 0, 1 or NaN."""
        return self.table.frame[self.treatment].to_numpy(np.float64)

    @property
    def measured(self) -> np.ndarray:
        """[T * N] the outcome, or NaN."""
        return self.table.frame[self.outcome].to_numpy(np.float64)

    def covariates(self, exempt: Collection[str] = ()) -> pd.DataFrame:
        """The covariates as models take them, unless one gives the outcome or treatment away.

        Those that are `exempt` may determine the treatment, as the traits of a cluster do.
        """
        frame = self.table.frame[self.table.having(Role.COVARIATE)]
        if not self.chosen:
            # One row of each unit, since a unit's rows agree for no other reason than being its.
            steps = np.random.default_rng(0).integers(len(self.times), size=len(self.ids))
            rows = steps * len(self.ids) + np.arange(len(self.ids))
            targets = self.table.frame[self.treatment], self.table.frame[self.outcome]
            refuse_giveaways(frame, *targets, rows, exempt)
        return for_models(frame)

    def facts(self) -> dict[str, Any]:
        return {"key": self.key, "columns": self.table.facts("units")}


def read_units(
    source: "Source | OwnTable",
    settings: ReadSettings,
    treatment: str,
    outcome: str,
    covariates: Sequence[str] | None,
    *,
    linked: bool,
    panel: bool = False,
    cluster: str | None = None,
    others: Mapping[str, Role] = {},
) -> Units:
    """`linked` says that edges will name the units. With `panel`, a `time` column is their time.

    `others` are further columns that have a role of their own, such as the weights.
    """
    named = [treatment, outcome, *others, *(covariates or ())]
    reserved = [settings.key or "id", *["time"] * panel]
    if len({normalise(name) for name in [*reserved, *named]}) < len(reserved) + len(named):
        raise InputError(
            f"The {', the '.join(reserved)}, the treatment, the outcome and all others must be "
            f"different columns; got {', '.join(named)}."
        )
    expected = [*reserved, *named]
    table = source if isinstance(source, OwnTable) else OwnTable(source, settings, expected)
    roles = {treatment: Role.TREATMENT, outcome: Role.OUTCOME, **others}
    roles |= dict.fromkeys(covariates or (), Role.COVARIATE)
    if panel and table.find("time"):
        roles["time"] = Role.TIME
    if cluster and table.require(cluster) not in map(table.require, roles):
        roles[cluster] = Role.CLUSTER
    key = _find_key(table, settings, roles, linked)
    rest = Role.COVARIATE if covariates is None else Role.UNUSED
    taken = table.take(roles | ({key: Role.KEY} if key else {}), rest)
    ids, times = _put_in_order(taken, key, roles.get("time") == Role.TIME)
    set_aside(taken, len(ids), chosen=covariates is not None)
    return Units(
        table=taken,
        treatment=treatment,
        outcome=outcome,
        key=key,
        ids=ids,
        times=times,
        chosen=covariates is not None,
    )


def read_edges(
    source: Source, settings: ReadSettings, units: Units
) -> tuple[np.ndarray, np.ndarray, "pd.Series | None"]:
    """Each edge's source and target, as places among the units, and in a panel its time, if any."""
    table = OwnTable(source, settings, ["source", "target"])
    roles = {"source": Role.KEY, "target": Role.KEY}
    if len(units.times) > 1 and table.find("time"):
        roles["time"] = Role.TIME
    frame = table.take(roles).frame
    ends = [pa.array(frame[end], pa.large_string()) for end in ("source", "target")]
    sources, targets = (pc.fill_null(pc.index_in(end, units.ids), -1).to_numpy() for end in ends)
    if len(unknown := np.flatnonzero((sources < 0) | (targets < 0))):
        first, alike = frame.iloc[unknown[0]], respelled(pa.concat_arrays(ends), units.ids)
        fix = "Add those units or remove those edges."
        if alike:
            fix = (
                f"One writes {alike[0]} and the other {alike[1]}; write them the same way in both."
            )
        raise InputError(
            f"{table.origin}: {len(unknown):,} edges name an id that is not in the column "
            f"{units.key} of {units.table.origin}, such as {first['source']} to "
            f"{first['target']}. {fix}"
        )
    return sources.astype(np.int64), targets.astype(np.int64), frame.get("time")


def _find_key(
    table: OwnTable, settings: ReadSettings, roles: dict[str, Role], linked: bool
) -> str | None:
    """`id`, or else a column that is named like a key and has about one value for each unit."""
    if key := table.require(settings.key) if settings.key else table.find("id"):
        return key
    taken = {normalise(name) for name in (*roles, *settings.ignore_columns)}
    has_times = roles.get("time") == Role.TIME
    steps = max(_distinct(table.columns[table.require("time")]), 1) if has_times else 1
    shares = {
        name: _distinct(column) * steps / max(len(column), 1)
        for name, column in table.columns.items()
        if names_a_key(name) and normalise(name) not in taken
    }
    keys = [name for name, share in shares.items() if share >= min(max(shares.values()), 1)]
    keys = [name for name in keys if shares[name] > _NEARLY_ALL]
    if (usual := table.find(*_USUAL_KEYS)) in keys:
        return usual
    if linked and len(keys) != 1:
        could = f"It could be {' or '.join(keys)}" if keys else "It has no column 'id'"
        raise InputError(
            f"{table.origin} needs a column with the ids that the edges use. {could}; name the "
            "right one with read.key."
        )
    return keys[0] if keys else None


def _distinct(column: pa.ChunkedArray) -> int:
    return len(pc.unique(column).drop_null())


def _put_in_order(table: Taken, key: str | None, has_times: bool) -> tuple[pa.Array, pd.Index]:
    """Sort the table's rows, and return its ids and times. Each id needs one row at each time."""
    frame, keys = table.frame, [*filter(None, [key]), *["time"] * has_times]
    if frame.empty:
        raise InputError(f"{table.origin} has no rows.")
    for name in keys:
        if blanks := int(frame[name].isna().sum()):
            raise InputError(f"{blanks:,} units have no {name}. Fill it in or remove those rows.")
    given = pa.array(frame[key] if key else np.arange(1, len(frame) + 1)).cast(pa.large_string())
    nodes, ids = pd.factorize(pd.arrays.ArrowExtensionArray(given), sort=True)
    steps, times = pd.factorize(frame["time"] if has_times else np.zeros(len(frame)), sort=True)
    places = steps * len(ids) + nodes
    order = np.argsort(places)
    if len(repeats := order[1:][np.diff(places[order]) == 0]):
        first = ", ".join(f"{name} {frame[name].iloc[repeats[0]]}" for name in keys)
        raise InputError(
            f"{table.origin} has {len(repeats):,} repeated rows, such as {first}. Keep one row for "
            f"each {' and '.join(keys)}, or name another key with read.key. In a panel, the "
            "time column must be called time, or for `effects` be named with read.time."
        )
    if len(times) > 1 and len(frame) == len(ids):
        raise InputError(
            "The units table has a time column but only one row for each id. A panel needs a row "
            "for every id at every time; for one time point, rename or remove that column."
        )
    if gaps := len(ids) * len(times) - len(frame):
        raise InputError(
            f"The panel lacks {gaps:,} rows, for example of id {ids[np.bincount(nodes).argmin()]}. "
            "It needs a row for every id at every time."
        )
    table.frame = frame.take(order).reset_index(drop=True)
    return pa.chunked_array(pa.array(ids)).combine_chunks(), pd.Index(times)


def set_aside(table: Taken, units: int, *, chosen: bool) -> None:
    """Take out of the covariates those that only tell the units apart, and refuse weights."""
    for name in table.having(Role.COVARIATE):
        reading, column = table.readings[name], table.frame[name]
        is_unique = (reading.levels or 0) > max(_NEARLY_ALL * units, FEW_LEVELS)
        is_digits = is_unique and are_whole_numbers(column)
        if reading.kind == Kind.TEXT or (is_unique and (names_an_id(name) or not is_digits)):
            table.recast(name, Role.UNUSED, "an id, or text that rarely repeats")
        elif chosen or reading.kind not in (Kind.QUANTITY, Kind.CATEGORY):
            continue
        elif names_a_key(name, row_numbers=True) and _counts_rows(column):
            table.recast(name, Role.UNUSED, "it only numbers the rows")
        elif names_a_weight(name) and _could_weigh(column):
            raise InputError(
                f"{table.origin}: the column {name} looks like a survey weight. `effects` takes it "
                "as --weights. For the figure in the sample itself, add --set "
                f"read.ignore_columns={name}. If it is a trait, such as body weight, list the "
                "covariates with --covariates."
            )


def _could_weigh(column: pd.Series) -> bool:
    """A weight with few values may have been declared a category."""
    values = pd.to_numeric(column.dropna().astype(object), errors="coerce")
    return bool((values >= 0).all()) and values.nunique() > 1


def _counts_rows(column: pd.Series) -> bool:
    if not pd.api.types.is_numeric_dtype(column):
        return False
    return column.max() - column.min() + 1 == len(column) and column.is_unique
