import pytest

from spillover_graphlib.settings import Settings
from spillover_jobs.readers.files import read_file
from spillover_jobs.readers.findings import Findings


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Reads bytes, or a path, with settings given as `section__name=value`."""
    scratch = tmp_path_factory.mktemp("dumps") / "dump"

    def read(content, **overrides):
        if isinstance(content, bytes):
            scratch.write_bytes(content)
            content = scratch
        settings = Settings().updated({k.replace("__", "."): v for k, v in overrides.items()})
        findings = Findings()
        read_file(str(content), settings, findings)
        return findings

    return read
