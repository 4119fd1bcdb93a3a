"""Meta-path instances for a whole lake, sampled on buckets of middle nodes."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import polars as pl
import pyarrow as pa

from spillover_graphlib.errors import InputError
from spillover_graphlib.graph.metapaths import Leg, sample_paths
from spillover_graphlib.schemas.build import METAPATH_INSTANCES, RELATIONS
from spillover_graphlib.settings.build import BuildSettings
from spillover_jobs.build.graph.events import Relation
from spillover_jobs.build.hashes import xxhash64
from spillover_jobs.build.writer import Keep

_RELATED = {*RELATIONS.values(), *(pair[::-1] for pair in RELATIONS.values())}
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
    relations: dict[str, Relation], names: list[str], keep: Keep, *, per_edge: int, seed: int
) -> None:
    """`metapath_instances`, written where they are sampled, as they outweigh the rest.

    An edge is shuffled once for each of its ends that is a middle, however many meta-paths use it.
    """
    legs = {name: _sides(name) for name in names}
    seen = list(
        {(r, side.via): 0 for pair in legs.values() for side in pair for r in side.relations}
    )

    def sample(*frames: pl.DataFrame) -> Iterator[pa.RecordBatch]:
        return _sample_bucket(dict(zip(seen, frames, strict=True)), legs, per_edge, seed)

    inputs = [
        (relations[name].edges(keys=True).then(partial(_as_leg, via)), "via") for name, via in seen
    ]
    keep.grouped(sample, *inputs, into=METAPATH_INSTANCES)


def _as_leg(via: str, edges: pl.DataFrame) -> pl.DataFrame:
    fingerprint = xxhash64(edges["src_key"], edges["dst_key"])
    return edges.select(
        "at", end="src" if via == "dst" else "dst", via=via, fingerprint=fingerprint
    )


def _sides(metapath: str) -> tuple[_Side, _Side]:
    """The two legs. A relation within one type, user to user, is followed from `src` to `dst`."""
    first, middle, last = metapath.split("-")

    def side(step: tuple[str, str], along: str, against: str) -> _Side:
        forward = tuple(name for name, pair in RELATIONS.items() if pair == step)
        backward = tuple(name for name, pair in RELATIONS.items() if pair == step[::-1])
        return _Side(forward, along) if forward else _Side(backward, against)

    return side((first, middle), "dst", "src"), side((middle, last), "src", "dst")


def _sample_bucket(
    edges: dict[tuple[str, str], pl.DataFrame],
    metapaths: dict[str, tuple[_Side, _Side]],
    per_edge: int,
    seed: int,
) -> Iterator[pa.RecordBatch]:
    def leg(side: _Side) -> Leg:
        rows = pl.concat(edges[relation, side.via] for relation in side.relations)
        return Leg(*(rows[name].to_numpy() for name in Leg._fields))

    for name, pair in metapaths.items():
        legs = {side: leg(side) for side in {*pair}}
        first, _, last = name.split("-")
        paths = sample_paths(
            legs[pair[0]], legs[pair[1]], per_edge=per_edge, seed=seed, same_ends=first == last
        )
        for batch in pa.table(paths._asdict()).to_batches(_ROWS_IN_BATCH):
            yield batch.append_column("metapath", pa.repeat(name, len(batch)))
