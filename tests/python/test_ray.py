"""On a real cluster of two nodes on this machine."""

import os
import signal
import threading
import time

import numpy as np
import pytest
from frameworks import need
from support import ROOT, call, room, save_ply, scores_of

import pointmill

pytestmark = [
    pytest.mark.xdist_group("ray"),
    pytest.mark.filterwarnings("ignore::pointmill.ResultWarning"),
]


@pytest.fixture(scope="module")
def ray(tmp_path_factory):
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    os.environ.update(RAY_worker_niceness="0")  # Or other tests starve the workers.
    ray = need("ray")
    from ray.cluster_utils import Cluster

    import pointmill.ray  # noqa: F401

    node = {
        "num_cpus": 1,
        "num_gpus": 0,
        "object_store_memory": 100 << 20,
        "node_ip_address": "127.0.0.1",
    }
    # Without this file a head node asks the clouds' metadata services where it is, stats or not.
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))  # Until the end, since the nodes' token is kept there too.
        cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
        cluster.add_node(**node)
        ray.init(address=cluster.address, _node_ip_address="127.0.0.1", log_to_driver=False)
        ray.data.DataContext.get_current().wait_for_min_actors_s = 200  # So that both nodes work.
        yield ray
        ray.shutdown()
        cluster.shutdown()


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


def labellers(ray):
    actors = ray._private.state.actors().values()
    return [
        each
        for each in actors
        if "_Labeller" in each["ActorClassName"] and each["State"] == "ALIVE"
    ]


def test_a_folder_with_a_worker_killed_midway(ray, tmp_path):
    model, scans, ours = ROOT / "examples/pointnet_s3dis", tmp_path / "scans", tmp_path / "ours"
    scans.mkdir()
    for number in range(12):
        save_ply(scans / f"{number}.ply", room(2000 + number)[number:])
    (scans / "broken.ply").write_text("ply\n")
    killed, nodes = [], set()

    def kill_a_busy_worker():
        deadline = time.monotonic() + 200
        while time.monotonic() < deadline and not killed:
            workers = labellers(ray)
            nodes.update(each["Address"]["NodeID"] for each in workers)
            if len(workers) == 2 and 0 < len(list(ours.glob("*.ply"))) < 12:
                killed.append(workers[0]["Pid"])
                os.kill(killed[0], signal.SIGKILL)
            time.sleep(0.02)

    threading.Thread(target=kill_a_busy_worker, daemon=True).start()
    with pytest.warns(pointmill.ResultWarning, match="broken.ply failed"):
        reports = pointmill.ray.label(model, scans, ours, seed=4)
    assert killed
    assert len(nodes) == 2
    assert [each.status for each in reports] == ["done"] * 12 + ["failed"]
    call("label", model, scans, "-o", tmp_path / "theirs", "--seed", 4, code=1)
    assert contents(ours) == contents(tmp_path / "theirs")

    (ours / "3.ply").unlink()
    reports = pointmill.ray.label(model, scans, ours, seed=4, resume=True)
    assert [each.name.stem for each in reports if each.status == "done"] == ["3"]
    assert contents(ours) == contents(tmp_path / "theirs")


def test_whole_objects(ray, regressor, tmp_path):
    scans = tmp_path / "scans"
    scans.mkdir()
    for number in range(3):
        save_ply(scans / f"{number}.ply", room(300 + number))
    pointmill.ray.label(pointmill.load(regressor, device="cpu"), scans, tmp_path / "ours")
    call("label", regressor, scans, "-o", tmp_path / "theirs")
    assert contents(tmp_path / "ours") == contents(tmp_path / "theirs") != {}
    with pytest.raises(pointmill.Error, match="no GPU"):
        pointmill.ray.label(regressor, scans, tmp_path / "ours", device="cuda")
    with pytest.raises(TypeError, match="unit"):
        pointmill.ray.label(regressor, scans, tmp_path / "ours", unit="mm")


def test_map_batches(ray, model):
    sizes = [8, 8, 8, 5, 9, 30]
    clouds = [np.random.default_rng(size).normal(size=(size, 9)) for size in sizes]
    rows = ray.data.from_items(
        [{"points": cloud, "id": id} for id, cloud in enumerate(clouds)], override_num_blocks=2
    )
    scored = rows.map_batches(
        pointmill.ray.Predictor,
        fn_constructor_args=(pointmill.ray.SharedEngine(model),),
        compute=ray.data.ActorPoolStrategy(size=1),
        batch_size=3,
    ).take_all()
    assert len(scored) == len(clouds)
    for row in scored:
        np.testing.assert_allclose(row["scores"], scores_of(clouds[row["id"]]), atol=1e-5)


def test_the_docs(ray, run_page):
    names = run_page("docs/clusters.md")
    assert [report.status for report in names["reports"]] == ["done", "done"]
    assert sorted(row["scores"].shape for row in names["rows"]) == [(900, 13), (4096, 13)]
