"""Writes the compiled train step and whole-catalogue scoring step as StableHLO, for `stablehlo_run.py`.

This serves a GPU machine that has JAX and no TensorFlow.
"""

import argparse
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf

import tfseq
from benchmarks.sets import SETS, authors_settings
from tfseq.models.gru4rec.lanes import Lanes


def write_step(step: Callable, blocks: list[dict[str, Lanes]], path: Path) -> None:
    compiled = tf.function(step, jit_compile=True)
    concrete = compiled.get_concrete_function(blocks[0])
    program = compiled.experimental_get_compiler_ir(blocks[0])
    values = {id(variable.handle): variable for variable in concrete.variables}
    state = [values.get(id(captured), captured).numpy() for captured in concrete.captured_inputs]
    # Which output is the new value of which argument.
    aliases = re.findall(r"\{(\d+)\}: \((\d+),", program("hlo").partition("\n")[0])
    lanes = [block for batch in blocks for block in batch.values()]
    np.savez_compressed(
        path,
        *state,
        program=program("stablehlo"),
        aliases=np.array(aliases, int),
        **{name: np.stack([getattr(block, name) for block in lanes]) for name in Lanes._fields if name != "details"},
        first_loss=compiled(blocks[0])["loss"],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    sessions = tfseq.read_log(arguments.log).sessions
    recipes = {label: authors_settings(name).model_dump() for name, label in SETS.items()} | {"default": {}}
    for label, settings in recipes.items():
        model = tfseq.GRU4Rec(sessions.vocabulary, **settings | {"seed": 0})
        # Two starting values are as good for timing, and keep the files small.
        table = model.item_space.table
        table.assign(0.01 * tf.sign(table))
        model.optimizer.build(model.trainable_weights)
        blocks = list(model.batches(sessions))
        if label in ("rsc15", "default"):
            write_step(model.test_step, blocks, arguments.output / f"score-{label}.npz")
            model.reset_metrics()
        write_step(model.train_step, blocks, arguments.output / f"train-{label}.npz")


if __name__ == "__main__":
    main()
