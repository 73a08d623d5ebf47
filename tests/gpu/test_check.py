import os

import pytest

from tfseq.cli import gpu_trial
from tfseq.cli.gpu_trial import Comparison, Serving, Training
from tfseq.client import Answer
from tfseq.errors import TfseqError

ANSWER = Answer(["a", "b", "c"], [3.0, 2.0, 1.0], "ok")
SOUND = Comparison(
    Training("GPU:0 (NVIDIA L4)", 0.30, 9), Training("CPU", 0.31, 20), Serving([ANSWER], 4096), Serving([ANSWER], 0)
)


def served(items, scores, status="ok"):
    return {"card_serving": Serving([Answer(list(items), scores, status)], 4096)}


@pytest.mark.parametrize(
    ("change", "objection"),
    [
        ({"card_training": Training("CPU", 0.30, 9)}, "did not train on the GPU"),
        ({"card_serving": Serving([ANSWER], 0)}, "not served from the GPU"),
        ({"card_training": Training("GPU:0", 0.25, 9)}, "MRR differs"),
        (served("abc", [3.01, 2.0, 1.0]), "scores differ"),
        (served("bac", [3.0, 2.0, 1.0]), "scores differ"),
        (served("adc", [3.0, 2.0, 1.0]), "scores differ"),
        (served("ab", [3.0, 2.0]), "scores differ"),
        (served("abc", [3.0, float("nan"), 1.0]), "scores differ"),
        (served("abc", [3.0, 2.0, 1.0], "unknown_history"), "scores differ"),
    ],
)
def test_a_card_that_differs_from_the_cpu_is_objected_to(change, objection):
    [found] = SOUND._replace(**change).objections()
    assert objection in found


def test_rounding_and_a_tie_at_the_end_of_the_list_pass():
    assert SOUND._replace(**served("abd", [3.00001, 2.0, 1.00001])).objections() == []


def test_a_part_that_crashes_leaves_its_log(tmp_path):
    with pytest.raises(TfseqError, match=r"part\.log"):
        gpu_trial._in_new_process(tmp_path / "part.log", False, os._exit, 1)
    assert "BrokenProcessPool" in (tmp_path / "part.log").read_text()


def test_without_a_card_the_command_refuses(command, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(gpu_trial, "usual_device", lambda _: "CPU")
    result = command("check-gpu")
    assert result.returncode == 2
    assert "no GPU to check" in result.stderr
