"""Lakes in awkward places, and lakes that another team compacts and vacuums."""

from pathlib import Path

import pytest
from deltalake import DeltaTable

import spillover
from spillover_graphlib.errors import InputError
from spillover_graphlib.lake import storage
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.lake.step import begin
from spillover_graphlib.settings import Settings
from tests.jobs.readers.samples import lines, status
from tests.lake.lakes import contents
from tests.lake.test_step import EFFECTS, NODES, build, keys, run


def compact_and_vacuum(lake):
    """Returns how many files were deleted."""
    deleted = 0
    for log in Path(lake.uri).glob("*/_delta_log"):
        table = DeltaTable(log.parent)
        table.optimize.z_order([table.schema().fields[0].name])  # This rewrites lone files too.
        deleted += len(table.vacuum(0, dry_run=False, enforce_retention_duration=False))
    return deleted


def test_every_command_carries_on_after_a_compaction_and_vacuum(sample, tmp_path):
    (tmp_path / "a").write_bytes(lines(status(1)))
    (tmp_path / "b").write_bytes(lines(status(2)))
    spillover.ingest(tmp_path / "a", sample.uri)
    before = contents(sample.latest())
    assert compact_and_vacuum(sample) > 20

    assert contents(sample.latest()) == before
    assert spillover.status(sample.uri).facts["tables"]["tweets"]["rows"] == len(before["tweets"])
    spillover.report(sample.uri)
    spillover.maintain(sample.uri)
    assert len(spillover.ingest(tmp_path / "b", sample.uri)["tweets"]) == len(before["tweets"]) + 1
    compact_and_vacuum(sample)
    assert "2" in set(spillover.build(sample.uri)["nodes"]["key"])


def test_a_vacuum_takes_only_the_rows_that_were_replaced(lake):
    old = build(lake, "a")
    build(lake, "b")
    first, _ = run(lake, "first", 1.0), run(lake, "second", 2.0)
    with pytest.raises(KeyboardInterrupt), begin(lake, "build", Settings()) as step:  # noqa: PT012
        step.replace(NODES, [{"key": "undone"}])
        raise KeyboardInterrupt
    compact_and_vacuum(lake)

    assert first.tables.read(EFFECTS)["estimate"].to_pylist() == [1.0]
    with pytest.raises(InputError, match="no longer kept"):
        old["nodes"]
    assert keys(build(lake, "c").tables) == ["a", "b", "c"]


@pytest.mark.parametrize("name", ["a[1]", "a|b"])
def test_a_folder_that_delta_cannot_use_is_refused_before_anything_is_written(tmp_path, name):
    (tmp_path / "dump").write_bytes(lines(status(1)))
    with pytest.raises(InputError, match="Rename that folder"):
        spillover.ingest(tmp_path / "dump", tmp_path / name / "lake")
    assert not (tmp_path / name).exists()


def test_any_key_on_s3_can_hold_a_lake(s3):
    lake = Lake(f"{s3}/a [1]|#?%20é/lake")
    assert run(lake, "a/b", 1.0)["effects"]["estimate"].tolist() == [1.0]
    assert "_lock" in storage.file_sizes(lake.uri)
