import pytest

from spillover_jobs.ingest import tasks
from tests.readers.samples import lines


@pytest.fixture(scope="module", params=["in this process", "on Spark"])
def engine(request):
    """Where an ingest's tasks run, whether or not another test has started Spark."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "on Spark":
            request.getfixturevalue("spark")
        else:
            patch.setattr(tasks, "_has_session", lambda: False)
        yield


@pytest.fixture
def dumps(tmp_path):
    folder = tmp_path / "dumps"
    folder.mkdir()
    return folder


@pytest.fixture
def write(dumps):
    def write(name, *records):
        (dumps / name).write_bytes(lines(*records))
        return dumps / name

    return write
