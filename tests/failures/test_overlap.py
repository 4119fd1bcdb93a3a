import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import spillover
from spillover_graphlib.errors import OperationError
from spillover_graphlib.lake import storage
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.lake.step import begin
from spillover_graphlib.schemas.build import NODES
from spillover_graphlib.settings import Settings


def test_writers_that_may_wait_take_turns_and_lose_nothing(any_lake):
    patient = Settings().updated({"lake": {"wait_seconds": 300, "lease_seconds": 24}})

    def count_on():
        with begin(any_lake, "build", patient) as step:
            step.append(NODES, [{"node": len(step.before.read(NODES))}])
            step.commit("")

    writers = [threading.Thread(target=count_on) for _ in range(4)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert sorted(any_lake.latest().read(NODES)["node"].to_pylist()) == [0, 1, 2, 3]
    assert [commit.sequence for commit in any_lake.commits()] == [1, 2, 3, 4]


def test_a_writer_whose_lease_was_taken_writes_no_more(s3):
    lake = Lake(f"{s3}/taken")
    with begin(lake, "build", Settings()) as step:
        step.append(NODES, [{"node": 1}])
        storage.write_bytes(lake.path("_lock"), b"another writer")
        for write in (lambda: step.append(NODES, [{"node": 2}]), lambda: step.commit("")):
            with pytest.raises(OperationError, match="Another writer took over"):
                write()
    assert (lake.commits(), lake.existing(NODES).version()) == ([], 1)
    assert storage.read_bytes(lake.path("_lock")) == b"another writer"


@pytest.mark.parametrize("command", ["maintain", "forget"])
def test_a_silent_cleaner_deletes_nothing_that_the_next_writer_committed(s3, monkeypatch, command):
    lake, file_sizes = Lake(f"{s3}/silent-{command}"), storage.file_sizes

    def build(node):
        with begin(lake, "build", Settings().updated({"lake.lease_seconds": 24})) as step:
            step.replace(NODES, [{"node": node}])
            step.commit("")

    def taken_over_first(folder, **options):
        if folder == lake.path(NODES.name):
            monkeypatch.undo()
            storage.write_bytes(lake.path("_lock"), b"free")
            with ThreadPoolExecutor() as other:
                other.submit(build, 2).result()
        return file_sizes(folder, **options)

    build(1)
    monkeypatch.setattr(storage, "file_sizes", taken_over_first)
    options = {"users": ["1"]} if command == "forget" else {}
    with pytest.raises(OperationError, match="Another writer took over"):
        getattr(spillover, command)(lake.uri, **options)
    assert lake.latest().read(NODES)["node"].to_pylist() == [2]
