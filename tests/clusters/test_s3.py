import sys

import pytest

from spillover_graphlib.lake import storage
from spillover_graphlib.lake.snapshot import Lake
from tests.clusters import common
from tests.clusters.common import command, files

pytestmark = pytest.mark.cluster

QUICK = """
training: {checkpoint_seconds: 0}
effects: {epochs: 2, folds: 2, top_hashtags: 0}
recommend: {steps: 10, fairness_weights: 0}
policy: {p: 0.5}
"""


def test_a_whole_run_keeps_dumps_lake_and_checkpoints_on_s3(s3, dumps, reference, tmp_path):
    lake, checkpoints = f"{s3}/whole run", set()
    (tmp_path / "quick.yaml").write_text(QUICK)
    spillover = [sys.executable, "-m", "spillover"]
    # The run then finds only a few new days, which Spark merges into the tables on S3.
    command([*spillover, "ingest", f"{dumps}/[0-3]*", "--lake", lake], tmp_path / "first.log")
    options = ["--config", tmp_path / "quick.yaml", *common.TOPICS, *common.GRAPHFRAMES]
    command(
        [*spillover, "run", dumps, "--lake", lake, *options],
        tmp_path / "run.log",
        lambda: checkpoints.update(files(f"{lake}/_checkpoints")),
    )

    common.assert_same_tables(lake, reference)
    assert any(path.endswith(".safetensors") for path in checkpoints)
    assert files(f"{lake}/_checkpoints") == []
    assert len(Lake(lake).latest().read("recommendations")) > 0
    assert b"</html>" in storage.read_bytes(f"{lake}/report.html")
    common.assert_no_secret(lake)
