"""The timed edges between nodes, for each relation."""

from datetime import datetime
from typing import NamedTuple

import polars as pl

from spillover_graphlib.schemas.build import EVENTS, NODES
from spillover_jobs.build.hashes import as_bytes
from spillover_jobs.build.writer import Keep
from spillover_jobs.scans import Scan


class Relation(NamedTuple):
    """Rows with `at` and both ends, as `nodes` and as `keys`, which no numbering changes."""

    rows: Scan
    nodes: tuple[str, str]
    keys: tuple[str, str]

    def edges(self, *, keys: bool = False) -> Scan:
        """`src`, `dst` and `at`, and if asked `src_key` and `dst_key`."""
        columns = {"src": self.nodes[0], "dst": self.nodes[1], "at": "at"}
        if keys:
            columns |= {"src_key": self.keys[0], "dst_key": self.keys[1]}
        ids = () if keys else ("user_id", "author_id", "tweet_id", "original_id")
        return self.rows.without(*ids).then(lambda rows: rows.select(**columns).drop_nulls())


def relations(
    activity: Scan, originals: Scan, authored: Scan, retweets: Scan, hashtags: Scan
) -> dict[str, Relation]:
    """The relations between users, tweets and hashtags."""

    def by_hashtag(rows: pl.DataFrame) -> pl.DataFrame:
        uses = rows.explode("hashtags").rename({"hashtags": "key"}).drop_nulls("key")
        known = hashtags.where(uses["key"].unique(), "key").whole()
        return uses.join(known.rename({"node": "hashtag"}), "key")

    posted = authored.select("author", "author_id", "tweet", "tweet_id", "at")
    retweeted = activity.select("user", "user_id", "tweet", "original_id", "at", "is_retweet").then(
        lambda rows: rows.filter("is_retweet")
    )
    used = activity.select("user", "user_id", "hashtags", "at").then(by_hashtag)
    tagged = originals.select("tweet", "tweet_id", "hashtags", "at").then(by_hashtag)
    return {
        "posted": Relation(posted, ("author", "tweet"), ("author_id", "tweet_id")),
        "retweeted": Relation(retweeted, ("user", "tweet"), ("user_id", "original_id")),
        "retweeted_account": Relation(retweets, ("user", "author"), ("user_id", "author_id")),
        "used": Relation(used, ("user", "hashtag"), ("user_id", "key")),
        "tagged": Relation(tagged, ("tweet", "hashtag"), ("tweet_id", "key")),
    }


def about(tweet_topics: Scan, topics: int, cutoff: datetime) -> Relation:
    """Topics are fitted on all that precedes the cutoff, so none is known earlier."""
    keys = pl.Series(list(map(as_bytes, range(topics))), dtype=pl.Binary)

    def dated(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.with_columns(pl.col("at").clip(cutoff), key=keys.gather(rows["topic"]))

    rows = tweet_topics.select("tweet", "tweet_id", "topic", "at").then(dated)
    return Relation(rows, ("tweet", "topic"), ("tweet_id", "key"))


def labelled(labels: pl.DataFrame, activity: Scan, originals: Scan, keep: Keep) -> Relation:
    """Labels (`tweet_id`, `key`, `label`) on tweet nodes. A retweet's goes to its original."""
    columns = "original_id", "tweet", "key", "label"

    def find(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.join(labels, "tweet_id").select(*columns, "at")

    own = originals.select("tweet_id", "tweet", "at").then(
        lambda rows: find(rows.with_columns(original_id="tweet_id"))
    )
    carried = activity.select("tweet_id", "original_id", "tweet", "at", "is_retweet").then(
        lambda rows: find(rows.filter("is_retweet"))
    )
    first = keep.grouped(
        lambda *rows: pl.concat(rows).group_by(columns).min(), (own, "tweet"), (carried, "tweet")
    )
    return Relation(first, ("tweet", "label"), ("original_id", "key"))


def write_graph(nodes: dict[str, Scan], relations: dict[str, Relation], keep: Keep) -> None:
    def named(rows: Scan, **name: str) -> Scan:
        return rows.then(lambda rows: rows.with_columns(**{k: pl.lit(v) for k, v in name.items()}))

    keep.stacked(*(named(rows, type=kind) for kind, rows in nodes.items()), into=NODES)
    edges = (named(relation.edges(), relation=name) for name, relation in relations.items())
    keep.stacked(*edges, into=EVENTS)
