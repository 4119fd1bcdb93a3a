import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from spillover_graphlib.errors import OperationError
from spillover_graphlib.lake.snapshot import Lake, data_files
from spillover_graphlib.lake.step import begin
from spillover_graphlib.schemas.ingest import TWEETS
from spillover_graphlib.settings import Settings
from spillover_jobs.spark.engine import start_engine

MOMENT = datetime(2020, 1, 1, 0, 0, 0, 123_456, UTC)


def tweets(*ids):
    times = [MOMENT + timedelta(seconds=number) for number in ids]
    return pa.table({"tweet_id": list(map(str, ids)), "created_at": times})


def ids(rows):
    return sorted(row.tweet_id for row in rows.collect())


def write_and_read(lake):
    with begin(lake, "ingest", Settings()) as step, start_engine(step, 0) as engine:
        assert ids(engine.read(TWEETS, step.before)) == []
        engine.replace(TWEETS, engine.frame(tweets(1, 2)))
        first = engine.read(TWEETS)
        engine.append(TWEETS, engine.keep(engine.frame(tweets(3))))
        engine.spark.sql(f"DELETE FROM {engine.sql_name(TWEETS)} WHERE tweet_id < '2'").collect()
        assert ids(first) == ["1", "2"]
        assert ids(engine.keep(first.limit(0))) == []
        assert ids(engine.keep(first, ["tweet_id"]).where("tweet_id = '2'")) == ["2"]
        step.commit("")
    assert sorted(lake.latest().read(TWEETS)["tweet_id"].to_pylist()) == ["2", "3"]


def test_sail_reaches_a_lake_on_s3(s3):
    write_and_read(Lake(f"{s3}/engine"))


def test_heavy_python_runs_in_other_processes(lake):
    def process_ids(batch):
        for number in batch["id"].to_pylist():
            yield from [pa.record_batch({"process": [os.getpid()]})] * number

    schema = pa.schema({"process": pa.int64()})
    with begin(lake, "ingest", Settings().updated({"spark.cores": 2})) as step:
        with start_engine(step, 0) as engine:
            numbers = engine.spark.range(0, 4, 1, 4)
            light = engine.map_batches(numbers, process_ids, schema).collect()
            heavy = engine.map_batches(numbers, process_ids, schema, heavy=True).collect()
        assert [row.process == os.getpid() for row in light + heavy] == [True] * 6 + [False] * 6
        with (
            pytest.raises(OperationError, match="ZeroDivisionError"),
            start_engine(step, 0) as engine,
        ):
            engine.map_batches(engine.spark.range(1), lambda _: 1 / 0, schema, heavy=True).count()


def test_tables_are_written_with_statistics_and_read_at_a_version(engine, tmp_path):
    lake = Lake(tmp_path / "Zoë's lake (2)")
    write_and_read(lake)
    delta = lake.existing(TWEETS)
    assert pc.max(data_files(delta).flatten()["max.tweet_id"]).as_py() == "3"
    assert delta.protocol().min_reader_version == 1
    assert all(field.metadata["comment"] for field in delta.schema().fields)
    last = pc.field("created_at") >= MOMENT + timedelta(seconds=3)
    assert lake.latest().read(TWEETS, where=last)["tweet_id"].to_pylist() == ["3"]
    assert list(Path(lake.path("_checkpoints")).iterdir()) == []
    assert os.listdir(tmp_path) == ["Zoë's lake (2)"]
