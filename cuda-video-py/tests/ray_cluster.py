"""Ray Data on two nodes. `ci/test ray` runs this, with no network but loopback."""

import os
import signal

import numpy
import pytest
import ray
from ray.cluster_utils import Cluster

from cuda_video import Clips
from cuda_video.ray import read_clips

OPTIONS = {"width": 8, "height": 6, "device": "emulator", "batch_size": 1, "actors": 2}


@pytest.fixture(scope="module", autouse=True)
def cluster():
    node = {"num_cpus": 2, "object_store_memory": 100 << 20, "node_ip_address": "127.0.0.1"}
    nodes = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    nodes.add_node(**node)
    ray.init(address=nodes.address, _node_ip_address="127.0.0.1")
    yield
    ray.shutdown()
    nodes.shutdown()


def test_every_file_counts_once_though_an_actor_is_killed(clip, tmp_path):
    def make_model():
        (tmp_path / f"node-{ray.get_runtime_context().get_node_id()}").touch()
        seen = []

        def model(batch):
            seen.append(batch)
            if len(seen) == 11 and not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return (numpy.asarray(batch).mean((2, 3, 4)) * 219 / 4).round()

        return model

    rows = [{"id": n, "path": "missing.mp4" if n % 10 == 3 else str(clip)} for n in range(64)]
    dataset = ray.data.from_items(rows, override_num_blocks=8)
    done = read_clips(dataset, Clips(2), make_model=make_model, **OPTIONS).take_all()
    assert (tmp_path / "killed").exists() and len(list(tmp_path.glob("node-*"))) == 2
    assert sorted(row["id"] for row in done) == list(range(64))
    for row in done:
        if row["id"] % 10 == 3:
            assert "missing.mp4" in row["error"] and row["output"] is None
        else:
            assert (row["error"], list(row["output"])) == ("", [12, 37])


def test_bytes_become_arrays(clip, numbers):
    rows = [{"id": 0, "bytes": b"not a video"}, {"id": 1, "bytes": clip.read_bytes()}]
    done = read_clips(ray.data.from_items(rows), Clips(2), column="bytes", **OPTIONS).take_all()
    bad, good = sorted(done, key=lambda row: row["id"])
    assert "not a video" in bad["error"] and bad["output"] is None
    assert numbers(good["output"]) == [12, 37] and "bytes" not in good
