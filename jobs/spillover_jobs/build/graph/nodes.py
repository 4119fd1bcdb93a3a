"""Dense numbers for users, tweets and hashtags, the same however the data is partitioned."""

from functools import partial

import numpy as np
import polars as pl

from spillover_jobs.build.hashes import xxhash64
from spillover_jobs.build.timeline import posts
from spillover_jobs.build.writer import Keep
from spillover_jobs.scans import Scan

_BUCKETS = 256


def number_nodes(tweets: Scan, users: Scan, keep: Keep) -> dict[str, Scan]:
    """`key` and `node` of every account, and of the tweets and hashtags of top-level posts."""

    def keys(rows: pl.DataFrame, key: pl.Expr) -> pl.DataFrame:
        found = rows.select(key=key).drop_nulls().unique()
        return found.with_columns(bucket=xxhash64(found["key"]) % _BUCKETS)

    def seen(column: str) -> pl.Expr:
        return pl.col(column).filter(pl.col("at").is_not_null())

    user = pl.col("user_id")
    sources = {
        "user": [
            (users.select("user_id"), user),
            (posts(tweets), user.append(pl.col("author_id"))),
        ],
        "tweet": [(posts(tweets), seen("original_id"))],
        "hashtag": [(posts(tweets, "hashtags"), seen("hashtags").explode())],
    }
    return {
        kind: _number([scan.then(partial(keys, key=key)) for scan, key in found], keep)
        for kind, found in sources.items()
    }


def with_node(rows: Scan, nodes: Scan, key: str, name: str, keep: Keep) -> Scan:
    """The rows with a further column, the node of a `key`."""

    def join(rows: pl.DataFrame, nodes: pl.DataFrame) -> pl.DataFrame:
        return rows.join(nodes.rename({"key": key, "node": name}), key, "left")

    return keep.grouped(join, (rows.then(lambda rows: rows.drop_nulls(key)), key), (nodes, "key"))


def _number(keys: list[Scan], keep: Keep) -> Scan:
    """Sort the keys within hash buckets, then shift each bucket past those before it."""

    def place(*found: pl.DataFrame) -> pl.DataFrame:
        rows = pl.concat(found).unique("key").sort("bucket", "key")
        return rows.with_columns(node=pl.int_range(pl.len(), dtype=pl.Int32).over("bucket"))

    placed = keep.grouped(place, *((scan, "bucket") for scan in keys))
    counted = placed.select("bucket").then(lambda rows: rows["bucket"].value_counts())
    buckets, counts = counted.collect(keep.tasks).get_columns()
    sizes = np.bincount(buckets.to_numpy(), counts.to_numpy(), _BUCKETS).astype(np.int32)
    starts = np.cumsum(sizes, dtype=np.int32) - sizes
    return keep.stacked(
        placed.then(
            lambda rows: rows.select("key", rows["node"] + starts[rows["bucket"].to_numpy()])
        )
    )
