"""infra/ray on two nodes that see neither each other's files nor each other's processes."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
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
    config["file_mounts"].pop("~/spillover/dist")
    config["setup_commands"][:-1] = [f"ln -s {sys.prefix} ~/spillover/venv"]
    for role, options in (("head", SMALL), ("worker", f"{SMALL} {OTHER_PORTS}")):
        key = f"{role}_start_ray_commands"
        config[key] = [f"{config[key][-1]} --node-ip-address={ADDRESSES[role]} {options}"]
    (laptop / "cluster.yaml").write_text(yaml.safe_dump(config))
    return config


@pytest.fixture(scope="module")
def cluster(s3, tmp_path_factory):
    """A head that `ray up` starts through SSH. A second node can join by the YAML's own command."""
    if not (os.environ.get("SPILLOVER_TEST_ISOLATED") and SSHD and shutil.which("rsync")):
        pytest.skip("needs root's `make test-clusters` or `make test-ray-submit`")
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

    def run(*words, **options):
        log = laptop / f"{len(list(laptop.glob('*.log')))}.log"
        return command(words, log, env=environment(laptop, laptop), cwd=ROOT, **options)

    ray = partial(run, RAY)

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
        # The server needs an account and an empty folder, in which it drops its privileges.
        (head / "passwd").write_text(Path("/etc/passwd").read_text() + "sshd:x:65533:65533::/:\n")
        sshd = (
            "mount --bind passwd /etc/passwd; mount -t tmpfs run /run; "
            f"mkdir -p /run/sshd /var/empty; {SSHD} -D -e -f {home}/sshd_config; exit"
        )
        join = (
            f". ./aws.sh; . {shlex.quote(sys.prefix)}/bin/activate; "
            f"RAY_HEAD_IP={ADDRESSES['head']}; RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=1 "
            f"{config['worker_start_ray_commands'][0]}; touch joined; sleep infinity"
        )

        @contextmanager
        def second_node():
            shutil.copytree(laptop / ".ray", worker / ".ray", dirs_exist_ok=True)
            (worker / "aws.sh").write_text(aws)
            (worker / "joined").unlink(missing_ok=True)
            with machine(worker, join, env=environment(worker, home)) as node:
                wait_for(lambda: (worker / "joined").exists() or node.poll() is not None)
                assert node.poll() is None, (worker / "machine.log").read_text()
                yield node

        def submit(*words, **options):
            script = ("--no-config-cache", laptop / "cluster.yaml", "infra/ray/job.py")
            return ray("submit", *script, "--", *words, **options)

        def job_submit(*words, **options):
            return run("infra/ray/submit.sh", "http://127.0.0.1:8265", *words, **options)

        with machine(head, sshd):
            wait_for(lambda: listening(22))
            ray("get-auth-token", "--generate")
            ray("up", "--yes", "--no-config-cache", laptop / "cluster.yaml")
            yield SimpleNamespace(
                submit=submit, job_submit=job_submit, second_node=second_node, disks=(head, worker)
            )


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
        "--set effects.epochs=3 --set effects.folds=2 "
        "--set training.checkpoint_seconds=0"
    ).split()


def test_ray_submit_trains_on_the_cluster(cluster, study, s3):
    without_graph = [word for word in study if "edges" not in word]  # It is quicker.
    output = cluster.submit(*without_graph, "--lake", f"{s3}/one-node")
    assert "Effect of treated on outcome" in output
    assert Lake(f"{s3}/one-node").last("effects").facts["estimate"] == pytest.approx(
        EFFECT, abs=0.2
    )
    logs = cluster.disks[0].glob("ray/session_2*/logs/worker-*.out")
    assert any(":actor_name:RayTrainWorker" in log.read_text() for log in logs)


def test_both_ways_of_submitting_train_on_both_nodes(cluster, study, s3):
    first, second, checkpoints = f"{s3}/ray-submit", f"{s3}/ray-job", set()
    with cluster.second_node():
        cluster.submit(
            *(*study, "--workers", "2", "--lake", first),
            watch=lambda: checkpoints.update(files(f"{first}/_checkpoints")),
        )
        cluster.job_submit(*study, "--workers", "2", "--lake", second)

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
    output = cluster.job_submit("status", "--lake", f"{s3}/nowhere", status=1)
    assert "Error: There is no lake at" in output


def test_losing_a_node_for_good_ends_the_command_with_a_message(cluster, study, s3):
    lake, brief = f"{s3}/lost-node", ("--set", "training.wait_seconds=20")
    with cluster.second_node() as node:

        def lose_it_while_training():
            if node.poll() is None and ".safetensors" in str(files(f"{lake}/_checkpoints")):
                node.kill()

        words = *study, "--workers", "2", *brief, "--lake", lake
        output = cluster.submit(*words, watch=lose_it_while_training, status=1)
    assert "had no room for 2 workers" in output
    assert storage.read_bytes(f"{lake}/_lock") == b"free"
