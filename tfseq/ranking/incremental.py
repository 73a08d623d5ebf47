"""The scorer of a recurrent model, which can also go on from a state that the caller keeps."""

import hashlib
from typing import Any, Protocol

import tensorflow as tf

from tfseq.data.vocabulary import UNKNOWN
from tfseq.ranking import states
from tfseq.ranking.ranker import NUMBERS, STRINGS, Answer, Histories, count_rows, history_status
from tfseq.ranking.sessions import SequenceModel, SessionRanker


class RecurrentModel(SequenceModel, Protocol):
    trainable_weights: list[Any]

    @property
    def state_width(self) -> int: ...

    def advance(self, state: tf.Tensor, clicks: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
        """Each row of `state` [rows, state_width] after its `clicks[start:end]`. A session starts from zeros."""

    def query(self, state: tf.Tensor, last_clicks: tf.Tensor) -> tf.Tensor:
        """What `encode` gives for the history that led to `state`."""


class IncrementalRanker(SessionRanker):
    def __init__(self, model: RecurrentModel) -> None:
        super().__init__(model)
        # A state holds for as long as the weights do, and so outlives a new block list.
        digest = hashlib.sha256(model.vocabulary.digest.encode())
        for weight in model.trainable_weights:
            digest.update(weight.numpy().data)
        self._mark, self._model = digest.hexdigest()[: states.MARK_LENGTH], lambda: model

    def serving_signatures(self) -> dict[str, Any]:
        return super().serving_signatures() | {"step": self.step}

    @tf.function(input_signature=[STRINGS, STRINGS, STRINGS, STRINGS, NUMBERS], autograph=False)
    def step(
        self, state: tf.Tensor, clicks: tf.Tensor, exclude: tf.Tensor, candidates: tf.Tensor, k: tf.Tensor
    ) -> Answer:
        """As `recommend` after the history of `state` and then `clicks`; and the state of them both."""
        model = self._model()
        numbers, fault = states.unpack(state, self._mark, 1 + model.state_width)
        new, given = self._look_up(clicks)
        known = count_rows(new.rows, tf.size(clicks))
        ends = tf.cumsum(known)
        # The first number is the last click plus one, so that all zeros are a session's start.
        last = tf.clip_by_value(tf.cast(numbers[:, 0], tf.int32) - 1, UNKNOWN, self.item_count - 1)
        last = tf.where(known > 0, tf.gather(tf.pad(new.items, [[1, 0]]), ends), last)
        before = tf.where(known[:, None] < self._max_history, numbers[:, 1:], 0.0)
        after = model.advance(before, new.items, ends - tf.minimum(known, self._max_history), ends)
        status = tf.where(fault == "", history_status(last == UNKNOWN, known, given), fault)
        histories = Histories(model.query(after, tf.maximum(last, 0)), new, last == UNKNOWN, status)
        numbers = tf.ensure_shape(tf.concat([tf.cast(last + 1, tf.float32)[:, None], after], 1), numbers.shape)
        return self._filtered_answer(histories, exclude, candidates, k) | {"state": states.pack(numbers, self._mark)}
