"""`spillover simulate tweets`: plan an election, then stream it to one gzip file a day."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from fnmatch import fnmatch
from typing import Any, Literal

import numpy as np
from isal import igzip
from pyarrow import fs

from spillover.simulators.tweets import worlds
from spillover.simulators.tweets.accounts import MINORITY_REGION, Accounts, draw_accounts
from spillover.simulators.tweets.jetstream import JetstreamEvents, profiles
from spillover.simulators.tweets.questions import plant_questions
from spillover.simulators.tweets.records import Records, user_id
from spillover.simulators.tweets.study import LARGEST_EFFECT, Study, plant
from spillover.simulators.tweets.timeline import DAY, DAYS, RETWEET, START, draw_timeline
from spillover.simulators.tweets.verdicts import Verdicts, draw_verdicts
from spillover_graphlib import progress
from spillover_graphlib.errors import InputError
from spillover_graphlib.lake import storage
from spillover_graphlib.lake.result import Result

TWEETS_PER_USER = 3_200_000 / 2_187_334
_FEWEST_USERS = 100
_MOST_TWEETS = 40_000_000
_REPEAT_EVERY = 200
"""Streams deliver some tweets twice; here, one in so many."""
_BATCH = 4096
_DUMP = "simulated-{}.jsonl.gz"
_TRUTH, _ACCOUNTS = "truth.json", "simulated-accounts.csv"
_PROFILES = _DUMP.format("profiles")


def simulate_tweets(
    out: str | os.PathLike[str],
    *,
    users: int,
    seed: int = 0,
    world: str = "election",
    effect: float = 0.15,
    tweets_per_user: float | None = None,
    platform: Literal["twitter", "bluesky"] = "twitter",
) -> Result:
    """Write an election, or a harder world, as dumps, with `truth.json` beside them.

    Args:
        out: A new or empty folder, or one with an earlier simulation, which is replaced.
        users: How many accounts; in the election, each posts at least once.
        seed: The same seed gives the same bytes.
        world: `election`, `questions`, or traits of `worlds.TRAITS` joined by commas.
        effect: What having retweeted a hashtag adds to the sentiment of own tweets that use it.
        tweets_per_user: For the election; by default that of 3.2M tweets by 2,187,334 users.
        platform: `twitter` writes API v1.1. `bluesky` writes the same posts as Jetstream events,
            and the accounts' profiles in a file of their own.
    """
    is_election = world == "election"
    traits = None if world in ("election", "questions") else worlds.read_traits(world)
    if tweets_per_user is None:
        tweets_per_user = TWEETS_PER_USER if is_election else worlds.TWEETS_PER_USER
    elif not is_election:
        raise InputError("tweets_per_user is for the election; other worlds set their own pace.")
    if (world, platform) == ("questions", "bluesky"):
        raise InputError("The world `questions` needs counts, which Bluesky's events lack.")
    _check(users, seed, effect, tweets_per_user)
    system, folder = storage.filesystem(out)
    _clear(system, folder)
    rng = np.random.default_rng(seed)
    with progress.stage("simulate: plan"):
        accounts, verdicts = draw_accounts(users, rng), draw_verdicts(rng)
        planted = None
        if world == "questions":
            planted = plant_questions(accounts, verdicts, effect, rng)
            study = planted.study
        elif traits:
            study = worlds.draw_world(accounts, traits, verdicts, effect, rng)
        else:
            timeline = draw_timeline(accounts, round(users * tweets_per_user), rng)
            study = plant(accounts, timeline, verdicts, effect, rng)
    with progress.stage("simulate: write"):
        counts = planted.retweets if planted else None
        writer = JetstreamEvents if platform == "bluesky" else Records
        records = _write(system, folder, writer(accounts, study, verdicts, rng, counts))
        if platform == "bluesky":
            with _packed(system, f"{folder}/{_PROFILES}") as packed:
                packed.writelines(profiles(accounts))
        if planted:
            rows = (f"{user_id(user)},{party}\n" for user, party in enumerate(planted.party))
            table = "".join(["user_id,party\n", *rows]).encode()
            storage.write_bytes(f"{storage.absolute(out)}/{_ACCOUNTS}", table)
    truth = (
        _census(accounts, study)
        | (planted.truth if planted else _truth(study, verdicts))
        | {
            "world": world,
            "requested_effect": effect,
            "records": records,
            "seed": seed,
        }
    )
    storage.write_bytes(f"{storage.absolute(out)}/{_TRUTH}", json.dumps(truth, indent=2).encode())
    return Result(_summary(truth, storage.absolute(out)), truth)


def _check(users: int, seed: int, effect: float, tweets_per_user: float) -> None:
    if users < _FEWEST_USERS:
        raise InputError(f"An election needs at least {_FEWEST_USERS} users; got {users}.")
    if not tweets_per_user >= 1:
        raise InputError(f"Everyone posts, so tweets per user is 1 or more; got {tweets_per_user}.")
    if users * tweets_per_user > _MOST_TWEETS:
        raise InputError(
            f"The simulator writes at most {_MOST_TWEETS:,} tweets; ask for fewer users or fewer "
            "tweets per user."
        )
    if not abs(effect) <= LARGEST_EFFECT:
        raise InputError(
            f"The effect must lie between -{LARGEST_EFFECT} and {LARGEST_EFFECT}, so that no "
            f"tweet's score passes -1 or 1; got {effect}."
        )
    if seed < 0:
        raise InputError(f"The seed must be 0 or more; got {seed}.")


def _clear(system: fs.FileSystem, folder: str) -> None:
    """Leave an empty folder, deleting nothing but an earlier simulation."""
    if system.get_file_info(folder).type == fs.FileType.File:
        raise InputError(f"{folder} is a file. Name a new or empty folder for the dumps.")
    found = system.get_file_info(fs.FileSelector(folder, allow_not_found=True))
    names = sorted(entry.base_name for entry in found)
    dumps = [name for name in names if fnmatch(name, _DUMP.format("2019-??-??"))]
    own = {*dumps, _TRUTH, _ACCOUNTS, _PROFILES} if dumps else set()
    if others := [name for name in names if name not in own]:
        raise InputError(
            f"{folder} already holds other files, such as {others[0]}, which would mix with the "
            "simulated dumps. Name a new or empty folder."
        )
    for name in reversed(names):
        system.delete_file(f"{folder}/{name}")
    system.create_dir(folder)


@contextmanager
def _packed(system: fs.FileSystem, path: str) -> Iterator[igzip.IGzipFile]:
    with (
        system.open_output_stream(path, compression=None) as file,
        igzip.IGzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as packed,
    ):
        yield packed


def _write(system: fs.FileSystem, folder: str, records: Records) -> int:
    """Write the dumps and count their records."""
    at = records.timeline.at
    bounds = np.searchsorted(at, START + DAY * np.arange(DAYS + 1))
    written = 0
    for day in np.flatnonzero(np.diff(bounds)).tolist():
        rows = np.arange(bounds[day], bounds[day + 1])
        rows = np.repeat(rows, 1 + (rows % _REPEAT_EVERY == _REPEAT_EVERY - 1))
        name = _DUMP.format(datetime.fromtimestamp(START + day * DAY, UTC).date())
        with _packed(system, f"{folder}/{name}") as packed:
            for start in range(0, len(rows), _BATCH):
                batch = rows[start : start + _BATCH]
                packed.write("\r\n".join([*records.lines(batch), ""]).encode())
                progress.advance(batch[-1], len(at), name)
        written += len(rows)
    return written


def _truth(study: Study, verdicts: Verdicts) -> dict[str, Any]:
    """Figures over the study's units, in the scores that VADER gives the written words."""
    timeline = study.timeline
    rows = np.repeat(np.arange(len(timeline)), study.units)
    treated = study.treated[rows]
    without, with_ = verdicts.scores[study.levels[:, rows]]
    compared = treated.any() and not treated.all()
    return {
        "effect": float((with_ - without).mean()),
        "effect_on_treated": float((with_ - without)[treated].mean()) if treated.any() else None,
        "spillover": 0.0,
        "difference_in_means": (
            float(with_[treated].mean() - without[~treated].mean()) if compared else None
        ),
        "units": len(rows),
        "treated_units": int(treated.sum()),
        "treated_authors": len(np.unique(timeline.user[rows[treated]])),
    }


def _census(accounts: Accounts, study: Study) -> dict[str, Any]:
    timeline = study.timeline
    return {
        "cutoff": datetime.fromtimestamp(timeline.cutoff, UTC).isoformat(),
        "users": len(np.unique(timeline.user)),
        "tweets": len(timeline),
        "retweets": int((timeline.kind == RETWEET).sum()),
        "minority_region": MINORITY_REGION,
        "minority_users": int(accounts.minority.sum()),
    }


def _summary(truth: dict[str, Any], folder: str) -> str:
    wrote = f"Wrote {truth['tweets']:,} tweets by {truth['users']:,} users to {folder}.\n"
    if "effect" not in truth:
        return f"{wrote}The planted effects are in {_TRUTH}, and the parties in {_ACCOUNTS}."
    naive = truth["difference_in_means"]
    return wrote + (
        f"Planted effect on sentiment: {truth['effect']:+.3f}, with {truth['treated_units']:,} of "
        f"{truth['units']:,} units treated."
        + ("" if naive is None else f" Confounding makes the difference in means {naive:+.3f}.")
    )
