"""The block list. tests/cli/test_news.py refreshes articles and reads."""

import shutil
from pathlib import Path

import pytest
import tensorflow as tf

from tfseq import InputError, ModelRefusedError, Recommender
from tfseq.config import load_config
from tfseq.data.reading.id_lists import read_ids, refuse_whole_rows
from tfseq.data.settings import LogSettings
from tfseq.export import blocking
from tfseq.export.labels import move_label
from tfseq.export.versions import read_manifest
from tfseq.workflows.refresh import Blocking, refresh
from tfseq.workflows.steps.prepare import prepare
from tfseq.workflows.train import train

AWKWARD = "=a b\nø"


def everything_shown(folder):
    recommender = Recommender.load(folder)
    ids = [item.decode() for item in recommender.ranker.ids.numpy()]
    answers = [
        recommender.recommend(history, 1000, candidates=named) for history in ([], ids[:1]) for named in (None, ids)
    ]
    return {item for answer in answers for item in answer.items}, set(ids)


def stepped(folder, state):
    ranker = Recommender.load(folder).ranker
    answer = ranker.step(*(tf.constant([value]) for value in (state, "", "", "", 1)))
    return {name: values.numpy()[0] for name, values in answer.items()}


@pytest.mark.slow
def test_a_block_list_holds_for_older_and_later_versions_until_it_is_lifted(project_copy, command):
    config = load_config(file := project_copy)
    serving = config.output / "serving"
    state = stepped(serving, "")["state"]
    result = command("refresh", file, "--block", "007", "--block", AWKWARD, "--block", "not yet sold")
    assert "3 blocked ids, 1 of them unknown" in result.stdout, result.stderr
    assert stepped(serving, state)["status"] == b"empty_history"
    changed = load_config(file, ["model.rerank=false", "gate.max_drop=1"])
    train(changed, prepare(changed))
    assert refresh(config, None, Blocking(None, {"NA"}, {"007"}))[0] == 4
    for version in "134":
        shown, ids = everything_shown(serving / version)
        assert ids - shown == {"NA", AWKWARD}
        assert read_manifest(serving / version)["validation"]["figures"]["model"]["mrr"] > 0

    with pytest.raises(ModelRefusedError, match="recommends nothing"):
        refresh(config, None, Blocking(ids, set(), set()))
    with pytest.raises(ModelRefusedError, match="from only 10 items"):
        refresh(config, None, Blocking(set(sorted(ids)[10:]), set(), set()))
    assert everything_shown(serving)[0] == shown
    assert "only by training" in command("refresh", file).stderr


def test_news_obeys_it_in_every_signature_and_beside_a_version_that_does_not(rare_exported, tmp_path):
    free = Recommender.load(rare_exported)
    first, second, *_ = free.recommend([]).items
    copy = shutil.copytree(rare_exported, tmp_path / "copy")
    assert blocking.block(copy, [first]) == 1
    assert first not in everything_shown(copy)[0]
    lists = [tf.constant([text]) for text in ("", f"{first}\t{second}", "", "", "")]
    blocked = Recommender.load(copy)
    assert (blocked.ranker.score_live(*lists)["scores"] > tf.float32.min).numpy().tolist() == [[False, True]]
    assert free.recommend([]).items[0] == first


def test_a_run_of_format_1_takes_a_block_list(tmp_path):
    stored = Path(__file__).parents[1] / "stored/v1"
    shutil.copytree(stored / "export", tmp_path / "run/serving/1")
    (tmp_path / "run/models/1").mkdir(parents=True)
    shutil.copy(stored / "paper-2018.keras", tmp_path / "run/models/1/model.keras")
    (tmp_path / "c.yaml").write_text("data: {events: none}\noutput: run")
    best = Recommender.load(tmp_path / "run").recommend(["maps-1"], 3).items
    refresh(load_config(tmp_path / "c.yaml"), None, Blocking({best[0]}, set(), set()))
    assert Recommender.load(tmp_path / "run").recommend(["maps-1"], 2).items == best[1:]


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("007\r\n\r\n a b \r\nx,y\r\n", {"007", "a b", "x,y"}),
        ("\ufeffSold out\nreason;Product ID\ngone;007\n", {"007"}),
        ("id\n7\n", {"7"}),
        ("id", set()),
        ("SKU 1001\nSKU 1002\nSKU 1003\n", {"SKU 1001", "SKU 1002", "SKU 1003"}),
        ("\nProduct ID\nSKU 1001\n", {"SKU 1001"}),
        ("boots-1\nmaps-2\nitem\ntents-3\n", {"boots-1", "maps-2", "item", "tents-3"}),
        ('{"sku": "007", "reason": "gone"}\n', {"007"}),
    ],
)
def test_a_list_of_ids_as_people_save_it(tmp_path, text, ids):
    (tmp_path / "ids.txt").write_bytes(text.encode())
    assert read_ids(tmp_path / "ids.txt", LogSettings()) == ids


@pytest.mark.parametrize(
    "text",
    [
        "code,reason\nboots-1,recalled\nmaps-3,recalled\n",
        "code\treason\nboots-1\trecalled\n",
        "boots-1 recalled\n",
        "reason\nrecalled\nsold out\n",
        "new-1;recalled\nnew-2;recalled\n",
        '["boots-1", "maps-3"]',
        '{"code": "boots-1", "reason": "recalled"}\n',
    ],
)
def test_rows_are_not_taken_for_ids_and_the_list_stays(project_copy, command, text):
    run, listed = project_copy.parent / "run", project_copy.parent / "list.txt"
    blocking.write_block_list(run / "blocked.json", ["007"])
    listed.write_text(text)
    result = command("refresh", project_copy, "--block-list", listed)
    assert (result.returncode, "--block-column" in result.stderr) == (2, True), result.stderr
    assert (blocking.read_block_list(run / "blocked.json"), (run / "serving/2").exists()) == ({"007"}, False)


def test_a_blocked_float_blocks_its_whole_number_in_a_labelled_version_too(project_copy):
    config = load_config(project_copy)
    move_label(config.output / "serving", "stable", 1)
    refresh(config, None, Blocking(None, {"7.0"}, set()))
    shown, ids = everything_shown(config.output / "serving/labelled")
    assert ids - shown == {"7"}


def test_a_named_column_is_read_and_lifted_blocks_are_told(project_copy, command):
    run, listed = project_copy.parent / "run", project_copy.parent / "list.csv"
    blocking.write_block_list(run / "blocked.json", ["007"])
    listed.write_text("Recalls\nreason,Code\nbroken,boots-1\n")
    result = command("refresh", project_copy, "--block-list", listed, "--block-column", "code")
    assert "1 lifted blocks" in result.stdout, result.stderr
    assert blocking.read_block_list(run / "blocked.json") == {"boots-1"}
    assert "no column 'ean'" in command("refresh", project_copy, "--block-list", listed, "--block-column", "ean").stderr


def test_a_damaged_block_list_is_not_taken_for_an_empty_one(tmp_path):
    (tmp_path / "ids.txt").touch()
    with pytest.raises(InputError, match="it is empty"):
        read_ids(tmp_path / "ids.txt", LogSettings())
    with pytest.raises(InputError, match="failed download"):
        refuse_whole_rows({"<html>", "502 Bad Gateway", "</html>"}, {"boots-1"})
    (tmp_path / "blocked.json").write_text('{"blocked": ["a"')
    with pytest.raises(InputError, match="cannot be read"):
        blocking.read_block_list(tmp_path / "blocked.json")
