"""The study's units, each with its own exposure and its neighbours'."""

from collections.abc import Sequence
from datetime import datetime

import polars as pl

from spillover_graphlib.schemas.build import EARLIER_POSTS, EXPOSURES
from spillover_jobs.build.writer import Keep
from spillover_jobs.scans import Scan

_USE = "node", "hashtag"
_POST = "tweet_id", "user_id", "sentiment"


def write_exposures(
    activity: Scan,
    originals: Scan,
    edges: Scan,
    links: Scan,
    *,
    cutoff: datetime,
    definition: str,
    hashtags: Sequence[str],
    keep: Keep,
) -> None:
    """`links` are the `edges` in both directions, once each."""

    def by_hashtag(rows: Scan, user: str, where: pl.Expr, *columns: str) -> Scan:
        def explode(rows: pl.DataFrame) -> pl.DataFrame:
            posts = rows.filter(where).select("at", *columns, node=user, hashtag="hashtags")
            uses = posts.explode("hashtag").drop_nulls("hashtag")
            return uses.filter(pl.col("hashtag").is_in(hashtags)) if hashtags else uses

        needed = {user, "hashtags", "at", *where.meta.root_names(), *columns}
        return rows.select(*sorted(needed)).then(explode)

    def first_uses(uses: Scan) -> Scan:
        return keep.grouped(lambda rows: rows.group_by(_USE).min(), (uses, "node"))

    is_later = pl.col("at") >= cutoff
    is_scored = pl.col("own_words") & pl.col("sentiment").is_not_null()
    units, earlier = (
        keep.stacked(by_hashtag(activity, "user", is_scored & when, *_POST))
        for when in (is_later, ~is_later)
    )
    treating = retweeted = first_uses(by_hashtag(activity, "user", is_later & pl.col("is_retweet")))
    if definition == "source_post":
        posted = first_uses(by_hashtag(originals, "author", pl.col("written_at") >= cutoff))
        posts = keep.stacked(units, earlier)
        treating = _among_linked(edges.select("src", "dst"), posts, posted, keep)
    nearby = _among_linked(links, units, retweeted, keep)
    marked = ((rows, "node") for rows in (units, treating, nearby))
    keep.grouped(_exposures, *marked, (links.select("src"), "src"), into=EXPOSURES)
    keep.grouped(_with_exposure, (earlier, "node"), (treating, "node"), into=EARLIER_POSTS)


def _with_exposure(posts: pl.DataFrame, treating: pl.DataFrame) -> pl.DataFrame:
    first = treating.group_by(_USE).agg(exposed_at=pl.min("at"))
    return posts.join(first, _USE, "left").with_columns(outcome="sentiment")


def _exposures(
    units: pl.DataFrame, treating: pl.DataFrame, nearby: pl.DataFrame, links: pl.DataFrame
) -> pl.DataFrame:
    """Put units and neighbours' uses on a timeline for each author and hashtag, and count on it."""
    timeline = pl.concat(
        [units.with_columns(is_use=False), nearby.with_columns(is_use=True)], how="diagonal"
    )
    # A unit sorts first among equal times: an exposure must be strictly earlier.
    counted = timeline.sort("at", "is_use").with_columns(uses=pl.col("is_use").cum_sum().over(_USE))
    return (
        _with_exposure(counted.filter(~pl.col("is_use")), treating)
        .join(links.group_by(node="src").len("degree"), "node", "left")
        .with_columns(
            unit_id=pl.concat_str("tweet_id", "hashtag", separator="#"),
            treated=(pl.col("exposed_at") < pl.col("at")).fill_null(False),
            neighbour_exposure=pl.col("uses") / pl.col("degree"),
        )
    )


def _among_linked(links: Scan, units: Scan, uses: Scan, keep: Keep) -> Scan:
    """For each unit's `node` and `hashtag`, the time `at` which each linked account used it.

    A link is expanded by the hashtags of whichever end has fewer, so some others come along.
    Expanding always by one end would multiply a hub's links by all of its hashtags.
    """

    def count_used(links: pl.DataFrame, uses: pl.DataFrame) -> pl.DataFrame:
        return links.join(uses.group_by(dst="node").len("used"), "dst")

    def ask(links: pl.DataFrame, units: pl.DataFrame) -> pl.DataFrame:
        """The hashtags to look for at the far end; null for all that it has."""
        studied = units.unique().rename({"node": "src"})
        sized = links.join(studied.group_by("src").len("studied"), "src")
        is_fewer = pl.col("studied") <= pl.col("used")
        asked = sized.filter(is_fewer).join(studied, "src"), sized.filter(~is_fewer)
        return pl.concat(asked, how="diagonal").select("src", "hashtag", node="dst")

    def answer(asked: pl.DataFrame, uses: pl.DataFrame) -> pl.DataFrame:
        every = asked.filter(pl.col("hashtag").is_null()).drop("hashtag")
        found = asked.join(uses, _USE), every.join(uses, "node")
        return pl.concat(rows.select("hashtag", "at", node="src") for rows in found)

    sized = keep.grouped(count_used, (links, "dst"), (uses.select("node"), "node"))
    asked = keep.grouped(ask, (sized, "src"), (units.select(*_USE), "node"))
    return keep.grouped(answer, (asked, "node"), (uses, "node"))
