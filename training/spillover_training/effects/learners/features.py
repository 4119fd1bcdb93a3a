"""What the learners see of a unit: its own covariates, and exact summaries of its neighbours."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pandas as pd
from scipy import linalg

from spillover_graphlib.cores import in_threads, together
from spillover_graphlib.graph.csr import Graph, aggregate
from spillover_graphlib.graph.sampler import ALL, sample_rows
from spillover_training.data.design import Design, coded_columns, design_matrix, is_quantity
from spillover_training.effects.designs.clusters import Clusters
from spillover_training.effects.learners.embeddings import spectral_positions
from spillover_training.effects.study import Study, assign_folds

_BENT_COVARIATES = 20
_WIDEST_RANGE = 15
"""Columns are scaled to span at most this, so that a rare value cannot escape the penalty."""
_MOST_SHARED = 160
"""Neighbours pass on at most this many columns, since the ridges cost the cube of their width."""
_CHUNK = 1 << 12


class Block(IntEnum):
    """Kinds of column, in their order in the matrix. Each kind gets its own ridge penalty."""

    CONSTANT = 0
    OWN = 1
    BENDS = 2
    DEGREE = 3
    MEANS = 4
    SUMS = 5
    POSITION = 6
    EXPOSURE = 7
    """The neighbour exposure, unscaled, so that its coefficient is a slope."""


@dataclass(frozen=True)
class _Part:
    """Columns of the matrix: unit i gets `table[rows[i]]`."""

    block: Block
    table: np.ndarray
    rows: np.ndarray
    origins: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Observations:
    """A study as it was read."""

    nodes: pd.DataFrame
    """Covariates, with row i for node i."""
    graph: Graph | None
    node: np.ndarray
    treated: np.ndarray
    outcome: np.ndarray
    exposure: np.ndarray
    units: pd.DataFrame
    """Covariates that differ among an author's units. A categorical `hashtag` groups them."""
    levels: int = 60
    """The most categories of a covariate that get a column. Beyond that, all get an intercept."""
    clusters: Clusters | None = None
    """Groups of nodes that share their noise."""
    arms: np.ndarray | None = None
    """[N] for a table, each row's treatment as 0, 1 or NaN. A row that has one and is no unit
    lacks its outcome."""


def assemble(seen: Observations, folds: int, seed: int) -> Study:
    everyone = np.arange(len(seen.node))
    codes = coded_columns(seen.nodes, seen.node, seen.outcome, seen.treated)
    positions, of_nodes, of_units = together(
        lambda: seen.graph and spectral_positions(seen.graph, seed),
        lambda: design_matrix(seen.nodes, seen.levels, ranks=True, codes=codes),
        lambda: design_matrix(seen.units, seen.levels, ranks=True),
    )
    own = [
        _Part(Block.OWN, of_units.values, everyone, of_units.origins),
        _Part(Block.OWN, of_nodes.values, seen.node, of_nodes.origins),
    ]
    parts = [_Part(Block.CONSTANT, np.ones((1, 1)), np.zeros_like(everyone)), *own, *_bends(own)]
    node_features = of_nodes.values
    if seen.graph is not None:
        log_degree = np.log1p(seen.graph.degrees(), dtype=np.float32)
        origins = of_nodes.origins
        if len(origins) > _MOST_SHARED:
            node_features, origins = _principal_components(node_features), ("",) * _MOST_SHARED
        node_features = np.column_stack([node_features, log_degree - log_degree.mean()])
        parts += _network_parts(seen.graph, node_features, (*origins, ""), seen.node, positions)
        known = seen.exposure[~np.isnan(seen.exposure)]
        centred = np.nan_to_num(seen.exposure - (known.mean() if len(known) else 0))
        parts.append(_Part(Block.EXPOSURE, centred[:, None], everyone))
    blocks = np.repeat([part.block for part in parts], [part.table.shape[1] for part in parts])
    has_hashtags = "hashtag" in seen.units
    categories = {name: level[seen.node] for name, level in _wide(seen.nodes, codes, of_nodes)}
    cluster = seen.clusters.codes[seen.node] if seen.clusters else None
    splits = bool(
        seen.clusters and not seen.clusters.assigned and seen.clusters.column in seen.nodes
    )
    kin = seen.node if cluster is None or splits else cluster
    widest = max(categories.values(), key=np.max, default=None)
    return Study(
        node=seen.node,
        treated=seen.treated,
        outcome=seen.outcome,
        exposure=seen.exposure,
        hashtag=seen.units["hashtag"].cat.codes.to_numpy(int) if has_hashtags else everyone * 0,
        fold=assign_folds(kin, seen.treated, folds, seed, widest),
        features=_standardised(parts, blocks),
        blocks=blocks,
        origins=np.array([o for part in parts for o in part.origins or [""] * part.table.shape[1]]),
        graph=seen.graph,
        node_features=node_features,
        categories=categories,
        cluster=cluster,
        splits_clusters=splits,
    )


def _wide(
    frame: pd.DataFrame, codes: list[str], design: Design
) -> Iterator[tuple[str, np.ndarray]]:
    """The categories of which some level has no column, with each row's level; 0 if missing."""
    for name, column in frame.items():
        if name in codes or not is_quantity(column):
            level, values = pd.factorize(column, sort=True)
            has_none = name not in design.origins and len(values) > 2
            if (has_none or f"{name}=(other)" in design.names) and len(values) < column.count():
                yield str(name), level.astype(np.int32) + 1


def degree_cap(degrees: np.ndarray) -> float:
    """The most neighbours that a sum counts, lest a lone hub be an outlier that sets the scale."""
    connected = degrees[degrees > 0]
    return 2.0 * np.quantile(connected, 0.995, method="lower") if len(connected) else 1.0


def _principal_components(table: np.ndarray) -> np.ndarray:
    """The leading components of standardised columns, with a mean variance of one."""
    width = table.shape[1]
    kept = width - _MOST_SHARED, width - 1
    variances, axes = linalg.eigh(table.T @ table / len(table), subset_by_index=kept)
    return table @ (axes / np.sqrt(variances.mean()))


def _bends(own: list[_Part]) -> Iterator[_Part]:
    """Hinges at the quartiles of the first numeric covariates, which let a linear model curve."""
    bent = 0
    for part in own:
        sample = part.table[part.rows[:: len(part.rows) // 20_000 + 1]]
        for column, origin in enumerate(part.origins):
            values, counts = np.unique(sample[:, column], return_counts=True)
            if len(values) < 5 or bent == _BENT_COVARIATES or origin.startswith("topic_"):
                continue
            bent += 1
            counts[counts.argmax()] = 1  # An imputed mean or a mass at zero would draw every knot.
            knots = np.quantile(values, [0.25, 0.5, 0.75], weights=counts, method="inverted_cdf")
            hinges = np.maximum(part.table[:, column, None] - np.unique(knots), 0)
            yield _Part(Block.BENDS, hinges, part.rows, (origin,) * hinges.shape[1])


def _network_parts(
    graph: Graph,
    node_features: np.ndarray,
    origins: tuple[str, ...],
    node: np.ndarray,
    positions: np.ndarray,
) -> list[_Part]:
    # All authors without neighbours share one row, as they are most of an election.
    degrees = graph.degrees()
    authors, rows = np.unique(
        np.where(degrees[node] > 0, node, degrees.argmin()), return_inverse=True
    )
    offsets, places = sample_rows(graph.indptr, authors, ALL, 0)
    means = aggregate(node_features, offsets, graph.indices[places], mean=True)
    degree = degrees[authors]
    capped = np.minimum(degree, degree_cap(degree)).astype(np.float32)
    sizes = np.column_stack([degree > 0, degree == 1, np.log1p(degree), capped])
    return [
        _Part(Block.DEGREE, sizes, rows),
        _Part(Block.MEANS, means, rows, origins),
        _Part(Block.SUMS, means * capped[:, None], rows, origins),
        _Part(Block.POSITION, positions[authors], rows),
    ]


def _standardised(parts: list[_Part], blocks: np.ndarray) -> np.ndarray:
    units = len(parts[0].rows)
    matrix = np.empty((units, len(blocks)), np.float32)
    chunks = [slice(start, start + _CHUNK) for start in range(0, units, _CHUNK)]

    def fill(chunk: slice) -> tuple[np.ndarray, ...]:
        tables = [part.table[part.rows[chunk]] for part in parts]
        rows = np.concatenate(tables, axis=1, out=matrix[chunk])
        return rows.sum(axis=0, dtype=np.float64), rows.min(axis=0), rows.max(axis=0)

    sums, lows, highs = map(np.array, zip(*in_threads(fill, chunks), strict=True))
    mean, span = (sums.sum(axis=0) / units).astype(np.float32), highs.max(axis=0) - lows.min(axis=0)
    squares = in_threads(lambda chunk: np.square(matrix[chunk] - mean).sum(axis=0), chunks)
    variance = sum(squares) / units
    scale = np.where(span > 1e-6, np.maximum(np.sqrt(variance), span / _WIDEST_RANGE), np.inf)
    as_given = np.isin(blocks, (Block.CONSTANT, Block.EXPOSURE))
    shift, scale = np.where(as_given, 0, mean), np.where(as_given, 1, scale)
    in_threads(lambda chunk: np.divide(matrix[chunk] - shift, scale, out=matrix[chunk]), chunks)
    return matrix
