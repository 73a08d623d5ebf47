import json
import subprocess
import sys

import keras
import pandas as pd
import pytest
from sklearn.metrics.pairwise import cosine_similarity

from tfseq import Recommender
from tfseq.config import load_config
from tfseq.export import blocking


def test_train_shows_our_lines_and_logs_the_libraries(project):
    config, terminal = project, project.with_name(".said").read_text()
    assert "Recall@20" in terminal
    assert "serving/1" in terminal
    assert "TensorFlow" not in terminal
    assert "TensorFlow" in (config.parent / "run/tfseq.log").read_text()


def test_evaluate_adds_the_baselines(project_copy, command):
    config = project_copy
    figures = json.loads(command("evaluate", config, "--json").stdout)["figures"]
    assert list(figures) == ["model", "popularity", "session popularity", "item-KNN", "session-KNN", "BPR-MF"]
    assert figures["model"] == json.loads((config.parent / "run/metrics.json").read_text())["test"]["figures"]["model"]


def test_recommend_for_a_history_and_for_a_log(project_copy, command, tmp_path):
    config = project_copy
    served = Recommender.load(config.parent / "run")
    answer = json.loads(command("recommend", config, "007", "NA", "-k", 3, "--json").stdout)
    assert (answer["items"], answer["status"]) == (served.recommend(["007", "NA"], 3).items, "ok")

    (tmp_path / "new.csv").write_text(
        "user,item,time\nu,maps-3,1700000001\nv,?,1700000002\nu,7,1700009001\nu,NA,1700009005\n"
    )
    command(
        "recommend",
        config,
        "--events",
        tmp_path / "new.csv",
        "-o",
        tmp_path / "out.parquet",
        "-k",
        4,
        "--exclude-seen",
    )
    written = pd.read_parquet(tmp_path / "out.parquet").groupby("session").item.agg(list).to_dict()
    assert written == {
        "u": served.recommend(["7", "NA"], 4, exclude=["7", "NA"]).items,
        "v": served.recommend([], 4).items,
    }


def test_similar_items_go_by_cosine_and_obey_the_block_list(project_copy, command, tmp_path):
    model = keras.saving.load_model(project_copy.parent / "run/models/1/model.keras")
    ids, table = model.vocabulary.ids.to_pylist(), model.item_space.table.numpy()
    cosines = pd.DataFrame(cosine_similarity(table), ids, ids)
    blocked = cosines["007"].drop("007").idxmax()
    blocking.block(project_copy.parent / "run/serving/1", [blocked])
    expected = {item: list(cosines[item].drop([item, blocked]).nlargest(3).index) for item in ids}
    assert (
        json.loads(command("recommend", project_copy, "007", "--similar", "-k3", "--json").stdout)["items"]
        == expected["007"]
    )
    command("recommend", project_copy, "--similar", "-k3", "-o", tmp_path / "all.parquet")
    assert pd.read_parquet(tmp_path / "all.parquet").groupby("like").item.agg(list).to_dict() == expected
    assert "does not know the item '?'" in command("recommend", project_copy, "?", "--similar").stderr


@pytest.mark.parametrize("name", ["train", "pipeline"])
def test_bad_input_exits_2_and_changes_nothing(project_copy, command, tmp_path, name):
    config = project_copy

    def snapshot():
        return {path: path.stat().st_mtime_ns for path in config.parent.rglob("*")}

    before = snapshot()
    (tmp_path / "bad.csv").write_text("session,thing\x1b[2J,time\n1,a,1\n")
    result = command(name, config, "--set", f"data.events={tmp_path / 'bad.csv'}")
    assert result.returncode == 2
    assert all(part in result.stderr for part in ("bad.csv", "no item column", "data.columns.item"))
    assert "\x1b" not in result.stderr
    assert snapshot() == before


def test_inspect_counts_before_any_filter(command, tmp_path):
    (tmp_path / "log.csv").write_text("session,item,time\n1,007,1\n1,007,1\n1,7,2\n2,NA,3\n")
    summary = json.loads(command("inspect", tmp_path / "log.csv", "--json").stdout)
    assert (summary["events"], summary["sessions"], summary["items"]) == (4, 2, 3)
    assert summary["dropped"] == {"duplicate": 1, "single_click_session": 1}


def test_init_keeps_odd_names_as_text_and_never_overwrites(command, tmp_path):
    name, column = "a: #b.csv", "no: {x} #'"
    (tmp_path / name).write_text(f"session,{column},time\n1,a,1\n")
    (tmp_path / "configs").mkdir()
    arguments = ("init", name, "-o", "configs/shop.yaml", "--set", f"data.columns.item={column}")
    assert command(*arguments, cwd=tmp_path).returncode == 0
    data = load_config(tmp_path / "configs/shop.yaml").data
    assert (data.events.resolve(), data.columns.item) == (tmp_path / name, column)
    assert command(*arguments, cwd=tmp_path).returncode == 2


def test_without_tfx_pipeline_says_what_to_do(tmp_path, write_project, command, monkeypatch):
    monkeypatch.setitem(sys.modules, "tfx", None)
    refusal = command("pipeline", write_project(tmp_path))
    assert (refusal.returncode, "glibc 2.39" in refusal.stderr, "tfseq train" in refusal.stderr) == (2, True, True)


def test_demo_leaves_a_foreign_folder_alone(command, tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    assert command("demo", "--output", tmp_path).returncode == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_reading_a_log_imports_no_tensorflow():
    program = "import sys, tfseq.cli, tfseq.workflows.steps.prepare; sys.exit('tensorflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
