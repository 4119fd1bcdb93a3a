"""Meta-path instances for a whole lake: `spillover_graphlib.paths` on buckets of middle nodes."""

from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spillover_graphlib.errors import InputError
from spillover_graphlib.paths import Leg, sample_paths
from spillover_graphlib.schemas.build import RELATIONS
from spillover_graphlib.settings.build import BuildSettings

_RELATED = {*RELATIONS.values(), *(pair[::-1] for pair in RELATIONS.values())}
_NODES_IN_BUCKET = 100_000
_ROWS_IN_BATCH = 65_536


class _Side(NamedTuple):
    """Edges as a middle node sees them: their relations, and which of their ends it is."""

    relations: tuple[str, ...]
    via: str


def chosen_metapaths(settings: BuildSettings) -> list[str]:
    names = list(dict.fromkeys(name.casefold() for name in settings.metapaths))
    for name in names:
        types = name.split("-")
        if len(types) != 3 or not {(types[0], types[1]), (types[1], types[2])} <= _RELATED:
            pairs = ", ".join(dict.fromkeys(map("-".join, RELATIONS.values())))
            raise InputError(
                f"Setting build.metapaths: '{name}' is not three node types, each related to the "
                f"next, as in user-tweet-hashtag. Related, in either order: {pairs}."
            )
        if "label" in types and not settings.labels:
            raise InputError(f"The meta-path {name} needs tweet labels: set build.labels.")
    if settings.labels and not any("label" in name for name in names):
        names.append("user-tweet-label")
    return names


def metapath_instances(
    relations: dict[str, DataFrame], names: list[str], *, nodes: int, per_edge: int, seed: int
) -> DataFrame:
    """Each edge is shuffled once for each side that is a middle, however many meta-paths use it."""
    legs = {name: _sides(name) for name in names}
    middles = {side: name.split("-")[1] for name, pair in legs.items() for side in pair}
    sides, types = list(middles), list(dict.fromkeys(middles.values()))
    buckets = max(16, nodes // _NODES_IN_BUCKET)
    parts = (
        relations[relation].selectExpr(
            f"{side.via} % {buckets} + {types.index(middles[side]) * buckets} AS bucket",
            f"{number}Y AS side",
            f"{'src' if side.via == 'dst' else 'dst'} AS end",
            f"{side.via} AS via",
            "unix_micros(at) AS at",
            "fingerprint",
        )
        for number, side in enumerate(sides)
        for relation in side.relations
    )
    plan = [
        (sides.index(first), sides.index(second), name.split("-")[0] == name.split("-")[2])
        for name, (first, second) in legs.items()
    ]
    sample = partial(_sample_bucket, plan, per_edge, seed)
    paths = (
        reduce(lambda one, other: one.union(other), parts)
        .groupBy("bucket")
        .applyInArrow(
            lambda edges: sample(edges),
            "src int, via int, dst int, at long, choices long, metapath byte",
        )
    )
    name = F.lit(names)[F.col("metapath")]
    return paths.withColumns({"metapath": name, "at": F.timestamp_micros("at")})


def _sides(metapath: str) -> tuple[_Side, _Side]:
    """The two legs. A relation within one type, user to user, is followed from `src` to `dst`."""
    first, middle, last = metapath.split("-")

    def side(step: tuple[str, str], along: str, against: str) -> _Side:
        forward = tuple(name for name, pair in RELATIONS.items() if pair == step)
        backward = tuple(name for name, pair in RELATIONS.items() if pair == step[::-1])
        return _Side(forward, along) if forward else _Side(backward, against)

    return side((first, middle), "dst", "src"), side((middle, last), "src", "dst")


def _sample_bucket(
    plan: list[tuple[int, int, bool]], per_edge: int, seed: int, edges: pa.Table
) -> pa.Table:
    side = edges["side"].to_numpy()
    columns = [edges[name].to_numpy() for name in Leg._fields]
    legs = {
        number: Leg(*(column[side == number] for column in columns))
        for number in {number for step in plan for number in step[:2]}
    }
    tables = []
    for metapath, (first, second, same_ends) in enumerate(plan):
        paths = sample_paths(
            legs[first], legs[second], per_edge=per_edge, seed=seed, same_ends=same_ends
        )
        number = np.full(len(paths.src), metapath, np.int8)
        tables.append(pa.table(paths._asdict() | {"metapath": number}))
    table = pa.concat_tables(tables)
    return pa.Table.from_batches(table.to_batches(_ROWS_IN_BATCH), table.schema)
