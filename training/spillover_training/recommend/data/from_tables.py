"""A corpus from a user's own `--interactions`, `--users` and `--items`."""

import numpy as np
import pandas as pd
import pyarrow as pa

from spillover_graphlib.errors import InputError
from spillover_graphlib.graph.metapaths import Leg, sample_paths
from spillover_graphlib.settings import Settings
from spillover_graphlib.tabular import Source, binary, read_table
from spillover_training.recommend.data.corpus import (
    AT_RANDOM,
    BY_TIME,
    NONE,
    Corpus,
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

_TRAIN, _VALID, _TEST = range(3)
_SPLITS = {
    **dict.fromkeys(("train", "training"), _TRAIN),
    **dict.fromkeys(("valid", "validation", "val", "dev"), _VALID),
    **dict.fromkeys(("test", "testing"), _TEST),
}
_SPLIT_IF_LACKING: dict[tuple[int, ...], str] = {
    (): "as the table says",
    (_VALID,): "as the table says, with validation drawn at random from its train rows",
    (_TEST,): "as the table says, with the test drawn at random from its train rows",
    (_TEST, _VALID): AT_RANDOM,
}


def read_tables(
    settings: Settings,
    interactions: Source,
    users: "Source | None",
    items: "Source | None",
    group: str | None,
) -> Data:
    ids, named = ["user_id", "item_id"], [group] if group else []
    rows = read_table(
        interactions,
        settings.read,
        required=ids,
        text=[*ids, "split"],
        times=["time", "timestamp"],
        optional=["outcome", *named],
        rest=False,
    )
    if rows.empty:
        raise InputError("The interactions table has no rows.")
    if "time" not in rows:
        rows = rows.rename(columns={"timestamp": "time"})
    rows = rows.drop(columns=[c for c in ("time", "split") if c in rows and rows[c].isna().all()])
    _require_filled(rows, [*ids, "time", "split"], "interactions")
    user, people = _number(rows["user_id"], _attributes(users, "user_id", settings, named))
    listed = _attributes(items, "item_id", settings, [])
    item, things = _number(rows["item_id"], listed)
    if group and group not in people:
        people[group] = _group_of_rows(rows, user, group).reindex(range(len(people))).to_numpy()
    pairs, pair = np.unique(pair_codes(user, item), return_inverse=True)
    require_enough(len(pairs), len(things), "items")

    at, horizons, split = _clock(rows, pair, settings)
    log = make_log(len(people), user, item, at)
    trails = {"user-item": log}
    for name in chosen_metapaths(["user-item-user"], settings.recommend):
        # Draws are seeded by ids, whose numbers shift when later rows bring new ones.
        who, what = (pd.util.hash_array(side.index.to_numpy(object)) for side in (people, things))
        leg = Leg(log.owners(), log.end, log.at, 3 * who[log.owners()] + what[log.end])
        per_edge = settings.build.paths_per_edge
        paths = sample_paths(leg, leg, per_edge=per_edge, seed=settings.seed, same_ends=True)
        trails[name] = make_trails(len(people), *paths[:4], ends_at_user=True)

    vocabulary = Vocabulary()
    vocabulary.add("item", pa.array(things.index))
    profiles = vocabulary.add_users(people, group)
    item_traits = vocabulary.add_traits("item trait", things)
    twins = people.index.get_indexer(things.index).astype(np.int32)
    # Short numbers coincide by chance; other ids that are in both columns name one account.
    is_self = ~things.index.str.fullmatch(r"\d{1,8}") & (twins[item] != user).all()
    corpus = Corpus(
        items=len(things),
        tokens=vocabulary.size,
        trails=trails,
        timed=horizons is not None,
        valid_from=horizons[0] if horizons else _VALID,
        test_from=horizons[1] if horizons else _TEST,
        split=split,
        item_traits=item_traits,
        listed=things.index.isin(listed.index),
        owners=np.where(is_self, twins, NONE),
        twins=twins,
        groups=profiles["groups"],
        user_traits=profiles["user_traits"],
    )
    keys = vocabulary.keys(pa.array(people.index, pa.string()))
    groups = np.array([*keys.groups, None])[corpus.groups[user]]
    return Data(corpus, keys, rows[ids].assign(group=groups, outcome=_outcome(rows)))


def _require_filled(rows: pd.DataFrame, columns: list[str], table: str) -> None:
    for name in columns:
        if name in rows and (blanks := int(rows[name].isna().sum())):
            raise InputError(
                f"{blanks:,} rows of the {table} table have no {name}. "
                "Fill it in or remove those rows."
            )


def _attributes(
    source: "Source | None", key: str, settings: Settings, named: list[str]
) -> pd.DataFrame:
    """A `--users` or `--items` table by id, which may be headed `user_id`, `item_id` or `id`."""
    if source is None:
        return pd.DataFrame(index=pd.Index([], dtype=object))
    table = key.replace("_id", "s")
    rows = read_table(source, settings.read, text=[key, "id"], optional=named).drop_duplicates()
    if key not in rows and "id" not in rows:
        raise InputError(f"The {table} table needs a column {key}; it has {', '.join(rows)}.")
    key = key if key in rows else "id"
    _require_filled(rows, [key], table)
    if len(repeats := rows[key][rows[key].duplicated()]):
        raise InputError(
            f"The {table} table has rows that disagree about {key} {repeats.iloc[0]}. "
            "Keep one row for each."
        )
    return rows.set_index(key)


def _number(ids: pd.Series, attributes: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """Each row's place among all ids, sorted, and the attributes in that order."""
    codes, used = pd.factorize(ids)
    if len(attributes) and not used.isin(attributes.index).any():
        raise InputError(
            f"No {ids.name} of the interactions, such as {used[0]}, is in the table of attributes, "
            f"whose ids look like {attributes.index[0]}. Write them the same way in both."
        )
    everyone = used.union(attributes.index).sort_values()
    return everyone.get_indexer(used)[codes], attributes.reindex(everyone)


def _group_of_rows(rows: pd.DataFrame, user: np.ndarray, group: str) -> pd.Series:
    if group not in rows:
        raise InputError(
            f"--group names {group}, but no users or interactions column has that name."
        )
    values = rows[group].groupby(user)
    if (mixed := int((values.nunique() > 1).sum())) > 0:
        raise InputError(f"{mixed:,} users have more than one {group}. Give each user one group.")
    return values.first()


def _clock(
    rows: pd.DataFrame, pair: np.ndarray, settings: Settings
) -> tuple[np.ndarray, tuple[float, float] | None, str]:
    """Each row's `at`, the horizons if that is a time, and how the parts were made.

    A `split` column always decides; its times are used only if it cuts them into three eras.
    """
    times = _seconds(rows["time"]) if "time" in rows else None
    if times is not None and "split" not in rows:
        if horizons := time_horizons(_first(times, pair), settings.recommend):
            return times, horizons, BY_TIME
        times = None
    stage = _stages(rows["split"]) if "split" in rows else np.zeros(len(rows))
    if times is not None and len(np.unique(stage)) == 3:
        train, valid, test = (times[stage == part] for part in (_TRAIN, _VALID, _TEST))
        if train.max() < valid.min() and valid.max() < test.min():
            return times, (valid.min(), test.min()), BY_TIME
    stage = _first(stage, pair)
    rng = np.random.default_rng(settings.seed)
    shares = {_TEST: settings.recommend.test_share, _VALID: settings.recommend.valid_share}
    lacking = tuple(part for part in shares if part not in stage)
    for part in lacking:
        size = int(shares[part] * len(stage)) or 1
        stage[rng.permutation(np.flatnonzero(stage == _TRAIN))[:size]] = part
    if _TRAIN not in stage:
        raise InputError("The split column leaves nothing to train on. Mark most rows train.")
    return stage[pair], None, _SPLIT_IF_LACKING[lacking]


def _first(values: np.ndarray, pair: np.ndarray) -> np.ndarray:
    least = np.full(pair.max() + 1, np.inf)
    np.minimum.at(least, pair, values)
    return least


def _seconds(times: pd.Series) -> np.ndarray:
    if pd.api.types.is_datetime64_any_dtype(times):
        times = (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    if endless := int(np.isinf(times).sum()):
        raise InputError(
            f"{endless:,} rows of the interactions table have an infinite time. "
            "Correct it or remove those rows."
        )
    return times.to_numpy(float)


def _stages(split: pd.Series) -> np.ndarray:
    stage = split.str.strip().str.lower().map(_SPLITS)
    if stage.isna().any():
        raise InputError(
            f"The split column holds {split[stage.isna()].iloc[0]!r}; write train, valid or test."
        )
    return stage.to_numpy(float)


def _outcome(rows: pd.DataFrame) -> np.ndarray:
    if "outcome" not in rows:
        return np.full(len(rows), np.nan)
    outcome = rows["outcome"]
    return outcome.to_numpy(float) if pd.api.types.is_numeric_dtype(outcome) else binary(outcome)
