import pytest

from tests.jobs.readers.samples import lines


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
