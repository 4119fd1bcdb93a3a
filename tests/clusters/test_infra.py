"""The files in infra/ that no test here can deploy, each checked by its own tool."""

import json
import os
import sys

import pytest
import yaml

from tests.clusters.common import ROOT, command, made

pytestmark = pytest.mark.cluster

RECORDER = """#!{python}
import json, sys
with open({record!r}, "a") as file:
    print(json.dumps(sys.argv), file=file)
"""


def tool(name):
    return made(f".venv/infra/bin/{name}")


def test_the_cluster_yaml_fits_rays_schema():
    from ray.autoscaler._private.util import prepare_config, validate_config

    config = prepare_config(yaml.safe_load((ROOT / "infra/ray/cluster.yaml").read_text()))
    validate_config(config)
    assert config["max_workers"] == 2


def test_the_dockerfile_passes_hadolint(tmp_path):
    assert command([tool("hadolint"), ROOT / "infra/Dockerfile"], tmp_path / "log") == ""


def test_the_rayjob_fits_kuberays_schema():
    import jsonschema

    def closed(schema):
        """Kubernetes would drop a misspelt field without a word."""
        if not isinstance(schema, dict):
            return schema
        strict = {"additionalProperties": False} if schema.get("type") == "object" else {}
        inner = {key: closed(value) for key, value in schema.items()}
        return strict | inner if "properties" in schema else inner

    definition = yaml.safe_load(made(".venv/rayjobs.yaml").read_text())
    [version] = (each for each in definition["spec"]["versions"] if each["name"] == "v1")
    validator = jsonschema.Draft7Validator(closed(version["schema"]["openAPIV3Schema"]))
    job = yaml.safe_load((ROOT / "infra/ray/rayjob.yaml").read_text())
    validator.validate(job)
    assert not validator.is_valid(job | {"spec": job["spec"] | {"backofLimit": 1}})


def test_the_rayjobs_pods_fit_kubernetes_schema_and_its_script_is_in_the_image(tmp_path):
    job = yaml.safe_load((ROOT / "infra/ray/rayjob.yaml").read_text())["spec"]
    cluster = job["rayClusterSpec"]
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "node"}}
    groups = [cluster["headGroupSpec"], *cluster["workerGroupSpecs"]]
    (tmp_path / "pods.yaml").write_text(yaml.safe_dump_all(pod | g["template"] for g in groups))
    words = [tool("kubernetes-validate"), "--strict", tmp_path / "pods.yaml"]
    assert command(words, tmp_path / "log").count("passed for resource") == 2

    script = job["entrypoint"].split()[1].removeprefix("/opt/spillover/")
    assert f"!{script}\n" in (ROOT / "infra/Dockerfile.dockerignore").read_text()
    assert f"\nray=={cluster['rayVersion']}\n" in (ROOT / "constraints.txt").read_text()


def test_airflow_runs_the_nightly_steps_in_order(tmp_path):
    """The launchers only record their arguments; test_spark and test_ray run the real ones."""
    home, record = tmp_path / "our checkout", tmp_path / "record"
    submit, ray = home / "dist/spark/submit.sh", home / "infra/ray/submit.sh"
    for launcher in (submit, ray):
        launcher.parent.mkdir(parents=True)
        launcher.write_text(RECORDER.format(python=sys.executable, record=str(record)))
        launcher.chmod(0o755)
    dumps, lake = f"{home}/*", "s3://bucket/our lake"
    master, dashboard = "spark://127.0.0.1:7077", "http://127.0.0.1:8265"
    variables = {"home": home, "dumps": dumps, "lake": lake, "spark": master, "ray": dashboard}
    environment = {f"AIRFLOW_VAR_SPILLOVER_{k.upper()}": str(v) for k, v in variables.items()} | {
        "PATH": os.defpath,
        "AIRFLOW_HOME": str(tmp_path),
        "AIRFLOW__CORE__DAGS_FOLDER": str(ROOT / "infra/airflow"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
    }
    for words in (["db", "migrate"], ["dags", "test", "spillover_nightly"]):
        command([tool("airflow"), *words], tmp_path / "log", env=environment)

    on_spark = [str(submit), "--master", master, "--"]
    on_ray = [str(ray), dashboard]
    steps = [[*on_spark, "ingest", dumps], [*on_spark, "build"]]
    steps += [[*on_ray, name] for name in ("effects", "recommend", "policy", "report")]
    assert list(map(json.loads, record.read_text().splitlines())) == [
        [*step, "--lake", lake, "--set", "lake.wait_seconds=3600"] for step in steps
    ]
