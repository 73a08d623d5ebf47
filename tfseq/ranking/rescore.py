"""Stage 4: gives candidates their final scores, with a model that would be too slow for the whole shelf."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfseq.ops.tiles import in_tiles
from tfseq.ops.uneven import count_rows
from tfseq.ranking.candidates import NO_SCORE, SETBACK, Candidates, Pairs, Queries

# From the queries' `encoded` and items [rows, any] to their scores [rows, any].
ListScorer = Callable[[Any, tf.Tensor], tf.Tensor]


def rescore_shortlist(score: ListScorer, queries: Queries, found: Candidates, shortlist: int) -> Candidates:
    """The first `shortlist` of `found` in their new order, and then the rest, lowered as far as it takes to follow.

    Args:
        score: gives the final scores.
        queries: a row whose history is empty keeps its scores.
        found: [rows, count], the best first. The result has the same shape.
        shortlist: how many of each row are scored again.
    """
    listed = found.scores[:, :shortlist]
    # An empty place stays empty, and what was set back stays behind.
    keeps_score = queries.is_empty[:, None] | (listed < -SETBACK / 2)
    listed = tf.where(keeps_score, listed, score(queries.encoded, found.items[:, :shortlist]))

    rest = found.scores[:, shortlist:]
    lowest = tf.reduce_min(listed, axis=1, keepdims=True)
    excess = tf.nn.relu(rest[:, :1] - lowest)
    # The minimum undoes any rounding up.
    rest = tf.where(rest == NO_SCORE, rest, tf.minimum(rest - excess, lowest))

    scores = tf.concat([listed, rest], axis=1)
    best = tf.math.top_k(scores, tf.shape(scores)[1])
    return Candidates(best.values, tf.gather(found.items, best.indices, batch_dims=1))


def score_pairs(score: ListScorer, queries: Queries, pairs: Pairs) -> tf.Tensor:
    """[pairs] the scores of items that a caller has named. The work follows their number, however uneven the rows."""

    def score_tiles(rows: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
        return score(queries.take(rows).encoded, tf.gather(pairs.items, places))

    return in_tiles(count_rows(pairs.rows, tf.size(queries.is_empty)), score_tiles)
