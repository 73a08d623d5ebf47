"""The scorer of a recurrent model with a re-ranking head."""

from typing import Any

import tensorflow as tf

from tfseq.data.vocabulary import UNKNOWN
from tfseq.features.session_features import SHORTLIST, WINDOW, Session, SessionFeatures, with_window_on_top
from tfseq.layers.reranking_head import RerankingHead
from tfseq.ops.uneven import newest
from tfseq.ranking.candidates import Queries
from tfseq.ranking.details import Details
from tfseq.ranking.incremental import IncrementalRanker, RecurrentModel
from tfseq.ranking.read import NUMBERS, IdLists


class RerankingRanker(IncrementalRanker):
    """The shortlist is the last clicks and then the model's best, and `head` orders it."""

    def __init__(self, model: RecurrentModel, head: RerankingHead) -> None:
        super().__init__(model, SHORTLIST, kept_clicks=min(WINDOW, model.max_history))
        self.features = SessionFeatures(model.item_matrix().numpy(), head.counts())

        def through_head(session: Session, items: tf.Tensor) -> tf.Tensor:
            return head(self.features(session, items))

        # Traced once, however many signatures call it.
        self._through_head = tf.function(through_head, autograph=False, reduce_retracing=True)

    def encode(self, history: IdLists, details: Details) -> Session:
        return self._session_of(history.pairs.items, *history.spans())

    def _session_of(self, clicks: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> Session:
        query = self._model().encode(clicks, tf.maximum(starts, ends - self.max_history), ends)
        return self.encoded_from(query, newest(clicks, starts, ends, self._kept_clicks))

    def encoded_from(self, query: tf.Tensor, window: tf.Tensor) -> Session:
        window = tf.pad(window, [[0, 0], [WINDOW - self._kept_clicks, 0]], constant_values=UNKNOWN)
        return Session(query, tf.ensure_shape(window, [None, WINDOW]))

    def shelf_scores(self, encoded: Session) -> tf.Tensor:
        return with_window_on_top(super().shelf_scores(encoded.query), encoded.window)

    def list_scores(self, encoded: Session, items: tf.Tensor) -> tf.Tensor:
        return self._through_head(encoded, items)

    def shortlister(self) -> Any:
        """For the head's training: a function from `clicks`, `starts` and `ends` to sessions and their shortlists."""

        def shortlists(clicks: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> tuple[Session, tf.Tensor]:
            session = self._session_of(clicks, starts, ends)
            queries = Queries(session, is_empty=starts == ends)
            return session, self.search(self.retriever(), queries, self.filter_barring(None), SHORTLIST).items

        return tf.function(shortlists, input_signature=[NUMBERS] * 3, autograph=False)
