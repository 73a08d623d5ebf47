"""Through TensorFlow's in-memory file system, which has neither links nor locks, and through DuckDB's readers."""

import json
import shutil

import pandas as pd
import pytest
from tensorflow.io import gfile

from tfseq import InputError, read_log
from tfseq.config import Config, load_config
from tfseq.export.versions import versions
from tfseq.support import remote
from tfseq.workflows.store.layout import Run

LOG = "session,item,time\n1,a,1\n1,b,2\n"


def put(url, text):
    gfile.makedirs(url.rpartition("/")[0])
    if gfile.exists(url):
        gfile.remove(url)
    with gfile.GFile(url, "w") as file:
        file.write(text)


def test_urls_survive_a_config(tmp_path):
    (tmp_path / "c.yaml").write_text("data: {events: 's3://b/*.csv', test_events: 'file:///t.csv'}\noutput: gs://b/run")
    config = Config.model_validate_json(load_config(tmp_path / "c.yaml").model_dump_json())
    paths = (config.data.events, config.data.test_events, config.output / "serving")
    assert list(map(str, paths)) == ["s3://b/*.csv", "/t.csv", "gs://b/run/serving"]


@pytest.fixture(params=["TensorFlow", "DuckDB"])
def remote_root(request, tmp_path, monkeypatch):
    """A remote folder that this library reads. DuckDB has no store in memory, so local paths stand in for URLs."""
    if request.param == "TensorFlow":
        return "ram://logs"
    monkeypatch.setattr(remote, "_READ_BY_DUCKDB", {"local"})
    monkeypatch.setattr(remote.Url, "scheme", "local")
    monkeypatch.setattr(remote, "located", remote.Url)
    monkeypatch.delattr(remote, "_tensorflow_files")
    return str(tmp_path)


def test_a_remote_file_folder_or_glob_reads_as_a_local_one(remote_root):
    for name, text in {"a.csv": LOG, "day/b.csv": LOG.replace("1,", "2,"), "_SUCCESS": "?"}.items():
        put(f"{remote_root}/{name}", text)
    assert read_log(remote_root).summary.events == 4
    assert read_log(f"{remote_root}/a.csv").summary.events == 2
    assert read_log(f"{remote_root}/day/*.csv").summary.events == 2
    with pytest.raises(InputError, match=f"{remote_root}/nothing: there is no such file"):
        read_log(f"{remote_root}/nothing")


def test_a_mirror_hides_a_partial_version_and_never_writes_over_another_runs():
    for name in ("serving/1/saved_model.pb", "serving/1/variables/a", "serving/2/variables/a"):
        put(f"ram://mirror/{name}", "old")
    with pytest.raises(InputError, match="another run"), remote.mirrored("ram://mirror") as folder:
        assert [path.name for path in folder.glob("serving/*")] == ["1"]
        (folder / "metrics.json").write_text("ours")
        put("ram://mirror/metrics.json", "theirs")
    assert gfile.GFile("ram://mirror/metrics.json").read() == "theirs"


def test_a_long_run_publishes_after_what_a_refresh_wrote_meanwhile():
    for name in ("serving/1/saved_model.pb", "blocked.json"):
        put(f"ram://meanwhile/{name}", "old")
    with remote.mirrored("ram://meanwhile") as folder:
        gfile.rmtree("ram://meanwhile/serving/1")
        for name in ("serving/2/saved_model.pb", "blocked.json"):
            put(f"ram://meanwhile/{name}", "newer")
        with Run(folder).publishing():
            assert versions(folder / "serving") == [2]
            assert (folder / "blocked.json").read_text() == "newer"


def test_commands_work_on_a_remote_run(project, command):
    with remote.mirrored("ram://shop") as folder:
        shutil.copytree(project.parent, folder, dirs_exist_ok=True)
    moved = ["--set=output=ram://shop/run", "--set=data.events=ram://shop/clicks.csv", "--set=upkeep.keep_versions=2"]
    assert "Version 1 stays live" in command("train", project, *moved).stdout
    for version, item in enumerate(["007", "NA", "7"], 2):
        assert (
            f"Pushed: ram://shop/run/serving/{version}" in command("refresh", project, "--block", item, *moved).stdout
        )
    assert {name.strip("/") for name in gfile.listdir("ram://shop/run/serving")} == {"1", "3", "4"}
    assert json.load(gfile.GFile("ram://shop/run/blocked.json"))["blocked"] == ["007", "7", "NA"]
    command("recommend", project, "--events", "ram://shop/test.parquet", "-o", "ram://shop/out.csv", *moved)
    written = pd.read_csv(gfile.GFile("ram://shop/out.csv"), dtype=str, keep_default_na=False)
    assert written.session.nunique() == 100
    assert {"007", "7", "NA"} & set(written.item) == set()
