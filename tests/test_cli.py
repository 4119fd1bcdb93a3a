"""The command line as a process: exit codes, messages and what it imports."""

import json
import os
import subprocess
import sys

import pytest

import spillover

TWEET = {
    "id_str": "1",
    "created_at": "Tue Apr 23 18:05:00 +0000 2019",
    "text": "A good day to #vote",
    "lang": "en",
    "user": {"id_str": "7", "screen_name": "someone"},
}
HEAVY = ("pyspark", "torch", "ray")


def command(*arguments, cwd, flags=(), **environment):
    return subprocess.run(
        [sys.executable, *flags, "-m", "spillover", *arguments],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "missing.json"], "missing.json"),
        (["run", "empty.json"], "empty"),
        (["run", "one.json", "--set", "build.cutof=2019-01-01"], "build.cutoff"),
        (["run", "one.json", "--config", "missing.yaml"], "missing.yaml"),
        (["run", "one.json", "--workers", "0"], "training.workers"),
        (["build"], "spillover ingest"),
        (["status"], "no lake"),
    ],
)
def test_bad_input_gets_one_message(tmp_path, arguments, cause):
    (tmp_path / "empty.json").touch()
    (tmp_path / "one.json").write_text(json.dumps(TWEET))
    result = command(*arguments, "--lake", "lake", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr
    assert len(result.stderr.splitlines()) == 1


@pytest.mark.skipif(os.path.isdir(f"{sys.prefix}/jvm"), reason="this environment has its own Java")
def test_small_dumps_need_no_java_and_what_does_gets_one_message(tmp_path):
    (tmp_path / "one.json").write_text(json.dumps(TWEET))
    (tmp_path / "users.csv").write_text("user_id\n5\n")
    bare = {"cwd": tmp_path, "PATH": "", "JAVA_HOME": ""}
    assert command("run", "one.json", "--lake", "lake", **bare).returncode == 0
    held = set(tmp_path.glob("lake/*"))
    result = command(
        "forget", "--users", "users.csv", "--lake", "lake", "--set", "spark.always=true", **bare
    )
    assert set(tmp_path.glob("lake/*")) == held
    assert result.returncode != 0
    assert "Java 17" in result.stderr
    assert len(result.stderr.splitlines()) == 1


def test_help_imports_no_engine(tmp_path):
    result = command("--help", cwd=tmp_path, flags=["-X", "importtime"])
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint(HEAVY)


def test_a_command_that_loaded_triton_exits_without_noise():
    pytest.importorskip("triton")
    script = "import triton; from spillover.cli import main; main()"
    result = subprocess.run([sys.executable, "-c", script, "--help"], capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")


def test_every_public_name_exists():
    assert all(callable(getattr(spillover, name)) for name in spillover.__all__)


def test_a_dump_without_retweets_is_told_why_and_still_reported(tmp_path, spark):
    tweets = (
        TWEET | {"id_str": str(day), "created_at": f"Tue Apr {day} 18:05:00 +0000 2019"}
        for day in range(10, 30)
    )
    (tmp_path / "dump").write_text("\n".join(map(json.dumps, tweets)))
    result = spillover.run(tmp_path / "dump", tmp_path / "lake")
    assert "no retweets" in result.summary
    assert all("declined" in result.facts[question] for question in ("effects", "policy"))
    assert "could not answer" in (tmp_path / "lake" / "report.html").read_text()
