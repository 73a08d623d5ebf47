"""Where TensorFlow's work runs: on the host, on a card, or on several.

Under `tf.distribute` only training is spread out. Scoring and the head's training use a copy on one device.
"""

import contextlib
import functools
import tempfile
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import keras
import tensorflow as tf

from tfseq.support import gpu

Result = TypeVar("Result")

# The type of a variable that holds indices. TensorFlow keeps int32 variables on the host, where a compiled step
# on a GPU cannot reach them. An int64 alias table made the CPU's step 7% slower.
INDEX_TYPE = "uint32"

# At import, because a caller's own code may be the first to look for devices. It changes no setting.
gpu.load_cusolver()


@functools.cache
def set_up() -> None:
    """As `gpu.set_up`, for a process that trains or scores. Only the first call acts."""
    gpu.set_up()
    # XLA's own matrix products obey only this switch.
    tf.config.experimental.enable_tensor_float_32_execution(False)


def description(strategy: tf.distribute.Strategy) -> str:
    """What trains under `strategy`, such as "GPU:0 (NVIDIA L4)". For the CPU, also why any card is left unused."""
    cards = tf.config.get_visible_devices("GPU")[: strategy.num_replicas_in_sync]
    if cards:
        return ", ".join(map(_card_name, cards))
    cause = gpu.why_unused()
    return f"CPU. A GPU is present but unused: {cause}" if cause else "CPU"


def _card_name(card: tf.config.PhysicalDevice) -> str:
    model = tf.config.experimental.get_device_details(card).get("device_name", "unnamed")
    return f"{card.name.removeprefix('/physical_device:')} ({model})"


def warn_of_an_unused_card() -> None:
    """Warns, with the cause, if the machine has a GPU that TensorFlow does not see."""
    cause = None if tf.config.list_physical_devices("GPU") else gpu.why_unused()
    if cause:
        warnings.warn(f"training on the CPU. A GPU is present but unused: {cause}", stacklevel=2)


@contextlib.contextmanager
def on_host() -> Iterator[None]:
    """For the variables of an input pipeline. tf.data runs on the host, and copies a card's whole for each batch."""
    with tf.device("CPU:0"):
        yield


def strategy_named(name: str) -> tf.distribute.Strategy:
    """For "mirrored", one over all GPUs, or else all CPU devices, if there are several. Otherwise the current one."""
    set_up()
    if name == "mirrored":
        found = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
        if len(found) > 1:
            return tf.distribute.MirroredStrategy(found)
    return tf.distribute.get_strategy()


def is_distributed(model: keras.Model) -> bool:
    """Whether its weights were made under a strategy that copies them to each device."""
    return isinstance(model.weights[0].value, tf.distribute.DistributedValues)


def replicas(model: keras.Model) -> int:
    """How many devices share each of its training steps."""
    return model.distribute_strategy.num_replicas_in_sync


def undistributed(work: Callable[[], Result]) -> Result:
    """Runs it outside any strategy's scope. A scope cannot be left for a while, but it ends with its thread."""
    if not tf.distribute.has_strategy():
        return work()
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(work).result()


def on_one_device(work: Callable[..., Result]) -> Callable[..., Result]:
    """For a function whose first argument is a model. In place of a distributed one it gets a plain copy."""

    @functools.wraps(work)
    def run(model: keras.Model, *arguments: Any) -> Result:
        if is_distributed(model):
            with tempfile.TemporaryDirectory(prefix="tfseq-") as scratch:
                file = Path(scratch, "model.keras")
                model.save(file)
                model = undistributed(lambda: keras.saving.load_model(file))
        return undistributed(lambda: work(model, *arguments))

    return run
