"""The scorer of a recurrent model, which can also go on from a state that the caller keeps."""

import hashlib
from typing import Any, Protocol

import tensorflow as tf

from tfseq.data.vocabulary import UNKNOWN
from tfseq.ops.uneven import newest
from tfseq.ranking import read, states
from tfseq.ranking.candidates import Queries
from tfseq.ranking.details import read_details
from tfseq.ranking.ranker import Histories
from tfseq.ranking.read import NUMBERS, STRINGS, IdLists
from tfseq.ranking.select import Answer
from tfseq.ranking.sessions import SequenceModel, SessionRanker


class RecurrentModel(SequenceModel, Protocol):
    """What the signature `step` needs of a model."""

    trainable_weights: list[Any]

    @property
    def state_width(self) -> int: ...

    def item_matrix(self) -> tf.Tensor:
        """[items, width]. An item's score is its row times the query."""

    def advance(self, states: tf.Tensor, clicks: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
        """Each row of `states` [rows, state_width] after its `clicks[start:end]`. A session starts from zeros."""

    def query(self, states: tf.Tensor, last_clicks: tf.Tensor) -> tf.Tensor:
        """What `encode` gives for the histories that led to `states`."""


class IncrementalRanker(SessionRanker):
    """Adds the signature `step`.

    Args:
        shortlist: for a subclass that scores so many of the best again.
        kept_clicks: a state holds so many of the last clicks, its window, and then the model's own numbers.
    """

    def __init__(self, model: RecurrentModel, shortlist: int | None = None, kept_clicks: int = 1) -> None:
        super().__init__(model, shortlist)
        self._kept_clicks = kept_clicks
        # A state holds for as long as the weights do, and so outlives a new block list.
        digest = hashlib.sha256(f"{model.vocabulary.digest}{kept_clicks}".encode())
        for weight in model.trainable_weights:
            digest.update(weight.numpy().data)
        self._mark = digest.hexdigest()[: states.MARK_LENGTH]

    def serving_signatures(self) -> dict[str, Any]:
        return super().serving_signatures() | {"step": self.step, "step_with": self.step_with}

    def encoded_from(self, query: tf.Tensor, window: tf.Tensor) -> Any:
        """What `encode` gives, from the model's `query` and the `window` [rows, kept clicks]."""
        return query

    @tf.function(input_signature=[STRINGS, STRINGS, STRINGS, STRINGS, NUMBERS], autograph=False)
    def step(
        self, state: tf.Tensor, clicks: tf.Tensor, exclude: tf.Tensor, candidates: tf.Tensor, k: tf.Tensor
    ) -> Answer:
        """As `recommend` after the history of `state` and then `clicks`; and the state of them both."""
        nothing = tf.zeros_like(clicks)
        return self.step_with(state, clicks, nothing, nothing, nothing, exclude, candidates, nothing, k)

    @tf.function(input_signature=[*[STRINGS] * 8, NUMBERS], autograph=False)
    def step_with(
        self,
        state: tf.Tensor,
        clicks: tf.Tensor,
        types: tf.Tensor,
        times: tf.Tensor,
        goal: tf.Tensor,
        exclude: tf.Tensor,
        candidates: tf.Tensor,
        rules: tf.Tensor,
        k: tf.Tensor,
    ) -> Answer:
        """As `step`, with the further inputs of `recommend_with`. `types` and `times` are those of `clicks`."""
        model = self._model()
        numbers, fault = states.unpack(state, self._mark, self._kept_clicks + model.state_width)
        window_numbers, old_states = tf.split(numbers, [self._kept_clicks, model.state_width], axis=1)
        # Clicks are kept plus one, so that all zeros are a session's start.
        old_window = tf.clip_by_value(tf.cast(window_numbers, tf.int32) - 1, UNKNOWN, self.item_count - 1)

        new = read.read_lists(self.indices, clicks)
        details = read_details(new, types, times, goal, self._type_names)
        window = _slid(old_window, new)
        starts, ends = new.spans()
        # A whole history of the longest length leaves no room for what came before it.
        old_states = tf.where(new.known[:, None] < self.max_history, old_states, 0.0)
        new_states = model.advance(old_states, new.pairs.items, tf.maximum(starts, ends - self.max_history), ends)

        last_clicks = window[:, -1]
        is_empty = last_clicks == UNKNOWN
        encoded = self.encoded_from(model.query(new_states, tf.maximum(last_clicks, 0)), window)
        histories = Histories(Queries(encoded, is_empty), new.pairs, read.history_status(new, is_empty), details.faults)
        answer = self.answer_for(histories, exclude, candidates, rules, k)

        numbers = tf.ensure_shape(tf.concat([tf.cast(window + 1, tf.float32), new_states], 1), numbers.shape)
        # A lost state comes before any other status, because the caller must then send the whole history.
        status = tf.where(fault == "", answer["status"], fault)
        return answer | {"status": status, "state": states.pack(numbers, self._mark)}


def _slid(window: tf.Tensor, new: IdLists) -> tf.Tensor:
    """The `window` [rows, size] once each row's `new` clicks have pushed its oldest out."""
    size = window.shape[1]
    old_places = tf.range(size) + new.known[:, None]
    moved_up = tf.gather(window, tf.minimum(old_places, size - 1), batch_dims=1)
    return tf.where(old_places < size, moved_up, newest(new.pairs.items, *new.spans(), size))
