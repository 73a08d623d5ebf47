"""What surrounds a card: its libraries, the settings of a process, and what is said when it goes unused."""

import json
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
import tensorflow as tf

import tfseq
from tfseq.ops import devices
from tfseq.support import gpu

NVIDIA_CARD = {"vendor": "0x10de\n", "class": "0x030200\n"}
NVIDIA_BRIDGE = {"vendor": "0x10de\n", "class": "0x068000\n"}
SETTINGS = ("CUDA_VISIBLE_DEVICES", "TF_FORCE_GPU_ALLOW_GROWTH", "NVIDIA_TF32_OVERRIDE")


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Sets up a machine with one PCI device, a driver whose start gives this status, and perhaps the `gpu` extra."""
    monkeypatch.setattr(os, "environ", {key: value for key, value in os.environ.items() if key not in SETTINGS})

    def set_up(device, status, has_extra=False):
        (tmp_path / "0000:01:00.0").mkdir()
        for name, text in device.items():
            (tmp_path / "0000:01:00.0" / name).write_text(text)
        monkeypatch.setattr(gpu, "_PCI_DEVICES", tmp_path)
        monkeypatch.setattr(
            gpu, "_driver", lambda: None if status is None else SimpleNamespace(cuInit=lambda _: status)
        )
        monkeypatch.setattr(gpu, "_cusolver_file", lambda: tmp_path / "broken.so" if has_extra else None)

    return set_up


@pytest.mark.parametrize(
    ("status", "has_extra", "cause"),
    [
        (None, True, "libcuda.so.1, is not installed"),
        (803, True, "CUDA error 803"),
        (0, False, 'pip install ".[gpu]"'),
        (0, True, "its log says why"),
    ],
)
def test_an_unused_card_is_explained(machine, status, has_extra, cause):
    machine(NVIDIA_CARD, status, has_extra)
    gpu.set_up()
    assert cause in gpu.why_unused()
    gpu.keep_off()
    assert status is None or gpu.why_unused() == "CUDA_VISIBLE_DEVICES hides it"


@pytest.mark.parametrize("status", [None, 100])
def test_without_a_card_nothing_is_said(machine, status):
    machine(NVIDIA_BRIDGE, status)
    assert gpu.why_unused() is None


@pytest.mark.skipif(bool(tf.config.list_physical_devices("GPU")), reason="the card is in use")
def test_a_run_and_fit_tell_of_an_unused_card(machine):
    machine(NVIDIA_CARD, 0)
    assert devices.description(devices.strategy_named("one")).startswith("CPU. A GPU is present but unused: the CUDA")
    sessions = tfseq.Sessions.from_lists([["a", "b"]])
    model = tfseq.GRU4Rec(sessions.vocabulary, units=4)
    with pytest.warns(UserWarning, match="present but unused"):
        model.fit(model.batches(sessions), epochs=0, shuffle=False)
    assert not tf.config.experimental.tensor_float_32_execution_enabled()


def test_a_run_says_and_records_its_device(project):
    manifest = json.loads((project.parent / "run/serving/1/assets.extra/tfseq.json").read_text())
    assert manifest["device"][:3] == ("GPU" if tf.config.list_physical_devices("GPU") else "CPU")
    assert f"Device: {manifest['device']}\n" in project.with_name(".said").read_text()


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("refresh", {"CUDA_VISIBLE_DEVICES": "-1"}),
        ("rollback", {"CUDA_VISIBLE_DEVICES": "-1"}),
        ("train", {"TF_FORCE_GPU_ALLOW_GROWTH": "true", "NVIDIA_TF32_OVERRIDE": "0"}),
        ("serve", {"TF_FORCE_GPU_ALLOW_GROWTH": "true", "NVIDIA_TF32_OVERRIDE": "0"}),
    ],
)
def test_a_command_chooses_its_devices_before_it_reads_anything(machine, command, tmp_path, name, settings):
    assert command(name, tmp_path / "missing").returncode == 2
    assert {key: os.environ[key] for key in SETTINGS if key in os.environ} == settings


@pytest.mark.skipif(not shutil.which("cc"), reason="it needs a C compiler")
def test_cusolver_can_be_found_by_its_name_once_it_is_loaded(tmp_path):
    """With real, empty libraries, laid out as the driver and as NVIDIA's wheel lay out theirs."""
    for file in (tmp_path / "libcuda.so.1", tmp_path / "nvidia/cusolver/lib/libcusolver.so.11"):
        file.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(["cc", "-shared", "-x", "c", os.devnull, f"-Wl,-soname,{file.name}", "-o", file], check=True)
    (about := tmp_path / "nvidia_cusolver_cu12-11.dist-info").mkdir()
    (about / "METADATA").write_text("Name: nvidia-cusolver-cu12\nVersion: 11\n")
    program = "import ctypes, sys; from tfseq.support import gpu; exec(sys.argv[1]); ctypes.CDLL('libcusolver.so.11')"
    environment = os.environ | {"LD_LIBRARY_PATH": str(tmp_path), "CUDA_VISIBLE_DEVICES": "0"}

    def is_found(after):
        words = [sys.executable, "-c", program, after]
        return not subprocess.run(words, env=environment, cwd=tmp_path, capture_output=True, check=False).returncode

    if is_found(after="pass"):
        pytest.skip("this machine has a cusolver of its own")
    assert is_found(after="gpu.set_up()")
