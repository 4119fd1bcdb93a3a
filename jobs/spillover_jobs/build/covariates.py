"""What was known of each account at the cutoff."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial

import polars as pl

from spillover_graphlib.schemas.build import USER_COVARIATES
from spillover_jobs.build.regions import Gazetteer
from spillover_jobs.build.timeline import before
from spillover_jobs.build.writer import Keep
from spillover_jobs.scans import Scan

_PROFILE = ("followers", "friends", "listed", "statuses", "verified")
_COUNTS = ("tweets", "retweets", "hashtags", "times_retweeted", "out_degree", "in_degree")
_SCALE = 10**9
_MICROSECONDS_IN_DAY = 86_400e6


def write_covariates(
    users: Scan,
    profiles: Scan,
    activity: Scan,
    graph: Scan,
    keep: Keep,
    *,
    cutoff: datetime,
    topics: int,
    regions: Mapping[str, Sequence[str]] | None,
) -> Scan:
    """Counts are 0 for an account that appears before the cutoff, and null for any other."""
    gazetteer = Gazetteer(regions)

    def describe(*frames: pl.DataFrame) -> pl.DataFrame:
        users, profiles, posts, graph = frames
        known = _traits(profiles, cutoff), _activity(topics, posts), graph
        rows = _joined(users.select("node", user_id="key"), *known)
        has_history = pl.any_horizontal(pl.col("tweets", "in_degree", "profile_at").is_not_null())
        return rows.with_columns(
            *(pl.when(has_history).then(pl.col(name).fill_null(0)) for name in _COUNTS),
            region=pl.Series(gazetteer.regions(rows["location"].rechunk().to_arrow())),
            as_of=cutoff,
            has_history=has_history,
        )

    traits = "user_id", "location", "account_created_at", "profile_at", "checksum", *_PROFILE
    posts = "user_id", "at", "hashtags", "own_words", "is_retweet", "sentiment", "mixture"
    return keep.grouped(
        describe,
        (users, "key"),
        (profiles.select(*traits), "user_id"),
        (activity.select(*posts, "lang", "source").then(partial(before, cutoff)), "user_id"),
        (graph, "user_id"),
        into=USER_COVARIATES,
    )


def undated(late_files: list[str], profiles: pl.DataFrame) -> pl.DataFrame:
    return profiles.with_columns(pl.when(~pl.col("checksum").is_in(late_files)).then("profile_at"))


def _traits(profiles: pl.DataFrame, cutoff: datetime) -> pl.DataFrame:
    """Counts from the last profile before the cutoff, and fixed traits from the nearest profile.

    A profile without a date may be of any time, so it gives only fixed traits.
    """

    def until_cutoff(column: str) -> pl.Expr:
        return (cutoff - pl.col(column)).dt.total_microseconds()

    lead, location, counts = (
        until_cutoff("profile_at"),
        pl.col("location"),
        ["profile_at", *_PROFILE],
    )
    rows = profiles.with_columns(
        pl.when(lead > 0).then(pl.col(counts)),
        pl.when(location.str.strip_chars(" ") != "").then(location),
        # Earlier profiles come before all later ones, which then cannot change what they say.
        distance=pl.when(lead > 0).then(lead).otherwise(2**60 - lead),
        age=until_cutoff("account_created_at"),
    )
    traits = _joined(
        rows.select("user_id").unique(),
        _first(rows, ["location"], "distance", location),
        _first(rows, ["age"], "distance", -pl.col("age")),
        _first(rows, counts, *counts, descending=True),
    )
    # Polars would multiply by the reciprocal, which is off in the last digit.
    days = traits["age"].to_numpy() / _MICROSECONDS_IN_DAY
    return traits.with_columns(account_age_days=pl.Series(days, nan_to_null=True))


def _activity(topics: int, posts: pl.DataFrame) -> pl.DataFrame:
    shares = {f"topic {topic}": pl.col("mixture").list.get(topic) for topic in range(topics)}
    values = shares | {
        "mean_sentiment": pl.when("own_words").then("sentiment"),
        "retweeted_sentiment": pl.when("is_retweet").then("sentiment"),
    }
    # Means are summed in integers, so that the order of the rows cannot show.
    scaled = {name: (value * _SCALE).round().cast(pl.Int64) for name, value in values.items()}
    summed = pl.col(*values)
    sums = (
        posts.with_columns(**scaled)
        .group_by("user_id")
        .agg(
            (summed.sum() / (summed.count().cast(pl.Int64) * _SCALE)).fill_nan(None),
            pl.col("hashtags").list.len().sum().cast(pl.Int64),
            tweets=pl.col("own_words").sum().cast(pl.Int64),
            retweets=pl.col("is_retweet").sum().cast(pl.Int64),
        )
    )
    mixture = pl.lit(None, pl.List(pl.Float64))
    if shares:
        mixture = pl.when(pl.col("topic 0").is_not_null()).then(pl.concat_list(*shares))
    commonest = (
        _first(posts.group_by("user_id", name).len(), [name], -pl.col("len").cast(int), name)
        for name in ("lang", "source")
    )
    return _joined(sums.with_columns(topics=mixture).drop(*shares), *commonest)


def _first(
    rows: pl.DataFrame, columns: list[str], *order: pl.Expr | str, descending: bool = False
) -> pl.DataFrame:
    """Some columns of each account's first row, among those where the first column has a value."""
    given = rows.drop_nulls(columns[0]).sort(*order, descending=descending, nulls_last=True)
    return given.select("user_id", *columns).unique("user_id", keep="first")


def _joined(rows: pl.DataFrame, *others: pl.DataFrame) -> pl.DataFrame:
    for other in others:
        rows = rows.join(other, "user_id", "left")
    return rows
