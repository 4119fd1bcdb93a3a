"""The manual's commands and examples, run as written, and the main job that they start with."""

import json
import re
import shlex
from contextlib import chdir
from pathlib import Path

import polars
import pytest
from deltalake import DeltaTable
from typer.testing import CliRunner

import spillover
from spillover.cli import app
from spillover_graphlib.schemas import TABLES
from tools import reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    text = (ROOT / "docs" / page).read_text()
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def follow(page, folder):
    """Run a page's shell and Python blocks in order; return the outputs and the variables."""
    outputs, variables = [], {}
    with chdir(folder):
        for language, code in blocks(page):
            if language == "python":
                exec(code, variables)
            for line in code.replace("\\\n", "").splitlines() if language == "sh" else ():
                result = CliRunner().invoke(app, shlex.split(line)[1:], catch_exceptions=False)
                assert result.exit_code == 0, f"{line}\n{result.output}"
                outputs.append(result.stdout)
    return outputs, variables


@pytest.fixture(scope="module")
def tutorial(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorial")
    return folder, follow("tutorial.md", folder)[0]


@pytest.fixture
def demo(tutorial):
    return spillover.open_lake(tutorial[0] / "demo" / "lake")


def test_the_interval_covers_the_planted_effect_and_not_the_naive_one(tutorial, demo):
    truth = json.loads((tutorial[0] / "demo" / "dumps" / "truth.json").read_text())
    effects = demo.read("effects").to_pandas()
    [found] = effects[effects.headline & (effects.study == "all")].itertuples()
    assert 0 < found.ci_low < truth["effect"] < found.ci_high < truth["difference_in_means"]
    assert found.units == truth["units"]


def test_every_user_has_a_list(demo):
    lists = demo.read("recommendations").to_pandas().groupby("user_id")["rank"].max()
    assert set(lists.index) == set(demo.read("users")["user_id"].to_pylist())
    assert (lists == 20).all()


def test_a_named_run_leaves_the_default_one(demo):
    shares = demo.read("policy_values").to_pandas().query("policy == 'all'").groupby("run_name").p
    assert set(shares.get_group("quarters")) == {0.25, 0.75}
    assert shares.get_group("tweets").nunique() > 2


def test_unchanged_input_is_not_ingested_or_built_again(demo):
    assert [len(demo.read(table)) for table in ("ingests", "builds")] == [1, 1]


def test_other_readers_open_every_table(demo):
    for name, table in TABLES.items():
        delta = DeltaTable(demo.lake.path(name))
        assert delta.protocol().min_reader_version == 1
        frame = polars.read_delta(demo.lake.path(name))
        assert (frame.columns, len(frame)) == (table.schema.names, len(demo.read(name)))


def test_the_report_shows_every_answer(tutorial):
    for lake in ("lake", "own"):
        page = (tutorial[0] / "demo" / lake / "report.html").read_text()
        assert all(part in page for part in ("Effects", "Recommendations", "Policy"))


def test_the_python_page(tutorial):
    found = follow("python.md", tutorial[0])[1]
    [headline] = found["estimates"].query("headline").itertuples()
    assert headline.ci_low < 3 < headline.ci_high
    assert "Unadjusted & Given age" in found["latex"]
    assert len(found["best"]) == found["data"].num_nodes == 10_000
    assert found["embeddings"].shape[1] == 32


def test_the_tables_page(tutorial, demo, spark):
    assert len(follow("tables.md", tutorial[0])[1]["edges"]) > 0
    queries = [code for language, code in blocks("tables.md") if language == "sql"]
    assert queries
    for query in queries:
        assert spark.sql(query.replace("LAKE", demo.lake.uri)).head() is not None, query


def test_generated_pages_are_current():
    assert {path: path.read_text() for path in reference.pages()} == reference.pages(), "make docs"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_settings_exist(page):
    text = page.read_text()
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    known = {key for key, _ in reference.documented_fields()}
    sections = "|".join({key.split(".")[0] for key in known} - {"spark", "lake"})
    for key in re.findall(rf"(?:`|--set '?)((?:{sections})\.(?!md|py|json|csv|yaml)\w+)", text):
        assert any(name == key or name.startswith(f"{key}.") for name in known), key
