import os
import uuid
from pathlib import Path

import pytest
from hypothesis import settings

from spillover_graphlib.lake.snapshot import Lake

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep in one process each file, all files that need Spark, and all that need Ray."""
    groups = {item.path: item.nodeid.partition("::")[0] for item in items}
    for group, fixtures in (("ray", {"ray_cluster"}), ("spark", {"spark", "engine"})):
        groups |= {item.path: group for item in items if fixtures & set(item.fixturenames)}
    for item in items:
        item.add_marker(pytest.mark.xdist_group(groups[item.path]))


@pytest.fixture(scope="session")
def data():
    """The folder of public reference data, which is kept outside the repository."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("SPILLOVER_TEST_DATA", default))
    if not folder.is_dir():
        pytest.skip(f"no reference data at {folder}; set SPILLOVER_TEST_DATA")
    return folder


@pytest.fixture
def lake(tmp_path):
    return Lake(tmp_path / "lake")


@pytest.fixture(scope="session")
def spark():
    """The suite's one Apache Spark session. Jobs use it only where they would have started one."""
    from spillover_graphlib.settings import Settings
    from spillover_jobs.spark.session import spark_session

    with spark_session(Settings()) as session:
        yield session


@pytest.fixture(scope="module", params=["Sail", "Spark"])
def engine(request):
    """Runs jobs on each engine in turn, to the end of the module. Elsewhere they run on Sail."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "Spark":
            request.getfixturevalue("spark")
            patch.setattr("spillover_jobs.spark.session._suits_sail", lambda *_: False)
        yield request.param


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """A bucket on a real S3 server on loopback, whose credentials are in the environment."""
    from tests.servers import s3_server

    with s3_server(tmp_path_factory.mktemp("s3")) as bucket:
        yield bucket


@pytest.fixture(params=["folder", "s3"])
def any_lake(request, tmp_path):
    root = tmp_path if request.param == "folder" else request.getfixturevalue("s3")
    return Lake(f"{root}/{uuid.uuid4().hex}")


@pytest.fixture(scope="session")
def ray_cluster():
    """The suite's one Ray cluster, which every launch with `training.workers` then finds."""
    from spillover_graphlib.settings.training import TrainingSettings
    from spillover_training.runtime.ray_session import ray_session

    with ray_session(TrainingSettings(workers=2)):
        yield
