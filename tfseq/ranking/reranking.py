"""The scorer of a recurrent model with a re-ranking head."""

from typing import Any

import numpy as np
import scipy.sparse as sparse
import tensorflow as tf

from tfseq.data.indices import UNKNOWN
from tfseq.features.events import NO_EVENT, Events
from tfseq.features.session_features import SessionFeatures
from tfseq.features.window import WINDOW, Session
from tfseq.layers.reranking_head import RerankingHead
from tfseq.ops.top_k import pad_columns
from tfseq.ops.variables import fixed
from tfseq.ranking import read, select
from tfseq.ranking.candidates import Pairs, Queries
from tfseq.ranking.incremental import IncrementalRanker, RecurrentModel
from tfseq.ranking.read import NUMBERS, STRINGS
from tfseq.ranking.select import Answer

SHORTLIST = 64
# Above any score, so that the window's items make the shortlist.
_ON_TOP = 1e9


class RerankingRanker(IncrementalRanker):
    """The shortlist is the last clicks and then the model's best, and `head` orders it.

    Args:
        features: what `head` is told of a candidate.
        companions: [items, items] how strongly two are bought together. With it there is that signature.
        is_cold: as in `IncrementalRanker`.
        bonuses: [items] added to their scores, both the model's and the head's.
    """

    def __init__(
        self,
        model: RecurrentModel,
        head: RerankingHead,
        features: SessionFeatures,
        companions: sparse.csr_array | None = None,
        is_cold: np.ndarray | None = None,
        bonuses: np.ndarray | None = None,
    ) -> None:
        super().__init__(model, SHORTLIST, min(WINDOW, model.max_history), is_cold)
        self.features = features
        self.bonuses = None if bonuses is None else fixed(pad_columns(tf.constant(bonuses[None]))[0])
        self.companions = None if companions is None else _Companions(companions)
        # Traced once, however many signatures call it.
        self._through_head = tf.function(
            lambda session, items: head(features(session, items)), autograph=False, reduce_retracing=True
        )

    def serving_signatures(self) -> dict[str, Any]:
        signatures = super().serving_signatures()
        if self.companions is not None:
            signatures["bought_together"] = tf.function(self._bought_together, [STRINGS, NUMBERS], autograph=False)
        return signatures

    def encoded_from(self, query: tf.Tensor, window: Events, goals: tf.Tensor) -> Session:
        def widened(part: tf.Tensor, filler: float) -> tf.Tensor:
            padded = tf.pad(part, [[0, 0], [WINDOW - self._layout.window, 0]], constant_values=filler)
            return tf.ensure_shape(padded, [None, WINDOW])

        return Session(query, Events(*map(widened, window, NO_EVENT)), goals)

    def shelf_scores(self, encoded: Session) -> tf.Tensor:
        window = encoded.window.items
        places = tf.cast(tf.where(window != UNKNOWN), tf.int32)
        cells = tf.stack([places[:, 0], tf.gather_nd(window, places)], axis=1)
        scores = super().shelf_scores(encoded.query)
        if self.bonuses is not None:
            scores += self.bonuses
        return tf.tensor_scatter_nd_update(scores, cells, tf.fill(tf.shape(cells)[:1], _ON_TOP))

    def list_scores(self, encoded: Session, items: tf.Tensor) -> tf.Tensor:
        scores = self._through_head(encoded, items)
        return scores if self.bonuses is None else scores + tf.gather(self.bonuses, items)

    def shortlister(self) -> Any:
        """For the head's training: from the arguments of `encode_events` to sessions and their shortlists."""

        def shortlists(events: Events, starts: tf.Tensor, ends: tf.Tensor, goals: tf.Tensor) -> tuple[Session, Any]:
            session = self.encode_events(events, starts, ends, goals)
            queries = Queries(session, is_empty=starts == ends)
            return session, self.search(self.retriever(), queries, self.filter_barring(None), SHORTLIST).items

        events_spec = Events(NUMBERS, NUMBERS, tf.TensorSpec([None], tf.float32))
        return tf.function(shortlists, [events_spec, NUMBERS, NUMBERS, NUMBERS], autograph=False)

    def _bought_together(self, item: tf.Tensor, k: tf.Tensor) -> Answer:
        """The `k` items that are most often bought in one visit with each row's `item`. There may be none."""
        assert self.companions is not None
        indices = read.indices_of(self.indices, item)
        is_unknown = indices == UNKNOWN
        k, width = read.read_k(tf.where(is_unknown, 0, k))
        pairs, scores = self.companions.of(tf.maximum(indices, 0))
        allowed = self.filter_barring(None).allowed_places(pairs)
        found = select.best_of_pairs(pairs.take(allowed), tf.gather(scores, allowed), tf.size(item), width)
        return select.answer(self.ids, select.first_k(found, k), tf.where(is_unknown, "unknown_item", "ok"))


class _Companions(tf.Module):
    def __init__(self, strengths: sparse.csr_array) -> None:
        super().__init__()
        self.offsets = fixed(strengths.indptr.astype(np.int32))
        self.items = fixed(strengths.indices.astype(np.int32))
        self.scores = fixed(strengths.data.astype(np.float32))

    def of(self, items: tf.Tensor) -> tuple[Pairs, tf.Tensor]:
        """The companions of each row's item, and their scores."""
        starts = tf.gather(self.offsets, items)
        places = tf.ragged.range(starts, tf.gather(self.offsets, items + 1), row_splits_dtype=tf.int32)
        return Pairs(places.value_rowids(), tf.gather(self.items, places.values)), tf.gather(self.scores, places.values)
