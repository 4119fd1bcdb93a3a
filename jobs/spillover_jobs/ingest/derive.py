"""`tweets` and `users` from sightings, profiles and tombstones, by an order with no ties.

Nothing here depends on which file a row came from or when, so neither does the result.
"""

from collections.abc import Sequence

import polars as pl

from spillover_graphlib.schemas.ingest import TWEETS, USERS

ROOT = pl.coalesce("retweeted_tweet_id", "tweet_id")
"""The tweet whose words a row carries."""
SIGHTING_COLUMNS = (*TWEETS.schema.names, "truncated")

_WORDS = ("text", "lang", "hashtags", "mentions", "sentiment")
"""What a retweet takes from its original."""
_COPIED = [name for name in TWEETS.schema.names[1:] if name not in ("sentiment", "embedded")]
_IS_DELETED = pl.col("user_id").is_null()
_BEST_COPY_FIRST = (
    ~_IS_DELETED,
    pl.col("text").is_null() & pl.col("kind").ne_missing("retweet"),  # A withheld placeholder.
    -pl.col("version"),
    pl.col("truncated"),
    pl.col("embedded"),
    pl.col("user_id").str.starts_with("@"),
    pl.col("retweeted_tweet_id").is_null(),
    pl.col("retweeted_user_id").str.starts_with("@").fill_null(True),
    -pl.col("text").str.len_chars().cast(pl.Int32).fill_null(0),
    pl.col("lang").is_null(),
    *map(pl.col, _COPIED),
)
_LAST_PROFILE_LAST = (
    pl.col("followers").is_not_null(),
    pl.col("screen_name").is_not_null(),
    pl.col("profile_at"),
    pl.col("statuses"),
    *map(pl.col, USERS.schema.names[1:-1]),
)


def versions(edits: pl.DataFrame) -> pl.DataFrame:
    """For the `id` of each version of an edited tweet, the `first` one's and its `version`."""
    ids = pl.col("edit_ids")
    listed = edits.drop_nulls().select(
        id=ids, first=ids.list.first(), version=pl.int_ranges(ids.list.len(), dtype=pl.Int32)
    )
    return listed.explode("id", "version").group_by("id").max()


def as_first_versions(rows: pl.DataFrame, edited: pl.DataFrame) -> pl.DataFrame:
    """An edited tweet goes by its first id."""
    if edited.is_empty():
        return rows
    names = [name for name in ("tweet_id", "retweeted_tweet_id") if name in rows]
    return rows.with_columns(
        pl.col(names).replace(edited["id"], edited["first"]),
        version=pl.col("tweet_id").replace_strict(edited["id"], edited["version"], default=0),
    )


def best_copies(sightings: pl.DataFrame, tombstones: pl.DataFrame) -> pl.DataFrame:
    """The whole, top-level and fullest copy of each tweet.

    A tombstone wins over every copy, as a row with nothing but a `tweet_id`.
    """
    copies = pl.concat([sightings, tombstones.drop_nulls()], how="diagonal")
    if "version" not in copies:
        copies = copies.with_columns(version=0)
    single, several = _repeated(copies, "tweet_id")
    best = _sorted(several, _BEST_COPY_FIRST).with_columns(
        pl.col("sentiment").max().over("tweet_id", "version"),
        pl.col("embedded").min().over("tweet_id"),
        pl.when(pl.col("version") > 0)
        .then(pl.col("created_at").min().over("tweet_id"))
        .otherwise("created_at"),
    )
    return pl.concat([single, best.unique("tweet_id", keep="first")]).drop("truncated", "version")


def unmoved(tweets: pl.DataFrame, sightings: pl.DataFrame) -> pl.DataFrame:
    """The originals among `tweets` that these further sightings only repeat, each as a sighting."""
    originals = tweets.filter(pl.col("retweeted_tweet_id").is_null())
    pairs = sightings.join(originals, "tweet_id", suffix="_held")
    is_news = pl.any_horizontal(
        *(pl.col(name).ne_missing(pl.col(f"{name}_held")) for name in _COPIED),
        pl.col("embedded") < pl.col("embedded_held"),
        pl.col("sentiment").is_not_null(),
    )
    repeated = originals.join(pairs.filter(is_news).select("tweet_id"), "tweet_id", "anti")
    return repeated.with_columns(truncated=False).select(SIGHTING_COLUMNS)


def with_originals(tweets: pl.DataFrame) -> pl.DataFrame:
    """Give retweets their original's words and author, wherever the original was seen.

    A deleted tweet's retweets go with it, since they carry its words.
    """
    if len(deleted := tweets.select("tweet_id", "user_id").filter(_IS_DELETED)["tweet_id"]):
        tweets = tweets.filter(~ROOT.is_in(deleted.implode()))
    is_root = pl.col("tweet_id").eq(ROOT)
    roots, retweets = tweets.filter(is_root), tweets.filter(~is_root)
    originals = roots.select("tweet_id", "user_id", *_WORDS).drop_nulls("text")
    author, named = pl.col("user_id_original"), pl.col("retweeted_user_id")
    carried = retweets.join(
        originals, left_on="retweeted_tweet_id", right_on="tweet_id", how="left", suffix="_original"
    ).with_columns(
        *(pl.coalesce(f"{name}_original", name).alias(name) for name in _WORDS),
        retweeted_user_id=pl.coalesce(
            pl.when(~author.str.starts_with("@")).then(author), named, author
        ),
    )
    return pl.concat([roots, carried.select(tweets.columns)])


def last_profiles(profiles: pl.DataFrame) -> pl.DataFrame:
    """One row for each account. Its earlier result may stand in for the profiles that gave it."""
    single, several = _repeated(profiles, "user_id")
    last = _sorted(several, _LAST_PROFILE_LAST).unique("user_id", keep="last")
    return pl.concat([single, last])


def _repeated(rows: pl.DataFrame, key: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows that are alone with their key, which need no sorting, and the rest."""
    is_repeated = rows[key].is_duplicated()
    return rows.filter(~is_repeated), rows.filter(is_repeated)


def _sorted(rows: pl.DataFrame, order: Sequence[pl.Expr]) -> pl.DataFrame:
    """Nulls come first."""
    return rows.sort(rank.alias(f"rank {place}") for place, rank in enumerate(order))
