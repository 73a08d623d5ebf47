"""Keeps items that nobody has clicked yet from flooding a list, however many of them a catalogue has."""

import tensorflow as tf

from tfseq.ranking.candidates import NO_SCORE, SETBACK

# So many of them compete with the clicked items in each row.
COMPETING_COLD_ITEMS = 3


def with_few_cold(scores: tf.Tensor, cold_items: tf.Variable) -> tf.Tensor:
    """`scores` [rows, items], with all but each row's best `cold_items` [cold] set back behind the clicked items.

    They keep their order, and so still fill a list that filters leave nothing else for.
    """
    is_cold = tf.scatter_nd(cold_items[:, None], tf.ones_like(cold_items), tf.shape(scores)[1:]) > 0
    best = tf.math.top_k(tf.gather(scores, cold_items, axis=1), COMPETING_COLD_ITEMS + 1).values
    # Ties go behind too: by popularity, all cold items have one score.
    is_set_back = is_cold & (scores <= best[:, -1:]) & (scores > NO_SCORE)
    return tf.where(is_set_back, scores - SETBACK, scores)
