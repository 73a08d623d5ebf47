"""`tfseq label` and `tfseq serve --tf-serving`, as far as they can be checked without a server."""

import os
from pathlib import Path

import pytest
from google.protobuf import text_format
from tensorflow_serving.config import model_server_config_pb2

from tfseq.export.labels import read_labels
from tfseq.export.versions import versions, write_manifest
from tfseq.server.tf_serving import PROGRAM

from .tf_serving_process import eventually

# Stands in for the program. It prints its flags, and copies the model config to its own folder.
RECORDER = """#!/bin/sh
for flag; do
  echo "$flag"
  case $flag in --model_config_file=*) cp "${flag#*=}" "$(dirname "$0")";; esac
done
"""


@pytest.fixture
def serving(tmp_path):
    """Of five versions that hold only a manifest. Its path needs escaping in a config."""
    folder = tmp_path / 'a "run"' / "serving"
    for number in range(1, 6):
        write_manifest(folder / str(number), {})
    return folder


def test_a_labels_last_version_is_kept_until_the_next_move(serving, command):
    def label(*words):
        assert command("label", serving.parent, *words).returncode == 0
        labels = read_labels(serving / "labelled")
        return labels["stable"], labels["canary"], versions(serving / "labelled")

    assert label("stable", "--to", 2) == (2, 2, [2])
    assert label("canary", "--to", 3) == (2, 3, [2, 3])
    assert label("canary") == label("canary") == (2, 5, [2, 3, 5])
    assert label("stable") == (5, 5, [2, 5])
    refused = command("label", serving / "labelled", "canary", "--to", 9)
    assert refused.returncode == 2
    assert "It holds [1, 2, 3, 4, 5]" in refused.stderr


def test_tf_serving_gets_our_configs_and_the_folders_labels(serving, tmp_path, command, spawn, monkeypatch):
    (tmp_path / PROGRAM).write_text(RECORDER)
    (tmp_path / PROGRAM).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    command("label", serving, "stable")
    lines = spawn("serve", serving / "labelled", "--tf-serving", "--port", 9000, "--name", "shop").stdout.splitlines()
    flags = dict(line.split("=", 1) for line in lines[1:])
    assert flags["--port"] == "9000"
    assert flags["--rest_api_port"] == "0"
    assert all(Path(flags[name]).is_file() for name in ("--batching_parameters_file", "--monitoring_config_file"))
    config = text_format.Parse((tmp_path / "models.config").read_text(), model_server_config_pb2.ModelServerConfig())
    [model] = config.model_config_list.config
    assert model.name == "shop"
    assert model.base_path == str(serving / "labelled")
    assert dict(model.version_labels) == {"stable": 5, "canary": 5}
    eventually(lambda: not Path(flags["--model_config_file"]).parent.exists())


@pytest.mark.parametrize(
    ("words", "cause"),
    [(["--host", "127.0.0.1"], "every interface"), (["--port", 0], "cannot choose"), ([], "is not on PATH")],
)
def test_tf_serving_is_not_started_on_what_it_cannot_do(serving, command, monkeypatch, words, cause):
    monkeypatch.setenv("PATH", "")
    result = command("serve", serving, "--tf-serving", *words)
    assert result.returncode == 2
    assert cause in result.stderr
