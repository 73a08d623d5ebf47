"""One folder whose run is killed at each stage, or finds its disk full, until a last run ends it."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

FAULTS = [
    *("kill:reading", "kill:first epochs", "fill:judged export", "kill:judged export", "fill:final training"),
    *("kill:review", "fill:publishing", "kill:publishing", "fill:report", "kill:report"),
]
SMALL_DISK = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=16m,nr_inodes=500 none "$0" && exec "$@"']


@pytest.fixture(scope="module")
def runs(tmp_path_factory, write_project):
    config = write_project(folder := tmp_path_factory.mktemp("faults"))
    (disk := folder / "disk").mkdir()
    config.write_text(config.read_text().replace("output: run", "output: disk/run"))
    can_mount = subprocess.run([*SMALL_DISK, disk, "true"], check=False).returncode == 0
    faults = [fault for fault in FAULTS if can_mount or fault.startswith("kill")]
    words = [*[*SMALL_DISK, disk] * can_mount, sys.executable, Path(__file__).with_name("faulty_runs.py"), config]
    *runs, end = map(json.loads, subprocess.check_output([*words, *faults], text=True).splitlines())
    return {run["fault"]: run for run in runs}, end


@pytest.mark.parametrize("fault", FAULTS)
def test_serving_holds_only_whole_versions(runs, project, fault):
    if not (run := runs[0].get(fault)):
        pytest.skip("this user cannot mount a small disk")
    assert run["code"] == (-9 if fault.startswith("kill") else 1), run["said"]
    assert ("the disk is full" in run["said"], "Traceback" in run["said"]) == (fault.startswith("fill"), False)
    served = project.parent / "run/serving/1"
    whole = sorted(str(file.relative_to(served)) for file in served.rglob("*"))
    assert [name.split("/", 2)[2] for name in run["served"]] == whole * fault.endswith("report")


def test_the_next_run_resumes_and_ends_with_the_model_of_an_undisturbed_one(runs, project):
    by_fault, end = runs
    assert "Resuming from a checkpoint, after" in by_fault["kill:judged export"]["said"]
    assert "with both models trained" in by_fault["kill:publishing"]["said"]
    assert (by_fault["none"]["code"], "stays live" in by_fault["none"]["said"]) == (0, True)
    undisturbed = json.loads((project.parent / "run/metrics.json").read_text())
    for part in ("validation", "test", "samples"):
        assert end["metrics"][part] == undisturbed[part]
    for name, epochs in undisturbed["training"].items():
        assert [epoch["loss"] for epoch in end["metrics"]["training"][name]] == [epoch["loss"] for epoch in epochs]
    assert not [name for name in end["left"] if "checkpoints" in name or ".incoming" in name]
