"""Finds the dumps whose tweets were fetched long after they were posted.

Such tweets carry their author's profile as of the fetch, which most formats do not date. They give
themselves away by the author's count of posts, which does not rise from one tweet to a later one.
"""

from datetime import datetime, timedelta

import pyarrow.compute as pc

from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.schemas.ingest import DUMP_FILES, PROFILES, TWEETS

_LONG = timedelta(days=1)
_FEWEST_ACCOUNTS = 5
_LATE_SHARE = 0.25
"""Honest counts stand still only for the few accounts that delete as fast as they post."""


def late_files(ingested: Snapshot, cutoff: datetime) -> list[str]:
    """The checksums of the files whose profiles are dated before the cutoff, but are later.

    A file with too few repeated authors to judge it by is taken to be like the other files.
    """
    streamed = ingested.read(DUMP_FILES, ["checksum"], pc.field("streamed") >= pc.field("tweets"))
    dated = pc.field("profile_at").is_valid()
    in_doubt = dated & ~pc.field("checksum").isin(streamed["checksum"].combine_chunks())
    is_early = pc.field("profile_at") < cutoff
    files = ingested.read(PROFILES, ["checksum"], in_doubt & is_early)["checksum"].unique()
    if not len(files):
        return []

    # A profile that is dated by another's retweet of its tweets need not show a new post.
    posts = ingested.read(TWEETS, ["user_id", "created_at"], ~pc.field("embedded"))
    columns = ["user_id", "profile_at", "statuses", "checksum"]
    profiles = ingested.read(PROFILES, columns, dated & pc.field("statuses").is_valid())
    own = profiles.join(posts, ["user_id", "profile_at"], ["user_id", "created_at"], "left semi")
    latest = own.group_by("user_id").aggregate([("profile_at", "max"), ("statuses", "max")])
    early = own.filter(in_doubt & is_early).join(latest, "user_id")
    tested = early.filter(pc.field("profile_at_max") - pc.field("profile_at") >= _LONG)
    stood_still = pc.greater_equal(tested["statuses"], tested["statuses_max"])
    accounts = (
        tested.append_column("late", stood_still)
        .group_by(["checksum", "user_id"])
        .aggregate([("late", "any")])
    )

    usually_late = len(accounts) >= _FEWEST_ACCOUNTS and (
        pc.mean(accounts["late_any"]).as_py() > _LATE_SHARE
    )
    by_file = accounts.group_by("checksum").aggregate([("late_any", "mean"), ([], "count_all")])
    verdicts = {
        row["checksum"]: row["late_any_mean"] > _LATE_SHARE
        for row in by_file.filter(pc.field("count_all") >= _FEWEST_ACCOUNTS).to_pylist()
    }
    return sorted(file for file in files.to_pylist() if verdicts.get(file, usually_late))
