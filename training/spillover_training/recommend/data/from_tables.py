"""A corpus from a user's own `--interactions`, `--users` and `--items`."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from spillover_graphlib.errors import InputError
from spillover_graphlib.graph.metapaths import Leg, sample_paths
from spillover_graphlib.settings import Settings
from spillover_graphlib.tabular import OwnTable, Role, Source, Taken
from spillover_graphlib.tabular.ids import respelled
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

_HEADINGS = {
    Role.TIME: ("time", "timestamp"),
    Role.SPLIT: ("split",),
    Role.OUTCOME: (
        "outcome",
        "rating",
        "stars",
        "clicked",
        "click",
        "liked",
        "is_click",
        "is_clicked",
    ),
}
_TOP_SHARE = 0.1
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
    given = _interactions(settings, interactions, group)
    rows = given.frame
    profiled = _attributes(users, "user_id", settings, group)
    listed = _attributes(items, "item_id", settings, None)
    user, people = _number(given, "user_id", profiled)
    item, things = _number(given, "item_id", listed)
    if group and group not in people:
        people[group] = _group_of_rows(rows, user, group).reindex(range(len(people))).to_numpy()
    outcomes = rows[["user_id", "item_id"]].assign(user=user, outcome=rows.get("outcome", np.nan))
    liked_above = _liked_above(outcomes["outcome"], settings.recommend.liked_above)
    if liked_above is not None:
        is_use = ~(outcomes["outcome"] <= liked_above).to_numpy()
        rows, user, item = rows[is_use], user[is_use], item[is_use]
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
        listed=things.index.isin(listed.frame.index if listed else []),
        owners=np.where(is_self, twins, NONE),
        twins=twins,
        groups=profiles["groups"],
        user_traits=profiles["user_traits"],
    )
    keys = vocabulary.keys(pa.array(people.index, pa.string()))
    outcomes["group"] = np.array([*keys.groups, None])[corpus.groups[outcomes.pop("user")]]
    tables = {"interactions": given, "users": profiled, "items": listed}
    facts = {
        "columns": [row for name, each in tables.items() if each for row in each.facts(name)],
        "liked_above": liked_above,
        "unliked_rows": len(outcomes) - len(rows),
    }
    return Data(corpus, keys, outcomes, facts)


def _interactions(settings: Settings, source: Source, group: str | None) -> Taken:
    """With user_id and item_id and, if they are there, time, split, outcome and the group."""
    table = OwnTable(source, settings.read, ["user_id", "item_id", "time", "split", "outcome"])
    roles = {"user_id": Role.KEY, "item_id": Role.KEY}
    found = {role: heading for role, names in _HEADINGS.items() if (heading := table.find(*names))}
    roles |= {heading: role for role, heading in found.items()}
    if group and table.find(group):
        roles[group] = Role.GROUP
    taken = table.take(roles)
    if taken.frame.empty:
        raise InputError("The interactions table has no rows.")
    rows = taken.frame.rename(columns={heading: role.value for role, heading in found.items()})
    rows = rows.drop(columns=[c for c in ("time", "split") if c in rows and rows[c].isna().all()])
    _require_filled(rows, ["user_id", "item_id", "time", "split"], "interactions")
    return replace(taken, frame=rows)


def _liked_above(outcomes: pd.Series, stated: float | None) -> float | None:
    """The outcome that a row must beat to count as a use; None if every row does.

    That is the middle of a rating scale, and 0 for clicks, counts and amounts.
    """
    rows = outcomes.value_counts().sort_index()
    if stated is not None or len(rows) < 2:
        return stated
    low, high = float(rows.index[0]), float(rows.index[-1])
    is_scale = low >= 0 and 3 <= high <= 10 and (rows.index * 2 % 1 == 0).all()
    # The top of a scale is a usual answer, while the greatest of some counts is rare.
    if is_scale and rows.iloc[-1] > _TOP_SHARE * rows.max():
        return (low + high) / 2
    return 0.0 if low <= 0 < high else None


def _require_filled(rows: pd.DataFrame, columns: list[str], table: str) -> None:
    for name in columns:
        if name in rows and (blanks := int(rows[name].isna().sum())):
            raise InputError(
                f"{blanks:,} rows of the {table} table have no {name}. "
                "Fill it in or remove those rows."
            )


def _attributes(
    source: "Source | None", key: str, settings: Settings, group: str | None
) -> Taken | None:
    """A `--users` or `--items` table by id, which may be headed `user_id`, `item_id` or `id`."""
    if source is None:
        return None
    name, table = key.replace("_id", "s"), OwnTable(source, settings.read, [key, "id"])
    heading = table.find(key, "id") or table.require(key)
    roles = {heading: Role.KEY} | ({group: Role.GROUP} if group and table.find(group) else {})
    taken = table.take(roles, Role.ATTRIBUTE)
    rows = taken.frame.drop_duplicates()
    _require_filled(rows, [heading], name)
    if len(repeats := rows[heading][rows[heading].duplicated()]):
        raise InputError(
            f"The {name} table has rows that disagree about {heading} {repeats.iloc[0]}. "
            "Keep one row for each."
        )
    return replace(taken, frame=rows.set_index(heading))


def _number(given: Taken, key: str, described: Taken | None) -> tuple[np.ndarray, pd.DataFrame]:
    """Each row's place among all ids, sorted, and the attributes in that order."""
    codes, used = pd.factorize(given.frame[key])
    attributes = described.frame if described else pd.DataFrame(index=used[:0])
    if described and len(attributes):
        alike = respelled(*(pa.array(ids, pa.string()) for ids in (used, attributes.index)))
        if alike or not used.isin(attributes.index).any():
            own, other = alike or (used[0], attributes.index[0])
            raise InputError(
                f"The {key} columns do not match: {given.origin} has {own}, and "
                f"{described.origin} has {other}. Write the ids the same way in both."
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
