"""Readies a process for an NVIDIA card, or keeps it off one, and says why a card goes unused.

Nothing here imports TensorFlow: it reads these settings once, when it first looks for devices.
"""

import contextlib
import ctypes
import functools
import os
from importlib import metadata
from pathlib import Path

_DRIVER = "libcuda.so.1"
_CUSOLVER_PACKAGE = "nvidia-cusolver-cu12"
_CUSOLVER_FILE = "nvidia/cusolver/lib/libcusolver.so.11"
_VISIBLE_CARDS = "CUDA_VISIBLE_DEVICES"
_NO_CARDS = "-1"

_PCI_DEVICES = Path("/sys/bus/pci/devices")
_NVIDIA_VENDOR = "0x10de"
_DISPLAY_CLASS = "0x03"
# What the driver's cuInit returns.
_CUDA_SUCCESS = 0
_CUDA_NO_DEVICE = 100


def set_up() -> None:
    """Lets TensorFlow find the card, share it, and compute on it as a CPU does. The user's own settings stay."""
    # Otherwise the first process takes all of the card's memory, and a server beside a run gets none.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    # TF32 rounds what enters a matrix product to three digits, so a card's scores would not be a CPU's.
    os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0")
    load_cusolver()


def keep_off() -> None:
    """Hides the cards from this process, for work that should not compete with a run or a server."""
    os.environ[_VISIBLE_CARDS] = _NO_CARDS


def load_cusolver() -> None:
    """TensorFlow 2.21 leaves this one library of the `gpu` extra off its search path, and without it uses no card.

    A library that is already loaded is found by its name.
    """
    file = _cusolver_file()
    if file is None or _are_cards_hidden() or _driver() is None:
        return
    # A broken install must not stop work on the CPU. `why_unused` tells of it.
    with contextlib.suppress(OSError):
        ctypes.CDLL(str(file))


def why_unused() -> str | None:
    """For a process in which TensorFlow has no GPU: the cause and what to do, or None if there is no card."""
    driver = _driver()
    if driver is None:
        return f"its driver, {_DRIVER}, is not installed or not passed to this container" if _has_card() else None
    if _are_cards_hidden():
        return f"{_VISIBLE_CARDS} hides it"
    status = driver.cuInit(0)
    if status == _CUDA_NO_DEVICE and not _has_card():
        return None
    if status != _CUDA_SUCCESS:
        return f"its driver fails to start, with CUDA error {status}. Check `nvidia-smi` and {_VISIBLE_CARDS}"
    if _cusolver_file() is None:
        return 'the CUDA libraries are not installed. In a clone of tfseq, use ./run or pip install ".[gpu]"'
    return (
        "TensorFlow passed it over, and its log says why. Install the `gpu` extra again; "
        "in Python, use `from tfseq import GRU4Rec` before anything asks TensorFlow for its devices"
    )


@functools.cache
def _driver() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(_DRIVER)
    except OSError:
        return None


def _cusolver_file() -> Path | None:
    try:
        return Path(str(metadata.distribution(_CUSOLVER_PACKAGE).locate_file(_CUSOLVER_FILE)))
    except metadata.PackageNotFoundError:
        return None


def _are_cards_hidden() -> bool:
    return os.environ.get(_VISIBLE_CARDS) in ("", _NO_CARDS)


def _has_card() -> bool:
    """Whether the machine has one, with or without a driver."""
    for device in _PCI_DEVICES.glob("*"):
        with contextlib.suppress(OSError):
            is_nvidia = (device / "vendor").read_text().startswith(_NVIDIA_VENDOR)
            if is_nvidia and (device / "class").read_text().startswith(_DISPLAY_CLASS):
                return True
    return False
