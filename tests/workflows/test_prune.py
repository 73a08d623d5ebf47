import shutil

from tfseq.export.versions import read_manifest, versions, write_manifest
from tfseq.workflows.store.layout import Run
from tfseq.workflows.store.prune import prune_versions, pruning_artefacts


def test_old_versions_go_unless_they_are_the_last_trained_or_hold_a_foreign_file(exported, tmp_path):
    run = Run(tmp_path)
    for number in range(1, 10):
        version = shutil.copytree(exported, run.serving / str(number))
        shutil.copytree(exported, run.judged(number))
        write_manifest(version, read_manifest(version) | ({"refreshed_from": 6, "origin": 6} if number > 6 else {}))
    (run.serving / "1/variables/notes.txt").touch()
    (run.kept(2) / "notes.txt").touch()
    shutil.rmtree(run.serving / "3/assets.extra")
    run.kept(12).mkdir()
    prune_versions(run, keep=2)
    assert versions(run.serving) == [1, 2, 3, 5, 6, 8, 9]
    assert sorted(int(path.name) for path in run.models.iterdir()) == [1, 2, 3, 5, 6, 8, 9, 12]


def test_the_artefacts_of_the_last_two_runs_stay_and_so_does_a_foreign_file(tmp_path):
    run = Run(tmp_path)
    for number in range(4):
        with pruning_artefacts(run):
            (folder := run.pipeline / f"Trainer/model/{number}").mkdir(parents=True)
            (folder / "weights").touch()
            (run.pipeline / "metadata.sqlite").touch()
        (run.pipeline / "Trainer/model/0/mine").touch()
    left = {str(path.relative_to(run.pipeline / "Trainer/model")) for path in run.pipeline.glob("Trainer/model/**/*")}
    assert left == {"0", "0/mine", "2", "2/weights", "3", "3/weights"}
    assert (run.pipeline / "metadata.sqlite").exists()
