import json
import subprocess
import sys

import pandas as pd
import pytest

from tfseq import Recommender
from tfseq.config import load_config


@pytest.fixture(scope="module")
def project(tmp_path_factory, write_project, command):
    config = write_project(tmp_path_factory.mktemp("cli"))
    result = command("train", config)
    assert result.returncode == 0, result.stderr
    return config, result


def test_train_shows_our_lines_and_logs_the_libraries(project):
    config, result = project
    terminal = result.stdout + result.stderr
    assert "Recall@20" in terminal
    assert "serving/1" in terminal
    assert "TensorFlow" not in terminal
    assert "TensorFlow" in (config.parent / "run/tfseq.log").read_text()


def test_evaluate_adds_the_baselines(project, command):
    config, _ = project
    figures = json.loads(command("evaluate", config, "--json").stdout)["figures"]
    assert list(figures) == ["model", "popularity", "session popularity", "item-KNN", "session-KNN", "BPR-MF"]
    assert figures["model"] == json.loads((config.parent / "run/metrics.json").read_text())["test"]["figures"]["model"]


def test_recommend_for_a_history_and_for_a_log(project, command, tmp_path):
    config, _ = project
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


@pytest.mark.parametrize("name", ["train", "pipeline"])
def test_bad_input_exits_2_and_changes_nothing(project, command, tmp_path, name):
    config, _ = project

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


def test_demo_without_tfx_takes_the_train_route(tmp_path):
    program = "import sys; sys.modules['tfx'] = None; from tfseq.cli import main; main()"
    result = subprocess.run(
        [sys.executable, "-c", program, "demo", "--set=model.n_sample=64", "--set=model.units=32"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    assert "TFX is not installed" in result.stdout
    assert "after tents-3: tents-4" in result.stdout


def test_demo_leaves_a_foreign_folder_alone(command, tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    assert command("demo", "--output", tmp_path).returncode == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_reading_a_log_imports_no_tensorflow():
    program = "import sys, tfseq.cli, tfseq.workflows.prepare; sys.exit('tensorflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
