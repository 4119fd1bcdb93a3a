import pytest

from spillover_graphlib.settings.read import ReadSettings
from spillover_graphlib.tabular import read_table


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Read text or bytes as a file; keywords go to the settings or to `read_table`."""
    path = tmp_path_factory.mktemp("tabular") / "table.csv"

    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        stated = {key: options.pop(key) for key in ReadSettings.model_fields if key in options}
        return read_table(path, ReadSettings(**stated), **options)

    return read


@pytest.fixture(scope="session")
def column(read):
    """Read cells as the column `x` of a tab-separated file, and return its values."""

    def column(*cells, **options):
        rows = "".join(f"r{at}\t{cell}\n" for at, cell in enumerate(cells))
        values = read(f"id\tx\n{rows}", required=["id", "x"], **options)["x"]
        return values.astype(object).where(values.notna(), None).tolist()

    return column
