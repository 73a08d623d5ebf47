"""A graph loop over runs of rows, for work whose intermediate results should stay in the processor's cache."""

from collections.abc import Callable, Sequence

import tensorflow as tf

from tfseq.ops.rounding import divide_rounding_up


def in_chunks(
    count: tf.Tensor, size: tf.Tensor | int, work: Callable[[slice], Sequence[tf.Tensor]], kinds: Sequence[tf.DType]
) -> list[tf.Tensor]:
    """The results of `work` on each chunk of rows, joined along their first axis.

    Args:
        count: how many rows there are. With none, `work` is still called once, on none.
        size: how many rows a chunk has.
        work: from a chunk's rows to one tensor for each of `kinds`. The last slice may reach past `count`.
        kinds: the types of those tensors.
    """
    chunks = tf.maximum(divide_rounding_up(count, size), 1)

    def step(index: tf.Tensor, results: list[tf.TensorArray]) -> tuple[tf.Tensor, list[tf.TensorArray]]:
        parts = work(slice(index * size, (index + 1) * size))
        return index + 1, [result.write(index, part) for result, part in zip(results, parts, strict=True)]

    start = (0, [tf.TensorArray(kind, chunks, infer_shape=False) for kind in kinds])
    _, results = tf.while_loop(lambda index, _: index < chunks, step, start, parallel_iterations=2)
    return [result.concat() for result in results]
