"""The scorer of a recurrent model. It takes types and times, and can go on from a state that the caller keeps."""

import hashlib
from typing import Any, Protocol

import numpy as np
import tensorflow as tf

from tfseq.data.indices import UNKNOWN
from tfseq.features.events import NO_EVENT, Events, pauses_between
from tfseq.ops.uneven import newest
from tfseq.ops.variables import fixed
from tfseq.ranking import read, states
from tfseq.ranking.candidates import Queries
from tfseq.ranking.cold import COMPETING_COLD_ITEMS, with_few_cold
from tfseq.ranking.details import Details, read_details
from tfseq.ranking.memory import Memory, MemoryLayout
from tfseq.ranking.ranker import Histories
from tfseq.ranking.read import NUMBERS, STRINGS, IdLists
from tfseq.ranking.select import Answer
from tfseq.ranking.sessions import SequenceModel, SessionRanker


class RecurrentModel(SequenceModel, Protocol):
    """What this scorer needs of a model. Its vocabulary says whether it takes types and pauses."""

    trainable_weights: list[Any]

    @property
    def state_width(self) -> int: ...

    def item_matrix(self) -> tf.Tensor:
        """[items, width]. An item's score is its row times the query."""

    def advance(self, states: tf.Tensor, events: Events, starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
        """Each row of `states` [rows, state_width] after its `events[start:end]`. A history starts from zeros."""

    def query(self, states: tf.Tensor, last_events: Events, goals: tf.Tensor) -> tf.Tensor:
        """[rows, width] for the histories that led to `states`, and the type that each row wants predicted."""


class IncrementalRanker(SessionRanker):
    """Adds the signatures `step` and `step_with`.

    Args:
        shortlist: for a subclass that scores so many of the best again.
        kept_clicks: a state holds so many of the last events, its window, beside the model's own numbers.
        is_cold: [items] whether the model knows it by its content alone. Left out, those without a count.
    """

    def __init__(
        self,
        model: RecurrentModel,
        shortlist: int | None = None,
        kept_clicks: int = 1,
        is_cold: np.ndarray | None = None,
    ) -> None:
        super().__init__(model, shortlist, takes_details=True)
        vocabulary = model.vocabulary
        self._layout = MemoryLayout(kept_clicks, model.state_width, vocabulary)
        cold_items = np.flatnonzero(vocabulary.counts == 0 if is_cold is None else is_cold)
        self.cold_items = fixed(cold_items.astype(np.int32)) if len(cold_items) > COMPETING_COLD_ITEMS else None
        # A state holds for as long as the weights do, and so outlives a new block list.
        digest = hashlib.sha256(f"{vocabulary.digest}{kept_clicks}".encode())
        for weight in model.trainable_weights:
            digest.update(weight.numpy().data)
        self._mark = digest.hexdigest()[: states.MARK_LENGTH]

    def serving_signatures(self) -> dict[str, Any]:
        return super().serving_signatures() | {"step": self.step, "step_with": self.step_with}

    def adjusted(self, scores: tf.Tensor) -> tf.Tensor:
        return scores if self.cold_items is None else with_few_cold(scores, self.cold_items)

    def encode(self, history: IdLists, details: Details) -> Any:
        no_times = tf.fill(tf.shape(history.known), np.float64(np.nan))
        return self.encode_events(_events_of(history, details, no_times), *history.spans(), details.goals)

    def encode_events(self, events: Events, starts: tf.Tensor, ends: tf.Tensor, goals: tf.Tensor) -> Any:
        """As `encode`, for the histories `events[start:end]`."""
        model = self._model()
        first_states = tf.zeros([tf.size(ends), model.state_width])
        model_states = model.advance(first_states, events, tf.maximum(starts, ends - self.max_history), ends)
        return self._encoded(model_states, _newest_events(events, starts, ends, self._layout.window), goals)

    def _encoded(self, model_states: tf.Tensor, window: Events, goals: tf.Tensor) -> Any:
        # Item 0 stands in for the last click of an empty history, whose query nothing reads.
        last_events = Events(tf.maximum(window.items[:, -1], 0), window.types[:, -1], window.pauses[:, -1])
        return self.encoded_from(self._model().query(model_states, last_events, goals), window, goals)

    def encoded_from(self, query: tf.Tensor, window: Events, goals: tf.Tensor) -> Any:
        """What `encode` gives, from the model's `query`, the `window` [rows, kept clicks] and the `goals`."""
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
        numbers, state_fault = states.unpack(state, self._mark, self._layout.width)
        new = read.read_lists(self.indices, clicks)
        details = read_details(new, types, times, goal, self._type_names)
        memory = self._advanced(self._layout.unpacked(numbers), new, details)

        is_empty = memory.window.items[:, -1] == UNKNOWN
        queries = Queries(self._encoded(memory.model_states, memory.window, details.goals), is_empty)
        histories = Histories(queries, new.pairs, read.history_status(new, is_empty), details.faults)
        answer = self.answer_for(histories, exclude, candidates, rules, k)
        # A lost state comes before any other status, because the caller must then send the whole history.
        status = tf.where(state_fault == "", answer["status"], state_fault)
        return answer | {"status": status, "state": states.pack(self._layout.packed(memory), self._mark)}

    def _advanced(self, memory: Memory, new: IdLists, details: Details) -> Memory:
        """`memory` after each row's `new` events."""
        events = _events_of(new, details, memory.last_times)
        starts, ends = new.spans()
        # A whole history of the longest length leaves no room for what came before it.
        old_states = tf.where(new.known[:, None] < self.max_history, memory.model_states, 0.0)
        model_states = self._model().advance(old_states, events, tf.maximum(starts, ends - self.max_history), ends)

        size = self._layout.window
        old_places = tf.range(size) + new.known[:, None]

        def slid(old: tf.Tensor, newer: tf.Tensor) -> tf.Tensor:
            return tf.where(old_places < size, tf.gather(old, tf.minimum(old_places, size - 1), batch_dims=1), newer)

        window = Events(*map(slid, memory.window, _newest_events(events, starts, ends, size)))
        newest_times = newest(details.times, starts, ends, count=1)[:, 0]
        return Memory(window, tf.where(new.known > 0, newest_times, memory.last_times), model_states)


def _events_of(history: IdLists, details: Details, times_before: tf.Tensor) -> Events:
    pauses = pauses_between(details.times, history.pairs.rows, times_before)
    return Events(history.pairs.items, details.types, pauses)


def _newest_events(events: Events, starts: tf.Tensor, ends: tf.Tensor, count: int) -> Events:
    return Events(*(newest(part, starts, ends, count, filler) for part, filler in zip(events, NO_EVENT, strict=True)))
