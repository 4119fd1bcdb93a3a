"""Meta-path instances for a whole lake: `spillover_graphlib.paths` on buckets of middle nodes."""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema

from spillover_graphlib.errors import InputError
from spillover_graphlib.paths import Leg, sample_paths
from spillover_graphlib.schemas.build import METAPATH_INSTANCES, RELATIONS
from spillover_graphlib.settings.build import BuildSettings
from spillover_jobs.parts import PARTS, as_table, write_part

_RELATED = {*RELATIONS.values(), *(pair[::-1] for pair in RELATIONS.values())}
_NODES_IN_BUCKET = 100_000
_ROWS_IN_BATCH = 20_000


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


def write_instances(
    relations: dict[str, DataFrame],
    names: list[str],
    folder: str,
    *,
    nodes: int,
    per_edge: int,
    seed: int,
) -> DataFrame:
    """The files of `metapath_instances`, written where they are sampled, as they outweigh the rest.

    An edge is shuffled once for each of its ends that is a middle, however many meta-paths use it.
    """
    legs = {name: _sides(name) for name in names}
    middles = {side: name.split("-")[1] for name, pair in legs.items() for side in pair}
    sides, types = list(middles), list(dict.fromkeys(middles.values()))
    cores = relations["posted"].sparkSession.sparkContext.defaultParallelism
    buckets = max(4 * cores, nodes // _NODES_IN_BUCKET)
    parts = (
        relations[relation].selectExpr(
            f"{side.via} % {buckets} + {types.index(middles[side]) * buckets} AS bucket",
            f"{number} AS side",
            f"{'src' if side.via == 'dst' else 'dst'} AS end",
            f"{side.via} AS via",
            "at",
            "fingerprint",
        )
        for number, side in enumerate(sides)
        for relation in side.relations
    )
    numbered = {name: (sides.index(one), sides.index(two)) for name, (one, two) in legs.items()}

    def write(edges: pa.Table) -> pa.Table:
        paths = _sample_bucket(edges, numbered, per_edge, seed)
        return as_table(write_part(folder, METAPATH_INSTANCES.schema, paths))

    edges = reduce(lambda one, other: one.union(other), parts)
    return edges.groupBy("bucket").applyInArrow(write, from_arrow_schema(PARTS))


def _sides(metapath: str) -> tuple[_Side, _Side]:
    """The two legs. A relation within one type, user to user, is followed from `src` to `dst`."""
    first, middle, last = metapath.split("-")

    def side(step: tuple[str, str], along: str, against: str) -> _Side:
        forward = tuple(name for name, pair in RELATIONS.items() if pair == step)
        backward = tuple(name for name, pair in RELATIONS.items() if pair == step[::-1])
        return _Side(forward, along) if forward else _Side(backward, against)

    return side((first, middle), "dst", "src"), side((middle, last), "src", "dst")


def _sample_bucket(
    edges: pa.Table, metapaths: dict[str, tuple[int, int]], per_edge: int, seed: int
) -> Iterator[pa.RecordBatch]:
    side = edges["side"].to_numpy()
    columns = [edges[name].to_numpy() for name in Leg._fields]
    for name, pair in metapaths.items():
        legs = {number: Leg(*(column[side == number] for column in columns)) for number in {*pair}}
        first, _, last = name.split("-")
        paths = sample_paths(
            legs[pair[0]], legs[pair[1]], per_edge=per_edge, seed=seed, same_ends=first == last
        )
        for batch in pa.table(paths._asdict()).to_batches(_ROWS_IN_BATCH):
            yield batch.append_column("metapath", pa.repeat(name, len(batch)))
