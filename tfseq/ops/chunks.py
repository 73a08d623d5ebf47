"""A graph loop over runs of rows, for work whose intermediate results should stay in the processor's cache."""

from collections.abc import Callable, Sequence

import tensorflow as tf


def in_chunks(
    count: tf.Tensor, size: tf.Tensor | int, work: Callable[[slice], Sequence[tf.Tensor]], kinds: Sequence[tf.DType]
) -> list[tf.Tensor]:
    """The results of `work` on each run of `size` of `count` rows, end to end. With no rows it is called on none."""
    chunks = tf.maximum((count + size - 1) // size, 1)

    def step(index: tf.Tensor, results: list[tf.TensorArray]) -> tuple[tf.Tensor, list[tf.TensorArray]]:
        parts = work(slice(index * size, (index + 1) * size))
        return index + 1, [result.write(index, part) for result, part in zip(results, parts, strict=True)]

    start = (0, [tf.TensorArray(kind, chunks, infer_shape=False) for kind in kinds])
    _, results = tf.while_loop(lambda index, _: index < chunks, step, start, parallel_iterations=2)
    return [result.concat() for result in results]
