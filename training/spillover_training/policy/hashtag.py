"""A study of one hashtag in a built lake."""

import unicodedata

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from spillover_graphlib.errors import Unanswerable
from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.schemas.build import EXPOSURES
from spillover_training.data.covariates import user_covariates
from spillover_training.data.network import retweet_graph
from spillover_training.policy.study import FEWEST_IN_GROUP, Course, Study, covariate_tables


def hashtag_study(build: Snapshot, cutoff: pd.Timestamp, hashtag: str | None) -> tuple[Study, str]:
    """Users on the pre-cutoff graph, each at its first own tweet with the hashtag after the cutoff.

    That tweet's sentiment is the outcome. The user's exposure and its neighbours' are as they stood
    just before it, so that no treatment comes after the outcome that it explains.
    """
    hashtag, posts = _first_posts(build, hashtag)
    graph, nodes = retweet_graph(build, cutoff), posts["node"].to_numpy()

    def by_node(values: pd.Series, blank: float = np.nan) -> np.ndarray:
        spread = np.full(graph.nodes, blank, np.float32)
        spread[nodes] = values
        return spread

    # The later a tweet, the longer its author had in which to be exposed.
    days = (posts["at"] - cutoff).dt.total_seconds() / 86_400
    timing = {"days": by_node(days, 0), "log_days": by_node(np.log(days + 1 / 24), 0)}
    counts = (posts["neighbour_exposure"].fillna(0) * graph.degrees(nodes)).round()
    observed = Course(
        by_node(posts["treated"], 0)[None],
        by_node((posts["outcome"] + 1) / 2)[None],
        np.ones((1, len(graph.indices)), bool),
    )
    study = Study(
        graph=graph,
        covariates=covariate_tables(user_covariates(build))
        | {name: values[None, :, None] for name, values in timing.items()},
        observed=observed,
        treatment="exposed",
        outcome="sentiment",
        bounds=(-1, 1),
        personal=tuple(timing),
        treated_neighbours=by_node(counts, 0),
    )
    return study, hashtag


def _first_posts(build: Snapshot, wanted: str | None) -> tuple[str, pd.DataFrame]:
    # A reply that is itself the exposure stands for a retweet, and is no outcome.
    where = pc.field("exposed_at").is_null() | (pc.field("exposed_at") != pc.field("at"))
    if wanted is not None:
        wanted = unicodedata.normalize("NFC", wanted.strip().removeprefix("#").casefold())
        where &= pc.field("hashtag") == wanted
    # Exposure never wears off, so a user's first tweet is exposed only if all of them are.
    marks = build.read(EXPOSURES, ["hashtag", "node", "treated"], where)
    users = marks.group_by(["hashtag", "node"]).aggregate([("treated", "all")])
    tags = users.group_by("hashtag").aggregate([("treated_all", "sum"), ("node", "count")])
    groups = tags.sort_by("hashtag").to_pandas().set_index("hashtag").astype(np.int64)
    if groups.empty:
        which = "a hashtag" if wanted is None else f"#{wanted}"
        raise Unanswerable(f"The build holds no scored own tweet with {which} after the cutoff.")
    exposed = groups["treated_all_sum"]
    unexposed = groups["node_count"] - exposed
    hashtag = np.minimum(exposed, unexposed).idxmax()
    if min(exposed[hashtag], unexposed[hashtag]) < FEWEST_IN_GROUP:
        raise Unanswerable(
            f"A policy study needs {FEWEST_IN_GROUP} users who were exposed to a hashtag before "
            f"they first tweeted it, and as many who were not. #{hashtag}"
            f"{', the best one,' if wanted is None else ''} has {exposed[hashtag]:,} and "
            f"{unexposed[hashtag]:,}."
        )
    columns = ["node", "at", "tweet_id", "treated", "neighbour_exposure", "outcome"]
    posts = build.read(EXPOSURES, columns, where & (pc.field("hashtag") == hashtag)).to_pandas()
    return hashtag, posts.sort_values(columns[:3]).drop_duplicates("node")
