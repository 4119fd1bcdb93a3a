"""What a build found, as figures and as a few plain lines."""

from datetime import datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.schemas import build as tables
from spillover_jobs.build.plan import Plan


def count_facts(built: Snapshot, plan: Plan) -> dict[str, Any]:
    units = built.read(tables.EXPOSURES, ["node", "treated"])
    treated = units.filter(pc.field("treated"))
    with_history = built.read(tables.USER_COVARIATES, ["node"], pc.field("has_history"))["node"]
    studied = built.read(tables.EXPOSURES, ["hashtag"]) if plan.hashtags else None
    is_counted = pc.field("kind").isin(pa.array(plan.interactions, pa.string()))
    return {
        "cutoff": plan.cutoff.at.isoformat(),
        "tweets_before_cutoff": plan.cutoff.tweets_before,
        "tweets_after_cutoff": plan.cutoff.tweets_after,
        "cutoff_outgrown": plan.cutoff.is_outgrown,
        "edges": built.dataset(tables.RETWEET_EDGES).count_rows(),
        "interactions": plan.interactions,
        "interaction_edges": built.dataset(tables.INTERACTION_EDGES).count_rows(is_counted),
        "metapaths": plan.metapaths,
        "metapath_instances": built.dataset(tables.METAPATH_INSTANCES).count_rows(),
        "users_with_history": len(with_history),
        "units": len(units),
        "units_with_history": len(units.filter(pc.is_in(units["node"], with_history))),
        "treated_units": len(treated),
        "treated_authors": len(treated["node"].unique()),
        "hashtags_without_units": sorted(
            set(plan.hashtags) - set(studied["hashtag"].unique().to_pylist() if studied else ())
        ),
        "phrase_group": plan.phrase_group,
    }


def summarise(facts: dict[str, Any], wanted_topics: bool) -> str:
    nodes = facts["nodes"]
    cutoff = datetime.fromisoformat(facts["cutoff"])
    lines = [
        f"Graph: {nodes['user']:,} accounts, {facts['edges']:,} retweet edges, "
        f"{nodes['hashtag']:,} hashtags, {facts['metapath_instances']:,} meta-path instances.",
        f"Cutoff: {cutoff:%Y-%m-%d %H:%M:%S} UTC, with {facts['tweets_before_cutoff']:,} tweets "
        f"before it and {facts['tweets_after_cutoff']:,} from it on.",
        _study(facts),
    ]
    if facts["cutoff_outgrown"]:
        lines.append(
            "The cutoff was chosen when the lake held other tweets, and no longer suits it. It is "
            "kept so that your studies do not move; `spillover build --new-cutoff` chooses again."
        )
    if late := facts["late_files"]:
        lines.append(
            f"The tweets in {late:,} of the dumps were fetched long after they were posted, so the "
            "counts in their profiles, such as followers, are left out of the covariates."
        )
    if missing := facts["hashtags_without_units"]:
        lines.append(f"No unit has #{', #'.join(missing)}; check build.hashtags.")
    if facts["interaction_edges"]:
        acts = ", ".join(tables.INTERACTIONS[kind].made for kind in facts["interactions"])
        lines.append(
            f"Links beside retweets: {acts} ({facts['interaction_edges']:,} edges). The setting "
            "build.interactions chooses them."
        )
    elif not facts["edges"]:
        lines.append(
            "The dumps hold no retweets between accounts, so there is no network. Collect "
            "retweets too if you want effects or policies."
        )
    if nodes["topic"]:
        lines.append(f"Topics: {nodes['topic']}, with coherence {facts['coherence']:.2f} (NPMI).")
    elif wanted_topics:
        lines.append("Topics: none, as there is too little text before the cutoff.")
    if "labelled_tweets" in facts:
        lines.append(f"Labels: {nodes['label']:,}, on {facts['labelled_tweets']:,} tweets.")
    return "\n".join(lines)


def _study(facts: dict[str, Any]) -> str:
    if not facts["units"]:
        return "Study: no units, as no own-worded, scored tweet after the cutoff has a hashtag."
    return (
        f"Study: {facts['units']:,} units, {facts['treated_units']:,} of them treated, from "
        f"{facts['treated_authors']:,} authors; {facts['units_with_history'] / facts['units']:.0%} "
        "of all units have a history before the cutoff."
    )
