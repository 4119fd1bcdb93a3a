"""`tweets` and `users` against plain loops, after any series of ingests of clashing copies."""

import tempfile
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.lake.step import begin
from spillover_graphlib.schemas.ingest import PROFILES, SIGHTINGS, TOMBSTONES, TWEETS, USERS
from spillover_graphlib.settings import Settings
from spillover_graphlib.settings.ingest import IngestSettings
from spillover_jobs.ingest import raw_tables
from spillover_jobs.ingest.refresh import Change, refresh
from spillover_jobs.parts import Part, write_part
from spillover_jobs.scans import Scan
from spillover_jobs.tasks import start_tasks

OWN_SCORES = IngestSettings(sentiment_column="mood")
TIMES = [datetime(2019, 4, day, tzinfo=UTC) for day in (1, 2)]


def row(**choices):
    return st.fixed_dictionaries({key: st.sampled_from(values) for key, values in choices.items()})


SIGHTING = row(
    tweet_id="123456789",
    user_id=["7", "8", "@a"],
    created_at=TIMES,
    text=[None, "a", "é", "bb"],
    lang=[None, "en"],
    hashtags=[None, [], ["x"], ["x", "a"], ["y"]],
    retweeted_tweet_id=[None, None, None, *"1230"],
    retweeted_user_id=[None, "7", "@b"],
    sentiment=[None, -0.5, 0.5],
    embedded=[False, True],
    truncated=[False, False, True],
)
PROFILE = row(
    user_id="789",
    screen_name=[None, "a", "B"],
    followers=[None, 1, 2],
    statuses=[None, 1, 2],
    verified=[None, False, True],
    profile_at=[None, *TIMES],
)
DUMP = st.tuples(
    st.sampled_from("abc"),
    st.lists(SIGHTING, min_size=2, max_size=12),
    st.lists(PROFILE, max_size=5),
    st.lists(row(tweet_id="1234567"), max_size=1),
)


def nulls_first(values):
    return [(value is not None, value) for value in values]


def tweets_by_loops(sightings, deleted):
    def order(copy):
        return nulls_first(
            [
                copy["text"] is None,
                copy["truncated"],
                copy["embedded"],
                copy["user_id"][0] == "@",
                copy["retweeted_tweet_id"] is None,
                (copy["retweeted_user_id"] or "@")[0] == "@",
                -len(copy["text"] or ""),
                copy["lang"] is None,
                *(copy[name] for name in TWEETS.schema.names[1:-2]),
            ]
        )

    best = {}
    for key in {copy["tweet_id"] for copy in sightings}:
        copies = [copy for copy in sightings if copy["tweet_id"] == key]
        scores = [copy["sentiment"] for copy in copies if copy["sentiment"] is not None]
        best[key] = {name: min(copies, key=order)[name] for name in TWEETS.schema.names} | {
            "sentiment": max(scores, default=None),
            "embedded": all(copy["embedded"] for copy in copies),
        }
    for key, tweet in best.items():
        root = tweet["retweeted_tweet_id"] or key
        if deleted & {key, root}:
            continue
        original, taken = best.get(root), {}
        is_original = original and original["retweeted_tweet_id"] in (None, root)
        if root != key and is_original and original["text"]:
            words = ("text", "lang", "hashtags", "mentions", "sentiment")
            taken = {name: original[name] for name in words if original[name] is not None}
            if original["user_id"][0] != "@" or not tweet["retweeted_user_id"]:
                taken["retweeted_user_id"] = original["user_id"]
        yield tweet | taken


def users_by_loops(profiles):
    def order(profile):
        known = [profile[name] is not None for name in ("followers", "screen_name")]
        rest = ("profile_at", "statuses", *USERS.schema.names[1:-1])
        return nulls_first([*known, *(profile[name] for name in rest)])

    for key in {profile["user_id"] for profile in profiles}:
        last = max((profile for profile in profiles if profile["user_id"] == key), key=order)
        yield {name: last[name] for name in USERS.schema.names}


def add(lake, path, *tables):
    """What an ingest does with a file's rows, which replace any that it gave before."""
    with begin(lake, "ingest", Settings()) as step, start_tasks(Settings(), lake) as tasks:
        written, file = {}, {"path": path, "checksum": ""}
        for table, rows in zip((SIGHTINGS, PROFILES, TOMBSTONES), tables, strict=True):
            batch = pa.RecordBatch.from_pylist([r | file for r in rows], table.schema)
            written[table.name] = write_part(step.prepare(table), table.schema, [batch])
        raw_tables.publish(step, written, [(path, "")])
        change = Change(written, [path]) if step.before.versions else None
        refresh(tasks, step, OWN_SCORES, False, change)
        step.commit("")


def test_each_ingest_leaves_what_loops_make_of_all_rows(engine, request):
    @settings(max_examples=2 if "Spark" in request.node.name else 12)
    @given(st.lists(DUMP, min_size=2, max_size=3), SIGHTING)
    def check(dumps, chance):
        # A last file repeats what the first said, as dumps do of each original that they embed.
        echo = {name: chance[name] for name in ("embedded", "truncated")} | {"sentiment": None}
        dumps = [*dumps, ("d", [copy | echo for copy in dumps[0][1]] + [chance], [], [])]
        with tempfile.TemporaryDirectory() as folder:
            lake = Lake(folder)
            for dump in dumps:
                add(lake, *dump)
                rows = {
                    table: lake.latest().read(table).to_pylist()
                    for table in (SIGHTINGS, PROFILES, TOMBSTONES, TWEETS, USERS)
                }
                deleted = {stone["tweet_id"] for stone in rows[TOMBSTONES]}
                tweets = tweets_by_loops(rows[SIGHTINGS], deleted)
                assert sorted(rows[TWEETS], key=str) == sorted(tweets, key=str)
                users = users_by_loops(rows[PROFILES])
                assert sorted(rows[USERS], key=str) == sorted(users, key=str)

    check()


@pytest.mark.parametrize("sizes", [[1000], [3, 500, 1, 70], [5] * 30, []])
def test_tasks_read_every_row_once(engine, lake, tmp_path, monkeypatch, sizes):
    monkeypatch.setattr("spillover_jobs.scans.ROWS_IN_TASK", 100)
    ids = [[f"{file}.{place}" for place in range(size)] for file, size in enumerate(sizes)]
    for name, held in enumerate(ids):
        pq.write_table(pa.table({"id": held}), tmp_path / str(name), row_group_size=40)
    files = [Part(str(name), 0, size) for name, size in enumerate(sizes)]
    scan = Scan(str(tmp_path), pa.schema({"id": pa.string()}), files)
    with start_tasks(Settings(), lake) as tasks:
        found = scan.collect(tasks)["id"]
        assert sorted(found) == sorted(each for held in ids for each in held)
        some = found.gather_every(97)
        assert sorted(scan.where(some, "id").collect(tasks)["id"]) == sorted(some)
