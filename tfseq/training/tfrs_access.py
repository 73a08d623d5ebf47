"""Access to TensorFlow Recommenders (TFRS), which is written for Keras 2."""

import contextlib
from collections.abc import Callable, Iterator
from types import ModuleType

import tensorflow as tf


@contextlib.contextmanager
def tfrs_module() -> Iterator[ModuleType]:
    """Gives `tensorflow_recommenders`; create its objects inside the block.

    TFRS needs `tf.keras` to be Keras 2. The usual TF_USE_LEGACY_KERAS would switch it for the whole
    program, so it is switched here only while the block runs.
    """
    import tf_keras

    programs_keras = tf.keras
    tf.keras = tf_keras
    try:
        import tensorflow_recommenders

        yield tensorflow_recommenders
    finally:
        tf.keras = programs_keras


def retrieval_loss() -> Callable[[tf.Tensor, tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor]:
    """TFRS's retrieval task, as a function that Keras 3 can compile. Candidate i is query i's positive."""
    with tfrs_module() as tfrs:
        task = tfrs.tasks.Retrieval()

    # The task needs autograph, which Keras 3 turns off around its steps.
    @tf.function
    def summed_loss(queries: tf.Tensor, candidates: tf.Tensor, weights: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
        return task(queries, candidates, sample_weight=weights, score_mask=mask, compute_metrics=False)

    return summed_loss
