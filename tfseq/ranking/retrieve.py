"""Stage 2: finds each row's best candidates on the shelf, the items that are offered when a caller names none."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import tensorflow as tf

from tfseq.ops.top_k import pad_columns, top_k
from tfseq.ranking.candidates import Candidates, Queries
from tfseq.ranking.filter import Filter

# Scores held at once. More would leave the processor's cache.
_SCORES_PER_CHUNK = 3_000_000
_LEAST_ROWS_PER_CHUNK = 8


class Retriever(Protocol):
    """No later stage sees a score for every item, so a retriever need not compute them."""

    def __call__(self, queries: Queries, allowed: Filter, count: tf.Tensor | int) -> Candidates:
        """The best `count` items of each row among those that are `allowed`. `count` is at most the shelf's size."""

    def rows_at_once(self) -> tf.Tensor | int:
        """How many rows it is best called with."""


class ExactRetriever(NamedTuple):
    """Scores the whole shelf.

    Args:
        score: from the queries' `encoded` to [rows, shelf size]. It saves a copy if the scores already come as wide
            as `pad_columns` makes them.
        popularity: [items] the scores of a row whose history is empty.
        shelf_size: the shelf is the first so many items.
    """

    score: Callable[[Any], tf.Tensor]
    popularity: tf.Variable
    shelf_size: tf.Variable | int

    def __call__(self, queries: Queries, allowed: Filter, count: tf.Tensor | int) -> Candidates:
        scores = self._with_fallback(pad_columns(self.score(queries.encoded)), queries.is_empty)
        return Candidates(*top_k(allowed.on_shelf(scores, self.shelf_size), count, self.shelf_size))

    def rows_at_once(self) -> tf.Tensor | int:
        return _LEAST_ROWS_PER_CHUNK + _SCORES_PER_CHUNK // self.shelf_size

    def _with_fallback(self, scores: tf.Tensor, is_empty: tf.Tensor) -> tf.Tensor:
        def replaced() -> tf.Tensor:
            popularity = pad_columns(self.popularity.value()[None, : self.shelf_size])
            return tf.where(is_empty[:, None], popularity, scores)

        return tf.cond(tf.reduce_any(is_empty), replaced, lambda: scores)
