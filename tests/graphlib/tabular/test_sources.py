from datetime import UTC, date, datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

from spillover_graphlib.errors import InputError
from spillover_graphlib.settings.read import ReadSettings
from spillover_graphlib.tabular import read_table, source_name

TABLE = pa.table(
    {
        "ID": [1234567890123456789, 1234567890123456790],
        "day": [date(2024, 1, 31), date(2024, 2, 1)],
        "score": pa.array([1, None], pa.int16()),
        "region": ["NA", "SA"],
    }
)


def saved(write, **options):
    def save(path):
        write(TABLE, path, **options)
        return path

    return save


SOURCES = {
    "arrow": lambda _: TABLE,
    "pandas": lambda _: TABLE.to_pandas().set_index("ID"),
    "polars": lambda _: pl.from_arrow(TABLE).cast({"region": pl.Categorical}),
    "parquet": saved(pq.write_table),
    "parquet folder": saved(pq.write_to_dataset, partition_cols=["region"]),
    "delta": saved(lambda table, path: write_deltalake(path, table[::-1], partition_by="region")),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_every_kind_of_source_gives_the_same_frame(tmp_path, kind):
    frame = read_table(SOURCES[kind](tmp_path / "t"), ReadSettings(), text=["id"], times=["day"])
    assert frame.fillna({"score": -1}).to_dict("list") == {
        "id": ["1234567890123456789", "1234567890123456790"],
        "day": [datetime(2024, 1, 31, tzinfo=UTC), datetime(2024, 2, 1, tzinfo=UTC)],
        "score": [1, -1],
        "region": ["NA", "SA"],
    }


def test_float_ids_are_whole_unless_digits_were_lost():
    frame = read_table(pd.DataFrame({"id": [12.0, None, 1e15]}), ReadSettings(), text=["id"])
    assert frame["id"].tolist() == ["12", None, "1000000000000000"]
    with pytest.raises(InputError, match=r"row 2, column 'id'.*rounded"):
        read_table(pd.DataFrame({"id": [12.0, 1.2e18]}), ReadSettings(), text=["id"])


def test_bins_and_mixed_columns_of_pandas():
    given = pd.DataFrame({"id": [1, "a"], "age": pd.cut([20, 70], [0, 50, 100]), 3: ["1", 2.5]})
    assert read_table(given, ReadSettings(), text=["id"]).to_dict("list") == {
        "id": ["1", "a"],
        "age": ["(0, 50]", "(50, 100]"],
        "3": [1, 2.5],
    }


def test_what_is_no_table_is_named(tmp_path):
    (tmp_path / "part.csv").write_text("a\n1\n")
    for source, message in [
        (tmp_path / "absent.csv", "no such file"),
        (tmp_path, "Name one file"),
        ([1, 2], "A list is no table"),
        (pa.table({"tags": [["a"]]}), r"column 'tags'.*read\.ignore_columns"),
    ]:
        with pytest.raises(InputError, match=message):
            read_table(source, ReadSettings())


def test_source_names():
    sources = ["data/votes.2019.CSV.gz", "s3://bucket/units/", TABLE]
    assert list(map(source_name, sources)) == ["votes.2019", "units", "table"]


def test_stated_missing_values_apply_to_typed_columns_too():
    given = pd.DataFrame({"age": [30, -99], "pay": ["-99.0", "2.5"], "kids": ["refused", "2"]})
    frame = read_table(given, ReadSettings(missing="-99,refused"))
    assert frame.fillna(0).to_dict("list") == {"age": [30, 0], "pay": [0, 2.5], "kids": [0, 2]}


def test_durations_are_seconds():
    given = pd.DataFrame({"age": pd.to_timedelta(["1 day", "1.5s"])})
    assert read_table(given, ReadSettings())["age"].tolist() == [86400, 1.5]
