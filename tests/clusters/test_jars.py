import os
import subprocess
import sys

from spillover_jobs.jars import fetch_jars

JARS = [sys.executable, "-m", "spillover_jobs.jars"]


def test_the_jars_are_listed_as_spark_submit_takes_them():
    listed = subprocess.run(JARS, capture_output=True, text=True, check=True).stdout
    assert listed.strip().split(",") == list(map(str, fetch_jars()))


def test_a_mirror_without_the_s3_connector_gets_one_message(tmp_path):
    for jar in fetch_jars():
        (tmp_path / jar.name).symlink_to(jar)
    mirror = os.environ | {"SPILLOVER_MAVEN": (tmp_path / "empty").as_uri()}
    done = subprocess.run([*JARS, "--s3", tmp_path], capture_output=True, text=True, env=mirror)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("Error: Cannot fetch hadoop-aws")
