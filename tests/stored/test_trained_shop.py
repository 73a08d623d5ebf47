"""A GRU4Rec run folder of format 2, with a day set aside, is continued, rolled back and pruned."""

import shutil
import tarfile
from pathlib import Path

import pytest

from tfseq import InputError, Recommender
from tfseq.config import load_config
from tfseq.export.versions import read_manifest, versions
from tfseq.workflows.refresh import Blocking, refresh, roll_back
from tfseq.workflows.steps import release
from tfseq.workflows.steps.prepare import prepare
from tfseq.workflows.steps.review import Review
from tfseq.workflows.store.layout import Candidate, Run
from tfseq.workflows.train import train

NO_BLOCKS = Blocking(None, set(), set())


def unpacked(folder):
    with tarfile.open(Path(__file__).parent / "v2/trained-shop.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "shop"


@pytest.fixture(scope="module")
def continued(tmp_path_factory):
    folder = unpacked(tmp_path_factory.mktemp("stored"))
    shutil.copy(folder / "later/good.csv", folder / "days")
    config = load_config(folder / "config.yaml")
    return folder, train(config, prepare(config))


@pytest.fixture
def config(continued, tmp_path):
    folder = shutil.copytree(continued[0], tmp_path / "copy")
    return load_config(folder / "config.yaml", ["upkeep.keep_versions=2"])


def answer(folder, **filters):
    return Recommender.load(folder).recommend(["maps-1"], 1000, **filters)


def test_untouched_it_has_nothing_to_do_and_repeats_its_figures(tmp_path, command):
    folder = unpacked(tmp_path)
    result = command("evaluate", folder / "config.yaml", "--no-baselines", "--json")
    recorded = read_manifest(folder / "run/serving/1")["validation"]
    assert f'"predictions": {recorded["predictions"]},' in result.stdout, result.stderr
    result = command("train", folder / "config.yaml")
    assert (result.returncode, "Nothing to do" in result.stdout) == (0, True), result.stderr


def test_it_goes_on_warm_without_the_bad_day_or_a_file_of_its_sessions(continued):
    folder, outcome = continued
    assert (outcome.version, outcome.data.log.dropped["set_aside"]) == (2, 946)
    assert read_manifest(folder / "run/serving/2")["learnt"]["is_warm"]
    assert [file.name for file in folder.glob("run/set_aside*")] == ["set_aside.json"]


def test_a_rollback_passes_over_refreshes_keeps_the_blocks_and_stands(config, command):
    serving, file = config.output / "serving", config.output.with_name("config.yaml")
    expected = answer(serving / "1", exclude=["boots-1"])
    refresh(config, None, Blocking(None, {"boots-1"}, set()))
    assert "4, a copy of version 1" in command("rollback", file).stdout
    for _ in range(2):
        refresh(config, None, NO_BLOCKS)
    assert (answer(serving), versions(serving)) == (expected, [1, 2, 5, 6])
    assert "was rolled back" in command("train", file).stdout
    (file.parent / "days/late.csv").write_text("session_id,item_id,timestamp\n5,maps-1,2025-03-02 12:00:00\n")
    assert prepare(config).plan.case == "rolled_back"
    (file.parent / "days/late.csv").unlink()
    assert prepare(load_config(file, ["model.units=9"])).plan.trains
    with pytest.raises(InputError, match="no model that was trained before"):
        roll_back(config, None)
    assert roll_back(config, 2) == (7, 2)
    assert prepare(config).plan.case == "nothing_new"


def test_a_run_does_not_publish_over_a_rollback_that_came_in_between(continued, config, tmp_path):
    run, candidate = Run(config.output), Candidate(tmp_path / "candidate")
    shutil.copytree(run.serving / "2", candidate.final)
    shutil.copytree(run.kept(2), candidate.kept)
    review = Review(continued[1].validation, [], prepare(config).plan.live_origin)
    roll_back(config, None)
    assert (release.publish(candidate, config, review), run.live()) == (None, 3)

    # The next model replaces the restored one, so a rollback from it passes over the rejected one.
    review = Review(review.validation, [], prepare(config).plan.live_origin)
    refresh(config, None, NO_BLOCKS)
    assert release.publish(candidate, config, review) == 5
    assert roll_back(config, None) == (6, 1)
