"""Times the files of `stablehlo_export.py` on JAX's first device: `python stablehlo_run.py FILE...`."""

import json
import re
import sys
import time

import jax
import numpy as np
from jax.extend import backend

PARTS = ("inputs", "targets", "is_start", "is_scored")


def donating(program: str, aliases: np.ndarray) -> str:
    """Marks the variables as updated in place, as TensorFlow does."""
    head, main, rest = re.split(r"(func\.func (?:public )?@main\(.*\n)", program, maxsplit=1)
    for output, argument in aliases:
        main = re.sub(
            rf"(%arg{argument}: tensor<[^>]*>)( \{{[^}}]*\}})?", rf"\1 {{tf.aliasing_output = {output} : i32}}", main
        )
    return head + main + rest


def spell_out_booleans(constant: re.Match) -> str:
    """TensorFlow packs boolean constants into bits, which newer parsers refuse."""
    shape = [int(size) for size in constant[2].split("x")]
    bits = np.unpackbits(np.frombuffer(bytes.fromhex(constant[1]), np.uint8), count=np.prod(shape), bitorder="little")
    return f"dense<{json.dumps(bits.astype(bool).reshape(shape).tolist())}> : tensor<{constant[2]}xi1>"


def measure(path: str) -> None:
    saved = dict(np.load(path))
    device = jax.devices()[0]
    program = donating(str(saved["program"]), saved["aliases"])
    # TensorFlow leaves one op of an older dialect. A conversion to the same type is also a copy.
    program = program.replace("mhlo.copy", "stablehlo.convert")
    program = re.sub(r'dense<"0x([0-9A-F]+)"> : tensor<([0-9x]+)xi1>', spell_out_booleans, program)
    executable = backend.get_backend().compile_and_load(program, [device])
    state = [jax.device_put(value) for name, value in saved.items() if name.startswith("arr_")]

    def run(block: int) -> list[jax.Array]:
        outputs = executable.execute([*(jax.device_put(saved[part][block]) for part in PARTS), *state])
        for output, argument in saved["aliases"]:
            state[argument - len(PARTS)] = outputs[output]
        return outputs

    first_loss = float(run(0)[0])
    started = time.perf_counter()
    for block in range(1, len(saved["inputs"])):
        last_loss = float(run(block)[0])
    rate = saved["is_scored"][1:].sum() / (time.perf_counter() - started)
    print(
        f"{path}: {rate:,.0f} clicks a second on {device.device_kind}. Loss after one block {first_loss:.4f} "
        f"(TensorFlow on a CPU: {saved['first_loss']:.4f}), after all {last_loss:.4f}",
        flush=True,
    )


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)  # the optimiser counts its steps in int64
    for file in sys.argv[1:]:
        measure(file)
