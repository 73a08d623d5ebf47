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
    """Only a model that takes rules asks for `all_scores`. Without them, a retriever need not score every item."""

    def __call__(self, queries: Queries, allowed: Filter, count: tf.Tensor | int) -> Candidates:
        """The best `count` items of each row among those that are `allowed`. `count` is at most the shelf's size."""

    def all_scores(self, queries: Queries, allowed: Filter) -> tf.Tensor:
        """[rows, padded shelf size], with `NO_SCORE` for what is not `allowed`."""

    def rows_at_once(self) -> tf.Tensor | int:
        """How many rows it is best called with."""


def rows_per_chunk(item_count: tf.Variable | int) -> tf.Tensor | int:
    """For how many rows at once so many items are best scored."""
    return _LEAST_ROWS_PER_CHUNK + _SCORES_PER_CHUNK // item_count


class ExactRetriever(NamedTuple):
    """Scores the whole shelf.

    Args:
        score: from the queries' `encoded` to [rows, shelf size]. It saves a copy if the scores already come as wide
            as `pad_columns` makes them.
        popularity: [items] the scores of a row whose history is empty.
        shelf_size: the shelf is the first so many items.
        adjust: changes the scores [rows, padded shelf size] last, after filters and boosts. It leaves `NO_SCORE` as is.
    """

    score: Callable[[Any], tf.Tensor]
    popularity: tf.Variable
    shelf_size: tf.Variable | int
    adjust: Callable[[tf.Tensor], tf.Tensor] | None = None

    def __call__(self, queries: Queries, allowed: Filter, count: tf.Tensor | int) -> Candidates:
        return Candidates(*top_k(self.all_scores(queries, allowed), count, self.shelf_size))

    def all_scores(self, queries: Queries, allowed: Filter) -> tf.Tensor:
        scores = self._with_fallback(pad_columns(self.score(queries.encoded)), queries.is_empty)
        scores = allowed.on_shelf(scores, self.shelf_size)
        return scores if self.adjust is None else self.adjust(scores)

    def rows_at_once(self) -> tf.Tensor | int:
        return rows_per_chunk(self.shelf_size)

    def _with_fallback(self, scores: tf.Tensor, is_empty: tf.Tensor) -> tf.Tensor:
        def replaced() -> tf.Tensor:
            popularity = pad_columns(self.popularity.value()[None, : self.shelf_size])
            return tf.where(is_empty[:, None], popularity, scores)

        return tf.cond(tf.reduce_any(is_empty), replaced, lambda: scores)
