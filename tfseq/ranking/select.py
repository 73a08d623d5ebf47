"""Stage 5: cuts each row's list to its length, and turns indices into raw ids again."""

import tensorflow as tf

from tfseq.ranking.candidates import NO_SCORE, Candidates, Pairs

Answer = dict[str, tf.Tensor]


def best_of_pairs(pairs: Pairs, scores: tf.Tensor, row_count: tf.Tensor, width: tf.Tensor | int) -> Candidates:
    """[row_count, width] the best of each row's pairs.

    Args:
        pairs: in the order of their rows.
        scores: [pairs].
        row_count: how many rows the request has, those without pairs included.
        width: how many places each row gets. Those left over are empty.
    """
    by_row = tf.RaggedTensor.from_value_rowids(scores, pairs.rows, row_count, validate=False)
    best = tf.math.top_k(_widened(by_row.to_tensor(NO_SCORE), tf.maximum(width, 1), NO_SCORE), width)
    # An empty place may point past the last pair.
    places = tf.minimum(by_row.row_starts()[:, None] + best.indices, tf.size(scores))
    return Candidates(best.values, tf.gather(tf.pad(pairs.items, [[0, 1]]), places))


def to_width(found: Candidates, width: tf.Tensor | int) -> Candidates:
    """[rows, width]: cut, or filled with empty places."""
    return Candidates(_widened(found.scores[:, :width], width, NO_SCORE), _widened(found.items[:, :width], width, 0))


def first_k(found: Candidates, k: tf.Tensor) -> Candidates:
    """With the places past each row's own `k` [rows] emptied."""
    is_wanted = tf.range(tf.shape(found.scores)[1]) < k[:, None]
    return found._replace(scores=tf.where(is_wanted, found.scores, NO_SCORE))


def either(is_first: tf.Tensor, first: Candidates, second: Candidates) -> Candidates:
    """The rows of `first` where `is_first` [rows] is true, and those of `second` elsewhere."""
    return Candidates(*(tf.where(is_first[:, None], *both) for both in zip(first, second, strict=True)))


def answer(ids: tf.Variable, found: Candidates, status: tf.Tensor, width: int | None = None) -> Answer:
    """A signature's outputs.

    Args:
        ids: [items] the raw ids.
        found: [rows, width]. An empty place gets the id "".
        status: [rows].
        width: of `found`, if the signature promises one.
    """
    is_shown = found.scores > NO_SCORE
    return {
        "items": tf.ensure_shape(tf.where(is_shown, tf.gather(ids, found.items), ""), [None, width]),
        "scores": tf.ensure_shape(tf.where(is_shown, found.scores, NO_SCORE), [None, width]),
        "status": status,
    }


def _widened(matrix: tf.Tensor, width: tf.Tensor | int, filler: float) -> tf.Tensor:
    """With at least `width` columns."""
    return tf.pad(matrix, [[0, 0], [0, tf.maximum(width - tf.shape(matrix)[1], 0)]], constant_values=filler)
