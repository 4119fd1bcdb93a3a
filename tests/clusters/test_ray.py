"""infra/ray on two nodes that see neither each other's files nor each other's processes."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
import yaml
from deltalake import write_deltalake

from spillover_graphlib.lake import storage
from spillover_graphlib.lake.snapshot import Lake
from spillover_training.runtime.ray_session import loopback_environment
from tests.clusters import common
from tests.clusters.common import ROOT, command, files
from tests.servers import SECRET, listening, running, wait_for

pytestmark = pytest.mark.cluster

RAY = Path(sys.prefix, "bin", "ray")
SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
EFFECT = 2
ADDRESSES = {"head": "127.0.0.2", "worker": "127.0.0.3"}
SMALL = "--num-cpus=1 --object-store-memory=100000000"
OTHER_PORTS = "--min-worker-port=20000 --max-worker-port=20999 --dashboard-agent-listen-port=0"
PATIENT = {
    "RAY_raylet_start_wait_time_s": "300",
    "RAY_agent_register_timeout_ms": "300000",
    "RAY_worker_register_timeout_seconds": "300",
    "RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": "600",
}


def machine(disk, script, **options):
    """Runs a script with `disk` mounted over its parent, and ends all that it started."""
    return running(
        [
            *("unshare", "--mount", "--pid", "--kill-child", "--mount-proc", "bash", "-ec"),
            f"mount --bind {disk} {disk.parent}; cd {disk.parent}; {script}",
        ],
        disk / "machine.log",
        **options,
    )


def laptop_config(laptop):
    """cluster.yaml for one machine without a package index, where Ray is not yet running."""
    config = yaml.safe_load((ROOT / "infra/ray/cluster.yaml").read_text())
    config["provider"] |= {"head_ip": ADDRESSES["head"], "worker_ips": []}
    config["auth"] = {"ssh_user": "root", "ssh_private_key": str(laptop / ".ssh/spillover")}
    config["setup_commands"][:-1] = [f"ln -s {sys.prefix} ~/spillover/venv"]
    for role, options in (("head", SMALL), ("worker", f"{SMALL} {OTHER_PORTS}")):
        key = f"{role}_start_ray_commands"
        config[key] = [f"{config[key][-1]} --node-ip-address={ADDRESSES[role]} {options}"]
    (laptop / "cluster.yaml").write_text(yaml.safe_dump(config))
    return config


@pytest.fixture(scope="module")
def cluster(s3, tmp_path_factory):
    """A head that `ray up` starts through SSH, and a second node from the YAML's own command."""
    if not (os.environ.get("SPILLOVER_TEST_ISOLATED") and SSHD and shutil.which("rsync")):
        pytest.skip("needs sshd, rsync, and root's `make test-clusters`")
    common.made("dist/ray")
    laptop = tmp_path_factory.mktemp("laptop")
    for folder in (".ssh", ".config/spillover"):
        (laptop / folder).mkdir(parents=True)
    aws = "".join(f"export {k}={v}\n" for k, v in os.environ.items() if k.startswith("AWS_"))
    (laptop / ".config/spillover/aws.sh").write_text(aws)
    config = laptop_config(laptop)

    def environment(disk, home):
        kept = {key: os.environ[key] for key in ("PATH", "PYTHONPATH") if key in os.environ}
        places = dict.fromkeys(("HOME", "TMPDIR", "RAY_TMPDIR"), str(home))
        variables = loopback_environment(disk) | PATIENT | kept | places
        del variables["RAY_AUTH_TOKEN"]  # It travels as a file, as cluster.yaml says.
        return variables

    def ray(*words, **options):
        log = laptop / f"{len(list(laptop.glob('*.log')))}.log"
        return command([RAY, *words], log, env=environment(laptop, laptop), cwd=ROOT, **options)

    # Ray's sockets need a short path.
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        home = Path(name)
        head, worker = home / "head", home / "worker"
        head.mkdir()
        worker.mkdir()
        for key in (laptop / ".ssh/spillover", head / "host_key"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        shutil.copy(laptop / ".ssh/spillover.pub", head)
        variables = " ".join(f'"{k}={v}"' for k, v in environment(head, home).items())
        (head / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1\nHostKey {home}/host_key\nPidFile none\nStrictModes no\n"
            f"AuthorizedKeysFile {home}/spillover.pub\nPasswordAuthentication no\n"
            f"ListenAddress {ADDRESSES['head']}\nSetEnv {variables}\n"
        )
        sshd = f"mount -t tmpfs run /run; mkdir /run/sshd; {SSHD} -D -e -f {home}/sshd_config; exit"
        join = (
            f". ./aws.sh; . {shlex.quote(sys.prefix)}/bin/activate; "
            f"RAY_HEAD_IP={ADDRESSES['head']}; RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=1 "
            f"{config['worker_start_ray_commands'][0]}; touch joined; sleep infinity"
        )
        with machine(head, sshd):
            wait_for(lambda: listening(22))
            ray("get-auth-token", "--generate")
            ray("up", "--yes", "--no-config-cache", laptop / "cluster.yaml")
            shutil.copytree(laptop / ".ray", worker / ".ray")
            (worker / "aws.sh").write_text(aws)
            with machine(worker, join, env=environment(worker, home)) as node:
                wait_for(lambda: (worker / "joined").exists() or node.poll() is not None)
                assert node.poll() is None, (worker / "machine.log").read_text()
                yield SimpleNamespace(ray=ray, yaml=laptop / "cluster.yaml", disks=(head, worker))


@pytest.fixture(scope="module")
def study(s3):
    """The options of a confounded study on a ring, whose tables are on S3."""
    rng = np.random.default_rng(0)
    ids, age = np.arange(600), rng.normal(size=600)
    treated = rng.random(600) < 1 / (1 + np.exp(-age))
    outcome = EFFECT * treated + 2 * age + rng.normal(0, 0.3, 600)
    units = pa.table({"id": ids, "age": age, "treated": treated, "outcome": outcome})
    write_deltalake(f"{s3}/units", units, storage_options=storage.s3_options())
    ring = "".join(f"{unit},{(unit + 1) % 600}\n" for unit in ids)
    storage.write_bytes(f"{s3}/edges.csv", f"source,target\n{ring}".encode())
    return (
        f"effects --units {s3}/units --edges {s3}/edges.csv --treatment treated --outcome outcome "
        "--workers 2 --set effects.epochs=3 --set effects.folds=2 "
        "--set training.checkpoint_seconds=0"
    ).split()


def job_submit(cluster, *words, **options):
    where = ("--address", "http://127.0.0.1:8265", "--working-dir", "infra/ray")
    return cluster.ray("job", "submit", *where, "--", "python", "job.py", *words, **options)


def test_ray_submit_and_ray_job_submit_train_on_both_nodes(cluster, study, s3):
    first, second, checkpoints = f"{s3}/ray-submit", f"{s3}/ray-job", set()
    script = ("submit", "--no-config-cache", cluster.yaml, "infra/ray/job.py", "--")
    cluster.ray(
        *(*script, *study, "--lake", first),
        watch=lambda: checkpoints.update(files(f"{first}/_checkpoints")),
    )
    job_submit(cluster, *study, "--lake", second)

    assert any(path.endswith(".safetensors") for path in checkpoints)
    one, two = (Lake(lake).last("effects").facts for lake in (first, second))
    assert one["estimate"] == two["estimate"] == pytest.approx(EFFECT, abs=0.2)
    for disk in cluster.disks:
        logs = [log for log in disk.glob("ray/session_2*/logs/**/*") if log.is_file()]
        said = [log.read_text(errors="replace") for log in logs]
        assert sum(":actor_name:RayTrainWorker" in text for text in said) >= 2
        assert not any(SECRET in text for text in said)
    common.assert_no_secret(second)


def test_a_refused_command_fails_the_job_with_its_message(cluster, s3):
    output = job_submit(cluster, "status", "--lake", f"{s3}/nowhere", status=1)
    assert "Error: There is no lake at" in output
