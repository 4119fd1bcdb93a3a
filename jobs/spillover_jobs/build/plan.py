"""What a build will do, settled and checked before the engine starts."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version

import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from spillover_graphlib.errors import InputError
from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.schemas.build import INTERACTIONS
from spillover_graphlib.schemas.ingest import ACCOUNTS, BUILD_INPUTS, PROFILES, TWEETS
from spillover_graphlib.settings import Settings
from spillover_graphlib.settings.build import BuildSettings
from spillover_graphlib.tabular import read_table
from spillover_jobs.build.cutoff import Cutoff
from spillover_jobs.build.graph.metapaths import chosen_metapaths
from spillover_jobs.readers.tweets import fold


@dataclass(frozen=True)
class Plan:
    cutoff: Cutoff
    interactions: list[str]
    """The kinds of act that link accounts beside retweets."""
    hashtags: list[str]
    metapaths: list[str]
    phrase_group: str
    profiles_by_handle: bool
    """Whether some profile names its account by `@handle` alone."""
    labels: pa.Table | None
    """`tweet_id`, `key` and `label`, the key's node."""


def make_plan(
    ingested: Snapshot, settings: BuildSettings, labels: pa.Table | None, cutoff: Cutoff
) -> Plan:
    if labels is not None:
        _check_labels(labels, ingested, settings.labels)
    by_handle = pc.starts_with(pc.field("user_id"), "@")
    return Plan(
        cutoff=cutoff,
        interactions=_interactions(ingested, settings.interactions, cutoff.at),
        hashtags=sorted({fold(hashtag.strip()) for hashtag in settings.hashtags}),
        metapaths=chosen_metapaths(settings),
        phrase_group=_phrase_group(ingested, settings.phrase_group),
        profiles_by_handle=ingested.dataset(PROFILES).count_rows(by_handle) > 0,
        labels=labels,
    )


def fingerprint(
    ingested: Snapshot, settings: Settings, labels: pa.Table | None, cutoff: datetime
) -> str:
    """Equal for two builds that would write the same tables."""
    versions = [ingested.versions.get(table.name) for table in BUILD_INPUTS]
    content = labels and labels.to_pydict()
    recipe = [version("spillover"), versions, settings.seed, settings.build.model_dump_json()]
    return xxhash.xxh3_128_hexdigest(json.dumps([recipe, content, cutoff.isoformat()]).encode())


def read_labels(settings: Settings) -> pa.Table | None:
    """The user's tweet labels, one row for each tweet and `column=value`."""
    source = settings.build.labels
    if not source:
        return None
    wide = read_table(source, settings.read, required=["tweet_id"], text=["tweet_id"])
    texts = wide.convert_dtypes().astype("string").set_index("tweet_id")
    pairs = sorted(
        {
            (f"{column}={value}", tweet_id)
            for column, values in texts[texts.index.notna()].items()
            for tweet_id, value in values.dropna().items()
        }
    )
    if not pairs:
        raise InputError(f"{source} holds no labels. Put a column of them beside tweet_id.")
    keys, tweet_ids = map(pa.array, zip(*pairs, strict=True))
    return pa.table({"tweet_id": tweet_ids, "key": keys, "label": keys.dictionary_encode().indices})


def _check_labels(labels: pa.Table, ingested: Snapshot, source: str | None) -> None:
    ids = labels["tweet_id"].unique()
    labelled = pc.field("tweet_id").isin(ids) | pc.field("retweeted_tweet_id").isin(ids)
    if not ingested.dataset(TWEETS).count_rows(labelled):
        raise InputError(
            f"No tweet_id in {source} is in the lake (one is {ids[0]}). If a spreadsheet has "
            "rounded the ids, export them again as text."
        )


def _interactions(ingested: Snapshot, asked: Sequence[str] | None, cutoff: datetime) -> list[str]:
    """The default looks only before the cutoff, so that later dumps do not change the study."""
    if asked is not None:
        return [kind for kind in INTERACTIONS if kind in asked]
    is_past = (pc.field("created_at") < cutoff) & ~pc.field("embedded")
    kind = pc.field("kind")
    lead = (kind == "retweet").cast("int8") - kind.isin(["reply", "quote"]).cast("int8")
    columns = {"platform": pc.coalesce(pc.field("platform"), "twitter"), "lead": lead}
    posts = ingested.dataset(TWEETS).to_table(columns, is_past)
    leads = posts.group_by("platform").aggregate([("lead", "sum")])["lead_sum"].drop_null()
    return list(INTERACTIONS) if any(lead <= 0 for lead in leads.to_pylist()) else []


def _phrase_group(ingested: Snapshot, asked: str | None) -> str:
    given = ingested.read(ACCOUNTS, ["attribute"])["attribute"].unique().to_pylist()
    if asked is None:
        return next((name for name in ("party", "group") if name in given), "region")
    known = sorted({*given, "region"})
    if asked.strip().lower() not in known:
        raise InputError(
            f"Setting build.phrase_group: accounts have no '{asked}', only {', '.join(known)}. "
            "Add the column with `spillover ingest --accounts`."
        )
    return asked.strip().lower()
