"""Meta-path instances for a whole lake, sampled on buckets of middle nodes."""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from spillover_graphlib.errors import InputError
from spillover_graphlib.graph.metapaths import Leg, sample_paths
from spillover_graphlib.schemas.build import METAPATH_INSTANCES, RELATIONS
from spillover_graphlib.settings.build import BuildSettings

_RELATED = {*RELATIONS.values(), *(pair[::-1] for pair in RELATIONS.values())}
_SCHEMA = METAPATH_INSTANCES.schema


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


def instances(
    relations: dict[str, DataFrame], names: list[str], *, buckets: int, per_edge: int, seed: int
) -> DataFrame:
    """The rows of `metapath_instances`. A task holds the edges of one bucket at a time.

    An edge is shuffled once for each of its ends that is a middle, however many meta-paths use it.
    """
    sides = list(dict.fromkeys(side for name in names for side in _sides(name)))
    legs = {name: [sides.index(side) for side in _sides(name)] for name in names}
    parts = (
        relations[relation].select(
            (F.col(side.via) % buckets).alias("bucket"),
            F.lit(number).cast("byte").alias("side"),
            F.col("src" if side.via == "dst" else "dst").alias("end"),
            F.col(side.via).alias("via"),
            "at",
            "fingerprint",
        )
        for number, side in enumerate(sides)
        for relation in side.relations
        if relation in relations
    )

    def sample(edges: pa.Table) -> pa.Table:
        return pa.concat_tables(_sample_bucket(edges, legs, per_edge, seed))

    edges = reduce(lambda one, other: one.union(other), parts)
    return edges.groupBy("bucket").applyInArrow(sample, from_arrow_schema(_SCHEMA))


def _sides(metapath: str) -> tuple[_Side, _Side]:
    """The two legs. A relation within one type, user to user, is followed from `src` to `dst`."""
    first, middle, last = metapath.split("-")

    def side(step: tuple[str, str], along: str, against: str) -> _Side:
        forward = tuple(name for name, pair in RELATIONS.items() if pair == step)
        backward = tuple(name for name, pair in RELATIONS.items() if pair == step[::-1])
        return _Side(forward, along) if forward else _Side(backward, against)

    return side((first, middle), "dst", "src"), side((middle, last), "src", "dst")


def _sample_bucket(
    edges: pa.Table, metapaths: dict[str, list[int]], per_edge: int, seed: int
) -> Iterator[pa.Table]:
    side = edges["side"].to_numpy()
    columns = [edges[name].to_numpy() for name in Leg._fields]
    for name, (one, two) in metapaths.items():
        legs = {n: Leg(*(column[side == n] for column in columns)) for n in {one, two}}
        first, _, last = name.split("-")
        paths = sample_paths(
            legs[one], legs[two], per_edge=per_edge, seed=seed, same_ends=first == last
        )
        yield pa.table(paths._asdict() | {"metapath": pa.repeat(name, len(paths.at))}, _SCHEMA)
