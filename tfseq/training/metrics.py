"""From scores to ranks, and from ranks to the figures that are reported."""

import tensorflow as tf

CUTOFF = 20
MISSED = tf.int32.max  # the rank of an item that the model does not know


def ranks(scores: tf.Tensor, target_scores: tf.Tensor) -> tf.Tensor:
    """Each target's place among `scores` [targets, items], from 1. Ties and NaN count against it."""
    return tf.shape(scores)[1] - tf.reduce_sum(tf.cast(scores < target_scores[:, None], tf.int32), axis=1)


def gains(rank: tf.Tensor, cutoff: int = CUTOFF) -> dict[str, tf.Tensor]:
    """What each rank adds to recall, MRR and NDCG. Their means over all targets are the figures."""
    rank = tf.cast(rank, tf.float32)
    hit = tf.cast(rank <= cutoff, tf.float32)
    return {"recall": hit, "mrr": hit / rank, "ndcg": hit * tf.math.log(2.0) / tf.math.log1p(rank)}
