"""Under `tf.distribute` only training is spread out. Scoring and the head's training use a copy on one device."""

import functools
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import keras
import tensorflow as tf

Result = TypeVar("Result")


def strategy_named(name: str) -> tf.distribute.Strategy:
    found = name == "mirrored" and (tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU"))
    return tf.distribute.MirroredStrategy(found) if found and len(found) > 1 else tf.distribute.get_strategy()


def is_distributed(model: keras.Model) -> bool:
    return isinstance(model.weights[0].value, tf.distribute.DistributedValues)


def replicas(model: keras.Model) -> int:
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
                model.save(file := Path(scratch, "model.keras"))
                model = undistributed(lambda: keras.saving.load_model(file))
        return undistributed(lambda: work(model, *arguments))

    return run
