"""Who did what, and when the dumps first show it.

An embedded tweet is in a dump only because somebody later retweeted or quoted it, so its own date
must not count: an original is known from its first top-level copy, be that a retweet.
"""

from datetime import datetime
from functools import partial

import polars as pl

from spillover_graphlib.schemas.build import RETWEET_EDGES
from spillover_jobs.build.writer import Keep
from spillover_jobs.scans import Scan

_RT = r"(?:^|[^\p{L}\p{Nd}\p{Mn}_])\p{Mn}*[Rr][Tt]:? ?@[0-9A-Z_a-z]"
IS_PASTED = pl.col("text").str.contains(_RT).fill_null(False)
"""Whether `text` carries another's words as a hand-made `RT @name`."""

_LINKS = ("kind", "embedded", "retweeted_tweet_id", "retweeted_user_id")
_CONTENT = ("text", "author_id", "hashtags")


def posts(tweets: Scan, *columns: str) -> Scan:
    """Each tweet with the original that it carries, which is itself unless it is a retweet.

    A retweet whose dump does not name the original stands in for it. `at` is null if embedded.
    """

    def link(rows: pl.DataFrame) -> pl.DataFrame:
        is_retweet = pl.col("kind").eq_missing("retweet")
        if "hashtags" in rows:
            rows = rows.with_columns(pl.col("hashtags").fill_null([]))
        return rows.with_columns(
            original_id=pl.coalesce(pl.when(is_retweet).then("retweeted_tweet_id"), "tweet_id"),
            author_id=pl.when(is_retweet).then("retweeted_user_id").otherwise("user_id"),
            is_retweet=is_retweet,
            at=pl.when(pl.col("embedded").ne_missing(True)).then("created_at"),
        ).drop(_LINKS)

    return tweets.select("tweet_id", "user_id", "created_at", *_LINKS, *columns).then(link)


def retweets_of_others(tweets: Scan) -> Scan:
    is_of_another = pl.col("user_id") != pl.col("author_id")
    return posts(tweets).then(
        lambda rows: rows.select("user_id", "author_id", "created_at", "at").filter(is_of_another)
    )


def write_retweet_edges(retweets: Scan, keep: Keep) -> None:
    def count(rows: pl.DataFrame) -> pl.DataFrame:
        time = pl.col("created_at")
        pairs = rows.group_by("author_id", retweeter_id="user_id")
        return pairs.agg(retweets=pl.len(), first_at=time.min(), last_at=time.max())

    keep.grouped(count, (retweets, "user_id"), into=RETWEET_EDGES)


def originals(tweets: Scan, nodes: Scan, keep: Keep) -> Scan:
    """Each `tweet` node as its first top-level copy shows it; `written_at` may precede `at`."""

    def copies(rows: pl.DataFrame) -> pl.DataFrame:
        written_at = pl.when(~pl.col("is_retweet")).then("created_at")
        return rows.select("at", *_CONTENT, tweet_id="original_id", written_at=written_at)

    def number(rows: pl.DataFrame, nodes: pl.DataFrame) -> pl.DataFrame:
        first = _first_copies(rows).join(nodes.select(tweet_id="key", tweet="node"), "tweet_id")
        return first.with_columns(pl.col("written_at").fill_null(pl.col("at")), pasted=IS_PASTED)

    # Copies collapse before the shuffle too, so a viral tweet travels once from each task.
    found = posts(tweets, "text", "hashtags").then(copies).then(_first_copies)
    return keep.grouped(number, (found, "tweet_id"), (nodes, "key"))


def _first_copies(copies: pl.DataFrame) -> pl.DataFrame:
    at, written_at = pl.col("at"), pl.col("written_at")
    dated = copies.with_columns(written_at.min().over("tweet_id"), first=at.min().over("tweet_id"))
    first = dated.filter(at.eq_missing(pl.col("first"))).drop("first")
    is_tied = first["tweet_id"].is_duplicated()
    untied = first.filter(is_tied).sort(_CONTENT).unique("tweet_id", keep="first")
    return pl.concat([first.filter(~is_tied), untied])


def activity(tweets: Scan, nodes: Scan, mixtures: Scan, cutoff: datetime, keep: Keep) -> Scan:
    """Top-level posts without their text: with their `tweet`, and its `mixture` in the past."""

    def without_text(rows: pl.DataFrame) -> pl.DataFrame:
        own_words = ~pl.col("is_retweet") & ~IS_PASTED
        seen = rows.with_columns(own_words=own_words).drop("text", "created_at", "author_id")
        return seen.drop_nulls(["at", "user_id"])

    def join(rows: pl.DataFrame, nodes: pl.DataFrame, mixtures: pl.DataFrame) -> pl.DataFrame:
        known = mixtures.select("mixture", original_id="tweet_id", is_past=True)
        numbered = rows.join(nodes.select(original_id="key", tweet="node"), "original_id")
        dated = numbered.with_columns(is_past=pl.col("at") < cutoff)
        return dated.join(known, ["original_id", "is_past"], "left").drop("is_past")

    return keep.grouped(
        join,
        (
            posts(tweets, "text", "hashtags", "lang", "source", "sentiment").then(without_text),
            "original_id",
        ),
        (nodes, "key"),
        (mixtures.select("tweet_id", "at", "mixture").then(partial(before, cutoff)), "tweet_id"),
    )


def before(cutoff: datetime, rows: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(pl.col("at") < cutoff)
