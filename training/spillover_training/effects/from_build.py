"""Reads the study of a build."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.cores import together
from spillover_graphlib.lake.commit import Commit
from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.schemas.build import EXPOSURES
from spillover_graphlib.settings import Settings
from spillover_training.data.covariates import user_covariates
from spillover_training.data.network import retweet_graph
from spillover_training.effects.inputs import Input, find_placebo
from spillover_training.effects.learners.embeddings import links_among
from spillover_training.effects.learners.features import Observations
from spillover_training.effects.study import check_answerable


def from_build(snapshot: Snapshot, build: Commit, settings: Settings) -> Input:
    cutoff = pd.Timestamp(build.facts["cutoff"])
    covariates, units, graph = together(
        lambda: user_covariates(snapshot),
        lambda: snapshot.read(EXPOSURES).sort_by("unit_id"),
        lambda: retweet_graph(snapshot, cutoff),
    )
    node = units["node"].to_numpy().astype(np.int64)
    treated, outcome = units["treated"].to_numpy(), units["outcome"].to_numpy()
    check_answerable(node, treated, outcome, "authors")

    needed = graph.degrees() > 0
    needed[node] = True
    nodes = covariates[needed].reset_index(drop=True)
    node = (np.cumsum(needed) - 1)[node]
    hashtag = pd.Categorical(units["hashtag"].combine_chunks().dictionary_encode().to_pandas())
    hashtag = hashtag.reorder_categories(hashtag.categories.sort_values())
    days = (pc.cast(units["at"], pa.int64()).to_numpy() - cutoff.value // 1000) / 86_400e6
    seen = Observations(
        nodes=nodes,
        graph=links_among(graph, np.flatnonzero(needed)) if len(graph.indices) else None,
        node=node,
        treated=treated,
        outcome=outcome,
        exposure=units["neighbour_exposure"].to_numpy(),
        units=pd.DataFrame({"days_since_cutoff": days, "hashtag": hashtag}),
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
    return Input(seen=seen, ids=ids, limits=(-1, 1), placebo=placebo, facts=facts)
