"""From scores to ranks, and from ranks to the figures that are reported."""

import tensorflow as tf

CUTOFF = 20
MISSED = tf.int32.max  # the rank of an item that the model does not know


def ranks(scores: tf.Tensor, target_scores: tf.Tensor) -> tf.Tensor:
    """[targets] each target's place among the items, from 1. Ties and NaN count against it.

    Args:
        scores: [targets, items], the target's own included.
        target_scores: [targets].
    """
    return tf.shape(scores)[1] - tf.reduce_sum(tf.cast(scores < target_scores[:, None], tf.int32), axis=1)


def gains(rank: tf.Tensor, cutoff: int = CUTOFF) -> dict[str, tf.Tensor]:
    """What each rank adds to recall, MRR and NDCG. Their means over all targets are the figures.

    Args:
        rank: [targets], from 1.
        cutoff: the length of the list. A rank beyond it adds nothing.
    """
    rank = tf.cast(rank, tf.float32)
    hit = tf.cast(rank <= cutoff, tf.float32)
    return {"recall": hit, "mrr": hit / rank, "ndcg": hit * tf.math.log(2.0) / tf.math.log1p(rank)}
