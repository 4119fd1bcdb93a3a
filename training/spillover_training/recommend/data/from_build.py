"""A corpus from the tables of a build."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.cores import in_threads
from spillover_graphlib.errors import InputError, Unanswerable
from spillover_graphlib.graph.events import LINKS, events
from spillover_graphlib.lake.commit import Commit
from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.schemas.build import (
    METAPATH_INSTANCES,
    NODES,
    TOPICS,
    USER_COVARIATES,
)
from spillover_graphlib.schemas.ingest import TWEETS
from spillover_graphlib.settings.recommend import RecommendSettings
from spillover_training.data.covariates import account_attributes
from spillover_training.recommend.data.corpus import (
    NONE,
    Corpus,
    Trails,
    make_log,
    make_trails,
    pair_codes,
)
from spillover_training.recommend.data.sources import (
    Data,
    chosen_metapaths,
    require_enough,
    time_horizons,
)
from spillover_training.recommend.data.vocabulary import Vocabulary

_TARGETS = {
    "hashtags": (["used"], "hashtag"),
    "accounts": (LINKS, "user"),
    "tweets": (["retweeted", "replied", "quoted"], "tweet"),
}
_PROFILE_AT_CUTOFF = ["lang", "source", "followers", "verified"]


def read_build(
    build: Snapshot, commit: Commit, settings: RecommendSettings, group: str | None
) -> Data:
    relations, kind = _TARGETS[settings.items]
    names = {node_type: _node_keys(build, node_type) for node_type in {"user", kind, "hashtag"}}
    users, items = len(names["user"]), len(names[kind])
    user, item, at = _events(build, *relations)
    require_enough(len(user), items, settings.items)
    log = make_log(users, user, item, at)
    require_enough(len(log.end), len(np.unique(log.end)), settings.items)
    horizons = time_horizons(log.at, settings)
    if horizons is None:
        raise Unanswerable("The tweets were posted at too few distinct times to split by time.")

    vocabulary = Vocabulary()
    tokens = {kind: vocabulary.add(kind, names[kind])}
    paths = []
    batches = build.dataset(METAPATH_INSTANCES).to_batches(columns=["metapath"])
    sampled = {name for batch in batches for name in batch["metapath"].unique().to_pylist()}
    for name in chosen_metapaths(sorted(n for n in sampled if n.startswith("user-")), settings):
        for node_type in name.split("-")[1:]:
            if node_type not in (*tokens, "user", "tweet"):
                tokens[node_type] = vocabulary.add(node_type, _node_keys(build, node_type))
        if name.split("-")[2] in (*tokens, "user"):
            paths.append(name)
    found = in_threads(lambda name: _trails(build, name, users, tokens), paths)
    trails = {f"user-{kind}": log} | dict(zip(paths, found, strict=True))

    is_early = pd.Timestamp(commit.facts["cutoff"]).timestamp() <= horizons[0]
    people = _people(build, names["user"], _PROFILE_AT_CUTOFF if is_early else [])
    group = (group or "region").strip().lower()
    if group not in people:
        raise InputError(
            f"--group names {group}, but the accounts have only: {', '.join(people)}. "
            "Add it as a column of `spillover ingest --accounts`."
        )
    profiles = vocabulary.add_users(people, group)
    owners = np.arange(items, dtype=np.int32) if kind == "user" else np.full(items, NONE, np.int32)
    twins, item_traits = owners.copy(), np.empty((items, 0), np.int32)
    if kind == "tweet":
        author, tweet, _ = _events(build, "posted")
        owners[tweet] = author
        if "hashtag" not in tokens:
            tokens["hashtag"] = vocabulary.add("hashtag", names["hashtag"])
        authors = vocabulary.add("author", names["user"])
        item_traits = _tweet_traits(build, owners, authors, tokens["hashtag"])
    keys = vocabulary.keys(names["user"])
    spoken = _own_words(build, names["user"], names["hashtag"])
    corpus = Corpus(
        items=items,
        tokens=vocabulary.size,
        trails=trails,
        timed=True,
        valid_from=horizons[0],
        test_from=horizons[1],
        item_traits=item_traits,
        listed=np.zeros(items, bool),
        owners=owners,
        twins=twins,
        sentiment=_first_sentiment(log, spoken) if kind == "hashtag" else None,
        groups=profiles["groups"],
        user_traits=profiles["user_traits"],
    )
    outcomes = pd.DataFrame(
        {
            "user_id": names["user"].take(spoken["user"].to_numpy()).to_pandas(),
            "item_id": names["hashtag"].take(spoken["item"].to_numpy()).to_pandas(),
            "group": np.array([*keys.groups, None])[corpus.groups[spoken["user"]]],
            "outcome": (spoken["sentiment"] > 0).astype(float),
        }
    )
    return Data(corpus, keys, outcomes, {})


def _seconds(times: pa.ChunkedArray) -> np.ndarray:
    return times.cast(pa.int64()).to_numpy() / 1e6


def _node_keys(build: Snapshot, kind: str) -> pa.Array:
    """Keys by node. A topic's number means nothing in another build, so its words name it."""
    if kind == "topic":
        words = build.read(TOPICS, ["topic", "keywords"]).sort_by("topic")["keywords"].to_pylist()
        return pa.array([", ".join(keywords[:5]) for keywords in words], pa.string())
    nodes = build.read(NODES, ["node", "key"], pc.field("type") == kind)
    return nodes["key"].take(np.argsort(nodes["node"].to_numpy())).combine_chunks()


def _events(build: Snapshot, *relations: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows = events(build, relations).to_table(["src", "dst", "at"])
    return rows["src"].to_numpy(), rows["dst"].to_numpy(), _seconds(rows["at"])


def _trails(build: Snapshot, name: str, users: int, tokens: dict[str, np.ndarray]) -> Trails:
    _, middle, last = name.split("-")
    paths = build.read(
        METAPATH_INSTANCES, ["src", "via", "dst", "at"], pc.field("metapath") == name
    )
    src, via, end = (paths[column].to_numpy() for column in ("src", "via", "dst"))
    via = tokens[middle][via] if middle in tokens else np.full(len(via), NONE)
    end = end if last == "user" else tokens[last][end]
    return make_trails(users, src, via, end, _seconds(paths["at"]), ends_at_user=last == "user")


def _tweet_traits(
    build: Snapshot, owners: np.ndarray, authors: np.ndarray, hashtags: np.ndarray
) -> np.ndarray:
    """The tokens of each tweet's author and of one hashtag: all that is known while it is new."""
    tweet, hashtag, _ = _events(build, "tagged")
    last = np.full(len(owners), NONE, np.int32)
    np.maximum.at(last, tweet, hashtags[hashtag])
    return np.column_stack([np.where(owners == NONE, NONE, authors[owners]), last])


def _people(build: Snapshot, users: pa.Array, profile: list[str]) -> pd.DataFrame:
    """Attributes by user node. Those given with `--accounts` replace ours of the same name."""
    covariates = build.read(USER_COVARIATES, ["node", "region", "account_age_days", *profile])
    people = covariates.to_pandas().set_index("node").reindex(range(len(users)))
    return people.assign(**account_attributes(build, users))


def _own_words(build: Snapshot, users: pa.Array, hashtags: pa.Array) -> pd.DataFrame:
    """User, item, at and sentiment of each hashtag in a scored tweet that is not a retweet."""
    scored = (pc.field("kind") != "retweet") & pc.field("sentiment").is_valid()
    tweets = build.read(TWEETS, ["user_id", "created_at", "sentiment", "hashtags"], scored)
    tags = tweets["hashtags"].combine_chunks()
    tweet = pc.list_parent_indices(tags)
    uses = pa.table(
        {
            "user": pc.index_in(tweets["user_id"], users).take(tweet),
            "item": pc.index_in(pc.list_flatten(tags), hashtags),
            "at": tweets["created_at"].take(tweet),
            "sentiment": tweets["sentiment"].take(tweet),
        }
    ).drop_null()
    return uses.drop(["at"]).to_pandas().assign(at=_seconds(uses["at"]))


def _first_sentiment(log: Trails, spoken: pd.DataFrame) -> np.ndarray:
    """The sentiment with which each item was first used, where that was in the user's own words."""
    pairs = pd.Index(pair_codes(log.owners(), log.end))
    entry = pairs.get_indexer(pair_codes(spoken["user"].to_numpy(), spoken["item"].to_numpy()))
    is_first = (entry >= 0) & (log.at[entry] == spoken["at"].to_numpy())
    sentiment = np.full(len(pairs), np.nan, np.float32)
    np.fmax.at(sentiment, entry[is_first], spoken["sentiment"].to_numpy(np.float32)[is_first])
    return sentiment
