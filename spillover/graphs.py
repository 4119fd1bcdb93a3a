"""A lake's graph for notebooks and Gephi. Node numbers are those of the `nodes` table."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, TypeAlias
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spillover.arguments import with_checked_arguments
from spillover.reporting.text import xml_safe
from spillover_graphlib.errors import InputError
from spillover_graphlib.graph.events import LINKS, events
from spillover_graphlib.lake import storage
from spillover_graphlib.lake.snapshot import Lake, Snapshot
from spillover_graphlib.schemas.build import INTERACTIONS, NODES, RELATIONS, USER_COVARIATES
from spillover_graphlib.schemas.ingest import USERS
from spillover_training.data.covariates import user_covariates
from spillover_training.data.design import design_matrix

if TYPE_CHECKING:
    from torch_geometric.data import Data, HeteroData

Location: TypeAlias = Lake | str | os.PathLike[str]
Time: TypeAlias = datetime | str | None
"""A datetime or ISO 8601 text, in UTC unless it names a zone."""

_GRAPHML_HEAD = """<?xml version="1.0" encoding="UTF-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="label" for="node" attr.name="label" attr.type="string"/>
<key id="location" for="node" attr.name="location" attr.type="string"/>
<key id="followers" for="node" attr.name="followers" attr.type="long"/>
<key id="weight" for="edge" attr.name="weight" attr.type="double"/>
<graph edgedefault="directed">
"""
_BATCH = 50_000


@dataclass(frozen=True)
class RetweetEdges:
    """One entry for each retweeter and author, in order, without self-loops.

    The replies, quotes and mentions that the build counts are among the `retweets`.
    """

    retweeter: np.ndarray
    author: np.ndarray
    retweets: np.ndarray

    @classmethod
    def read(cls, snapshot: Snapshot, before: pd.Timestamp | None = None) -> "RetweetEdges":
        rows = events(snapshot, LINKS, before).to_table(["src", "dst"])
        src, dst = (rows[end].to_numpy().astype(np.int64) for end in ("src", "dst"))
        pairs, retweets = np.unique((src << 32 | dst)[src != dst], return_counts=True)
        return cls(pairs >> 32, pairs & 0xFFFFFFFF, retweets)

    def degree(self) -> np.ndarray:
        """Edges at each node, in and out."""
        return np.bincount(np.concatenate([self.retweeter, self.author]))

    def core(self, size: int) -> "RetweetEdges":
        """The edges left once the least connected accounts are peeled off, down to `size`.

        Each round drops a fifth, by degree among those that remain and then by degree overall.
        """
        overall = self.degree()
        edges, degree = self, overall
        while len(linked := np.flatnonzero(degree)) > size:
            rank = degree[linked] * (overall.max() + 1) + overall[linked]
            kept = np.zeros(len(degree), bool)
            kept[linked[np.argsort(-rank, kind="stable")[: max(size, len(linked) * 4 // 5)]]] = True
            inside = kept[edges.retweeter] & kept[edges.author]
            edges = RetweetEdges(
                edges.retweeter[inside], edges.author[inside], edges.retweets[inside]
            )
            degree = edges.degree()
        return edges


@with_checked_arguments
def to_data(lake: Location, *, before: Time = None, covariates: bool = True) -> "Data":
    """The retweet graph of the last build, with every account as a node.

    Returns:
        `edge_index` [2, E] from retweeter to author, `edge_weight` [E] in retweets, `user_id` [N]
        and, with `covariates`, `x` [N, F] as of the cutoff, named by `feature_names`.
    """
    import torch
    from torch_geometric.data import Data

    snapshot, horizon = _built(lake), _horizon(before)
    edges, user_id = RetweetEdges.read(snapshot, horizon), _keys(snapshot, "user")
    data = Data(
        edge_index=torch.from_numpy(np.stack([edges.retweeter, edges.author])),
        edge_weight=torch.from_numpy(edges.retweets).float(),
        user_id=user_id,
        num_nodes=len(user_id),
    )
    if covariates:
        x, data.feature_names = _features(snapshot, horizon)
        data.x = torch.from_numpy(x)
    return data


@with_checked_arguments
def to_hetero_data(lake: Location, *, before: Time = None, covariates: bool = True) -> "HeteroData":
    """Users, tweets, hashtags, topics and labels, joined by one edge for each row of `events`.

    Returns:
        For each node type `key` [N], and for users `x` as in `to_data`. For each relation
        `edge_index` [2, E] and `time` [E] in seconds since 1970, in order of time.
    """
    import torch
    from torch_geometric.data import HeteroData

    snapshot, horizon = _built(lake), _horizon(before)
    data = HeteroData()
    for node_type in dict.fromkeys(end for ends in RELATIONS.values() for end in ends):
        key = _keys(snapshot, node_type)
        data[node_type].update({"key": key, "num_nodes": len(key)})
    optional = {name for kind in INTERACTIONS.values() for name in (kind.to_account, kind.to_tweet)}
    for relation, (source, target) in RELATIONS.items():
        rows = events(snapshot, [relation], horizon).to_table(["src", "dst", "at"])
        if relation in optional and not events(snapshot, [relation]).count_rows():
            continue
        src, dst, at = (column.cast(pa.int64()).to_numpy() for column in rows.columns)
        order = np.lexsort((dst, src, at))
        data[source, relation, target].edge_index = torch.from_numpy(np.stack([src, dst])[:, order])
        data[source, relation, target].time = torch.from_numpy(at[order] // 1_000_000)
    if covariates:
        x, data.feature_names = _features(snapshot, horizon)
        data["user"].x = torch.from_numpy(x)
    return data


@with_checked_arguments
def write_graphml(
    lake: Location, out: str | os.PathLike[str], *, core: int | None = None, before: Time = None
) -> None:
    """Write the retweet graph, or its `core` most tightly linked accounts, for Gephi.

    Nodes are the accounts with an edge, under their ids and with their last seen profiles.
    """
    if core is not None and core < 2:
        raise InputError(f"A core needs at least 2 accounts; got {core}.")
    snapshot = _built(lake)
    edges = RetweetEdges.read(snapshot, _horizon(before))
    system, path = storage.filesystem(out)
    try:
        file = system.open_output_stream(path, compression=None)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error}") from None
    with file:
        for piece in _graphml(snapshot, edges.core(core) if core else edges):
            file.write(xml_safe(piece).encode())


def profiles(snapshot: Snapshot, nodes: np.ndarray) -> pa.Table:
    """`node`, `user_id`, `screen_name`, `location` and `followers` of user nodes, by node."""
    wanted = (pc.field("type") == "user") & pc.field("node").isin(pa.array(nodes, pa.int32()))
    ids = snapshot.read(NODES, ["node", "key"], wanted).rename_columns(["node", "user_id"])
    columns = ["user_id", "screen_name", "location", "followers"]
    users = snapshot.read(USERS, columns, pc.field("user_id").isin(ids["user_id"].combine_chunks()))
    return ids.join(users, "user_id").sort_by("node")


def _graphml(snapshot: Snapshot, edges: RetweetEdges) -> Iterator[str]:
    yield _GRAPHML_HEAD
    accounts = profiles(snapshot, np.flatnonzero(edges.degree()))
    for batch in accounts.to_batches(_BATCH):
        yield "".join(map(_graphml_node, *(column.to_pylist() for column in batch.columns[1:])))
    node, user_id = accounts["node"].to_numpy(), accounts["user_id"].combine_chunks()
    for start in range(0, len(edges.retweets), _BATCH):
        rows = slice(start, start + _BATCH)
        ends = (np.searchsorted(node, end[rows]) for end in (edges.retweeter, edges.author))
        sources, targets = (map(quoteattr, user_id.take(end).to_pylist()) for end in ends)
        yield "".join(
            f'<edge source={source} target={target}><data key="weight">{weight}</data></edge>\n'
            for source, target, weight in zip(
                sources, targets, edges.retweets[rows].tolist(), strict=True
            )
        )
    yield "</graph>\n</graphml>\n"


def _graphml_node(
    user_id: str, handle: str | None, location: str | None, followers: int | None
) -> str:
    values = {"label": handle or user_id, "location": location, "followers": followers}
    data = "".join(
        f'<data key="{key}">{escape(str(value))}</data>'
        for key, value in values.items()
        if value is not None
    )
    return f"<node id={quoteattr(user_id)}>{data}</node>\n"


def _built(location: Location) -> Snapshot:
    lake = location if isinstance(location, Lake) else Lake(location)
    if lake.last("build") is None:
        raise InputError(f"The lake {lake.uri} has no build yet. Run `spillover build` first.")
    return lake.latest()


def _horizon(before: Time) -> pd.Timestamp | None:
    if before is None:
        return None
    try:
        time = datetime.fromisoformat(before) if isinstance(before, str) else before
    except ValueError:
        raise InputError(f"`before` takes a time such as 2019-04-24; got {before!r}.") from None
    return pd.to_datetime(time, utc=True)


def _keys(snapshot: Snapshot, node_type: str) -> pd.Index:
    """PyG's loaders pass an index on whole, but fail on an array or list of text for each node."""
    nodes = snapshot.read(NODES, ["node", "key"], pc.field("type") == node_type)
    return pd.Index(nodes.sort_by("node")["key"].to_numpy())


def _features(snapshot: Snapshot, before: pd.Timestamp | None) -> tuple[np.ndarray, list[str]]:
    """The covariates as Spillover's own models see them, and their names."""
    cutoff = snapshot.dataset(USER_COVARIATES).head(1, columns=["as_of"])["as_of"][0].as_py()
    if before is not None and before < cutoff:
        raise InputError(
            f"The covariates describe accounts at the cutoff, {cutoff.isoformat()}, which is later "
            "than `before`. Pass covariates=False, or build with an earlier cutoff."
        )
    design = design_matrix(user_covariates(snapshot))
    return design.values, list(design.names)
