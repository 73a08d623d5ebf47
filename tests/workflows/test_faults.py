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


def run_with_faults(config, faults, wrapper=()):
    """What each run did, by its fault, and what the folder holds after a last run without any."""
    words = [*wrapper, sys.executable, "-m", "tests.workflows.faulty_runs", config, *faults]
    *runs, end = map(json.loads, subprocess.check_output(words, text=True, cwd=Path(__file__).parents[2]).splitlines())
    return {run["fault"]: run for run in runs}, end


def assert_ends_as(end, undisturbed):
    metrics = json.loads((undisturbed / "metrics.json").read_text())
    for part in ("validation", "test", "samples"):
        assert end["metrics"][part] == metrics[part]
    for name, epochs in metrics["training"].items():
        assert [epoch["loss"] for epoch in end["metrics"]["training"][name]] == [epoch["loss"] for epoch in epochs]
    assert not [name for name in end["left"] if "checkpoints" in name or ".incoming" in name]


@pytest.fixture(scope="module")
def config(tmp_path_factory, write_project):
    config = write_project(tmp_path_factory.mktemp("faults"))
    config.write_text(
        "model: {type: transitions}\ndata: {events: clicks.csv, test_events: test.parquet}\noutput: disk/run"
    )
    return config


@pytest.fixture(scope="module")
def undisturbed(config, command, transitions):
    output = config.parent / "undisturbed"
    result = command("train", config, "--set", f"output={output}")
    assert result.returncode == 0, result.stderr
    return output


@pytest.fixture(scope="module")
def runs(config):
    disk = config.parent / "disk"
    disk.mkdir()
    if subprocess.run([*SMALL_DISK, disk, "true"], check=False).returncode == 0:
        return run_with_faults(config, FAULTS, [*SMALL_DISK, disk])
    return run_with_faults(config, [fault for fault in FAULTS if fault.startswith("kill")])


@pytest.mark.parametrize("fault", FAULTS)
def test_serving_holds_only_whole_versions(runs, undisturbed, fault):
    if not (run := runs[0].get(fault)):
        pytest.skip("this user cannot mount a small disk")
    assert run["code"] == (-9 if fault.startswith("kill") else 1), run["said"]
    assert ("the disk is full" in run["said"], "Traceback" in run["said"]) == (fault.startswith("fill"), False)
    served = undisturbed / "serving/1"
    whole = sorted(str(file.relative_to(served)) for file in served.rglob("*"))
    assert [name.split("/", 2)[2] for name in run["served"]] == (whole if fault.endswith("report") else [])


def test_the_next_run_resumes_and_ends_with_the_model_of_an_undisturbed_one(runs, undisturbed):
    by_fault, end = runs
    assert "Resuming from a checkpoint, after" in by_fault["kill:judged export"]["said"]
    assert "with both models trained" in by_fault["kill:publishing"]["said"]
    assert (by_fault["none"]["code"], "stays live" in by_fault["none"]["said"]) == (0, True)
    assert_ends_as(end, undisturbed)


@pytest.mark.slow
def test_gru4rec_resumes_within_a_stage_and_after_one(project, write_project, tmp_path):
    by_fault, end = run_with_faults(write_project(tmp_path), ["kill:first epochs", "kill:judged export"])
    assert "Resuming from a checkpoint, after" in by_fault["kill:judged export"]["said"]
    assert "Resuming from a checkpoint, after" in by_fault["none"]["said"]
    assert_ends_as(end, project.parent / "run")
