"""Reads the study of a build."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.cores import together
from spillover_graphlib.lake.commit import Commit
from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.schemas.build import EARLIER_POSTS, EXPOSURES
from spillover_graphlib.settings import Settings
from spillover_training.data.covariates import user_covariates
from spillover_training.data.network import retweet_graph
from spillover_training.effects.inputs import Input, find_placebo
from spillover_training.effects.learners.embeddings import links_among
from spillover_training.effects.learners.features import Observations
from spillover_training.effects.study import check_answerable
from spillover_training.effects.within.context import post_context
from spillover_training.effects.within.posts import Posts

_POST = ("node", "hashtag", "at", "outcome", "exposed_at")


def from_build(snapshot: Snapshot, build: Commit, settings: Settings) -> Input:
    cutoff = pd.Timestamp(build.facts["cutoff"])
    covariates, units, earlier, graph = together(
        lambda: user_covariates(snapshot),
        lambda: snapshot.read(EXPOSURES).sort_by("unit_id"),
        lambda: snapshot.read(EARLIER_POSTS).sort_by("tweet_id"),
        lambda: retweet_graph(snapshot, cutoff),
    )
    treated, outcome = units["treated"].to_numpy(), units["outcome"].to_numpy()
    check_answerable(units["node"].to_numpy(), treated, outcome, "authors")

    hashtags = units["hashtag"].unique().sort()
    earlier = earlier.filter(pc.is_in(earlier["hashtag"], hashtags))
    both = pa.concat_tables([units.select(_POST), earlier.select(_POST)])
    needed = graph.degrees() > 0
    needed[both["node"].to_numpy()] = True
    nodes = covariates[needed].reset_index(drop=True)
    posts = Posts(
        node=(np.cumsum(needed) - 1)[both["node"].to_numpy()],
        hashtag=pc.index_in(both["hashtag"], hashtags).to_numpy().astype(np.int64),
        at=_days_since(cutoff, both["at"]),
        outcome=both["outcome"].to_numpy(),
        exposed_at=_days_since(cutoff, both["exposed_at"]),
    )
    node = posts.node[: len(units)]
    hashtag = pd.Categorical.from_codes(posts.hashtag, hashtags.to_pandas())
    of_posts = pd.DataFrame({"days_since_cutoff": posts.at, "hashtag": hashtag})
    seen = Observations(
        nodes=nodes,
        graph=links_among(graph, np.flatnonzero(needed)) if len(graph.indices) else None,
        node=node,
        treated=treated,
        outcome=outcome,
        exposure=units["neighbour_exposure"].to_numpy(),
        units=of_posts.join(post_context(posts))[: len(units)],
        levels=20,
    )
    facts = {
        "source": "tweets",
        "treatment": "exposure to a hashtag",
        "outcome": "sentiment",
        "exposure": build.settings["build"]["exposure"],
        "history_share": float((nodes["has_history"].to_numpy()[node] == 1).mean()),
    }
    placebo = find_placebo(settings.effects.placebo or "mean_sentiment", nodes)
    ids = units.select(["unit_id", "user_id"])
    return Input(seen=seen, ids=ids, limits=(-1, 1), placebo=placebo, posts=posts, facts=facts)


def _days_since(cutoff: pd.Timestamp, times: pa.ChunkedArray) -> np.ndarray:
    """A null time is infinitely late."""
    microseconds = pc.subtract(times.cast(pa.int64()), cutoff.value // 1000).to_numpy()
    return np.where(np.isnan(microseconds), np.inf, microseconds / 86_400e6)
