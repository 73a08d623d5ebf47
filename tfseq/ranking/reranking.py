"""The scorer of a recurrent model with a re-ranking head."""

from typing import Any

import tensorflow as tf

from tfseq.data.vocabulary import UNKNOWN
from tfseq.features.session_features import SHORTLIST, WINDOW, Session, SessionFeatures, with_window_on_top
from tfseq.layers.reranking_head import RerankingHead
from tfseq.ranking.incremental import IncrementalRanker, RecurrentModel
from tfseq.ranking.ranker import NUMBERS, newest_clicks


class RerankingRanker(IncrementalRanker):
    """The shortlist is the last clicks and then the GRU's best. A state holds those clicks too."""

    def __init__(self, model: RecurrentModel, head: RerankingHead) -> None:
        super().__init__(model, SHORTLIST, min(WINDOW, model.max_history))
        self.features, self._head = SessionFeatures(model.item_matrix().numpy(), head.counts()), lambda: head
        # Traced once, however many signatures call it.
        self._score_lists = tf.function(self._through_head, autograph=False, reduce_retracing=True)

    def _encode(self, clicks: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> Session:
        window = newest_clicks(clicks, starts, ends, self._kept_clicks)
        return self._query_with(super()._encode(clicks, starts, ends), window)

    def _query_with(self, query: tf.Tensor, window: tf.Tensor) -> Session:
        window = tf.pad(window, [[0, 0], [WINDOW - self._kept_clicks, 0]], constant_values=UNKNOWN)
        return Session(query, tf.ensure_shape(window, [None, WINDOW]))

    def _shelf_scores(self, queries: Session) -> tf.Tensor:
        return with_window_on_top(super()._shelf_scores(queries.query), queries.window)

    def _list_scores(self, queries: Session, items: tf.Tensor) -> tf.Tensor:
        return self._score_lists(queries, items)

    def _through_head(self, queries: Session, items: tf.Tensor) -> tf.Tensor:
        return self._head().scores(self.features(queries, items))

    def shortlister(self) -> Any:
        """A function from `clicks`, `starts` and `ends` to each history's session and its shortlist."""

        def shortlists(clicks: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> tuple[Session, tf.Tensor]:
            session, count = self._encode(clicks, starts, ends), min(SHORTLIST, self.shelf_size)
            return session, self._first_stage(session, starts == ends, None, count)[1]

        return tf.function(shortlists, input_signature=[NUMBERS] * 3, autograph=False)
