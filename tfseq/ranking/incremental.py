"""The scorer of a recurrent model, which can also go on from a state that the caller keeps."""

import hashlib
from typing import Any, Protocol

import tensorflow as tf

from tfseq.data.vocabulary import UNKNOWN
from tfseq.ranking import states
from tfseq.ranking.ranker import NUMBERS, STRINGS, Answer, Histories, count_rows, history_status, newest_clicks
from tfseq.ranking.sessions import SequenceModel, SessionRanker


class RecurrentModel(SequenceModel, Protocol):
    trainable_weights: list[Any]

    @property
    def state_width(self) -> int: ...

    def item_matrix(self) -> tf.Tensor:
        """[items, width]. An item's score is its row times the query."""

    def advance(self, state: tf.Tensor, clicks: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
        """Each row of `state` [rows, state_width] after its `clicks[start:end]`. A session starts from zeros."""

    def query(self, state: tf.Tensor, last_clicks: tf.Tensor) -> tf.Tensor:
        """What `encode` gives for the history that led to `state`."""


class IncrementalRanker(SessionRanker):
    """A state holds the last `kept_clicks` clicks, and then the model's own numbers."""

    def __init__(self, model: RecurrentModel, shortlist: int | None = None, kept_clicks: int = 1) -> None:
        super().__init__(model, shortlist)
        self._kept_clicks = kept_clicks
        # A state holds for as long as the weights do, and so outlives a new block list.
        digest = hashlib.sha256(f"{model.vocabulary.digest}{kept_clicks}".encode())
        for weight in model.trainable_weights:
            digest.update(weight.numpy().data)
        self._mark, self._model = digest.hexdigest()[: states.MARK_LENGTH], lambda: model

    def serving_signatures(self) -> dict[str, Any]:
        return super().serving_signatures() | {"step": self.step}

    def _query_with(self, query: tf.Tensor, window: tf.Tensor) -> Any:
        """What `_encode` gives, from the model's query and the kept clicks."""
        return query

    @tf.function(input_signature=[STRINGS, STRINGS, STRINGS, STRINGS, NUMBERS], autograph=False)
    def step(
        self, state: tf.Tensor, clicks: tf.Tensor, exclude: tf.Tensor, candidates: tf.Tensor, k: tf.Tensor
    ) -> Answer:
        """As `recommend` after the history of `state` and then `clicks`; and the state of them both."""
        model, kept = self._model(), self._kept_clicks
        numbers, fault = states.unpack(state, self._mark, kept + model.state_width)
        new, given = self._look_up(clicks)
        known = count_rows(new.rows, tf.size(clicks))
        ends = tf.cumsum(known)
        # Clicks are kept plus one, so that all zeros are a session's start.
        old = tf.clip_by_value(tf.cast(numbers[:, :kept], tf.int32) - 1, UNKNOWN, self.item_count - 1)
        places = tf.range(kept) + known[:, None]
        moved_up = tf.gather(old, tf.minimum(places, kept - 1), batch_dims=1)
        window = tf.where(places < kept, moved_up, newest_clicks(new.items, ends - known, ends, kept))
        before = tf.where(known[:, None] < self.max_history, numbers[:, kept:], 0.0)
        after = model.advance(before, new.items, ends - tf.minimum(known, self.max_history), ends)
        is_empty = window[:, -1] == UNKNOWN
        query = self._query_with(model.query(after, tf.maximum(window[:, -1], 0)), window)
        histories = Histories(query, new, is_empty, history_status(is_empty, known, given))
        numbers = tf.ensure_shape(tf.concat([tf.cast(window + 1, tf.float32), after], 1), numbers.shape)
        answer = self._filtered_answer(histories, exclude, candidates, k)
        # A lost state comes before any other status, because the caller must then send the whole history.
        status = tf.where(fault == "", answer["status"], fault)
        return answer | {"status": status, "state": states.pack(numbers, self._mark)}
