"""Reads a study of a lake's posts: the default one, or the units of a user's own question."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.cores import together
from spillover_graphlib.errors import InputError
from spillover_graphlib.lake.commit import Commit
from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.schemas.build import EARLIER_POSTS, EXPOSURES, STUDY_UNITS
from spillover_graphlib.settings import Settings
from spillover_graphlib.settings.build import Question
from spillover_training.data.covariates import user_covariates
from spillover_training.data.design import design_matrix
from spillover_training.data.network import retweet_graph
from spillover_training.effects.inputs import Input, as_groups, find_placebo
from spillover_training.effects.learners.embeddings import links_among
from spillover_training.effects.learners.features import Observations
from spillover_training.effects.study import check_answerable
from spillover_training.effects.within.context import EARLIER_OUTCOME, post_context
from spillover_training.effects.within.posts import Posts

_LEVELS = 20


@dataclass(frozen=True)
class Prepared:
    """Rows with columns of `study_units`, and the facts of how they were made."""

    rows: pa.Table
    facts: dict[str, Any]


def default_study(snapshot: Snapshot) -> Prepared:
    parts = together(lambda: snapshot.read(EXPOSURES), lambda: snapshot.read(EARLIER_POSTS))
    rows = pa.concat_tables(parts, promote_options="default")
    return Prepared(rows, {"question": Question().model_dump(), "defined_by": []})


def named_study(snapshot: Snapshot, build: Commit, name: str) -> Prepared:
    if name not in (studies := build.facts.get("studies", {})):
        raise InputError(
            f"The last build prepared no study called {name}; it has: "
            f"{', '.join(studies) or 'none'}. Add it to build.studies, and run `spillover build`."
        )
    return Prepared(snapshot.read(STUDY_UNITS, where=pc.field("study") == name), studies[name])


def from_build(snapshot: Snapshot, build: Commit, settings: Settings, prepared: Prepared) -> Input:
    cutoff = pd.Timestamp(build.facts["cutoff"])
    question = Question(**prepared.facts["question"])
    covariates, (rows, count), graph = together(
        lambda: user_covariates(snapshot),
        lambda: _units_first(prepared.rows, cutoff),
        lambda: retweet_graph(snapshot, cutoff),
    )
    units = rows[:count]
    treated, outcome = units["treated"].to_numpy().astype(bool), units["outcome"].to_numpy()
    check_answerable(units["node"].to_numpy(), treated, outcome, "authors")

    needed = graph.degrees() > 0
    needed[rows["node"].to_numpy()] = True
    nodes = _without(covariates, prepared.facts["defined_by"])[needed].reset_index(drop=True)
    hashtags = rows["hashtag"].fill_null("")
    names = hashtags.unique().sort()
    traits = rows.select([n for n in rows.column_names if n.startswith("post_")]).to_pandas()
    traits = traits.dropna(axis=1, how="all").apply(_as_covariate)
    posts = Posts(
        node=(np.cumsum(needed) - 1)[rows["node"].to_numpy()],
        hashtag=pc.index_in(hashtags, names).to_numpy().astype(np.int64),
        at=_days_since(cutoff, rows["at"]),
        outcome=rows["outcome"].to_numpy(),
        exposed_at=_days_since(cutoff, rows["exposed_at"]),
        traits=design_matrix(traits).values.astype(np.float64) if traits.size else None,
    )
    hashtag = pd.Categorical.from_codes(posts.hashtag, names.to_pandas())
    of_posts = pd.DataFrame({"days_since_cutoff": posts.at, "hashtag": hashtag})
    seen = Observations(
        nodes=nodes,
        graph=links_among(graph, np.flatnonzero(needed)) if len(graph.indices) else None,
        node=posts.node[:count],
        treated=treated,
        outcome=outcome,
        exposure=units["neighbour_exposure"].to_numpy(),
        units=of_posts.join([post_context(posts), traits])[:count],
        levels=_LEVELS,
    )
    exposure = f"retweeting a post with {question.exposure}" if question.exposure else None
    facts = prepared.facts | {
        "source": "tweets",
        "treatment": question.treatment or exposure or "exposure to a hashtag",
        "outcome": question.outcome or "sentiment",
        "exposure": build.settings["build"]["exposure"],
        "history_share": float((covariates["has_history"].to_numpy()[units["node"]] == 1).mean()),
        "has_profiles": bool(
            covariates[["account_age_days", "log_followers"]].notna().any(axis=None)
        ),
        "post_covariates": list(traits),
    }
    placebo = EARLIER_OUTCOME if question.outcome else "mean_sentiment"
    if settings.effects.placebo:
        placebo = find_placebo(settings.effects.placebo, nodes)
    return Input(
        seen=seen,
        ids=units.select(["unit_id", "user_id"]),
        limits=(outcome.min(), outcome.max()) if question.outcome else (-1, 1),
        placebo=placebo if placebo in {*nodes, EARLIER_OUTCOME} else None,
        posts=posts,
        groups=as_groups(rows["group"].to_pandas(), question.by) if question.by else None,
        counts_age=units["counts_age"].to_numpy() if facts.get("uses_counts") else None,
        facts=facts,
    )


def _units_first(rows: pa.Table, cutoff: pd.Timestamp) -> tuple[pa.Table, int]:
    """The units in a set order and then the earlier posts on their hashtags; and how many units."""
    is_unit = pc.field("at") >= cutoff
    units, earlier = rows.filter(is_unit).sort_by("unit_id"), rows.filter(~is_unit)
    earlier = earlier.filter(pc.is_in(earlier["hashtag"], units["hashtag"].unique()))
    order = [("tweet_id", "ascending"), ("hashtag", "ascending")]
    return pa.concat_tables([units, earlier.sort_by(order)]), len(units)


def _without(covariates: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """The covariates, less those that come from some columns of the lake."""

    def source(name: str) -> str:
        plain = name.removeprefix("log_").removesuffix(" (as a number)")
        return "topics" if plain.startswith("topic_") else plain

    return covariates[[name for name in covariates if source(name) not in columns]]


def _as_covariate(column: pd.Series) -> pd.Series:
    return column.astype("category") if column.dtype == object else column


def _days_since(cutoff: pd.Timestamp, times: pa.ChunkedArray) -> np.ndarray:
    """A null time is infinitely late."""
    microseconds = pc.subtract(times.cast(pa.int64()), cutoff.value // 1000).to_numpy()
    return np.where(np.isnan(microseconds), np.inf, microseconds / 86_400e6)
