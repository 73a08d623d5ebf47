"""Asks a ranker for the list before each of some events, as a caller would have, and finds the event's item in it."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfseq.client.inputs import MAX_K, SEPARATOR
from tfseq.data.indices import UNKNOWN
from tfseq.data.sessions import Sessions, offsets_of, ranges
from tfseq.data.times import MICROSECONDS
from tfseq.ranking.candidates import NO_SCORE
from tfseq.ranking.ranker import Ranker
from tfseq.support.progress import Progress
from tfseq.training import metrics

_TARGETS_PER_CALL = 4096
_DECIMALS_OF_A_TIME = 3


class Question(NamedTuple):
    """What is asked before each target."""

    cutoff: int
    goal: str | None = None  # a ranker that does not know this type is asked for the next event of any
    excludes_history: bool = False


class Answers(NamedTuple):
    ranks: np.ndarray  # [targets] exact up to the cutoff at least
    shown_items: int  # how many distinct items made any list


def ids_of(ranker: Ranker) -> pa.Array:
    """Of a live ranker, or of one that is loaded from a SavedModel."""
    return pa.array(ranker.ids.numpy(), pa.string())


def ask(ranker: Ranker, sessions: Sessions, targets: np.ndarray, question: Question, progress: Progress) -> Answers:
    """Each history ends before its target's basket, and has its types and times if the ranker takes them.

    Args:
        sessions: indexed by the ranker's ids.
        targets: places among their events.
    """
    histories = _Histories(ranker, sessions)
    goal = question.goal if question.goal in histories.type_names else ""
    ids = ranker.ids.value()
    parts = []
    shown = tf.constant([], tf.string)
    for events in np.split(targets, range(_TARGETS_PER_CALL, len(targets), _TARGETS_PER_CALL)):
        history, types, times = histories.before(events)
        nothing = tf.fill([len(events)], "")
        exclude = history if question.excludes_history else nothing
        # One more than is shown, to tell whether the last place is tied.
        k = tf.fill([len(events)], min(question.cutoff + 1, MAX_K))
        if histories.type_names or histories.spans_visits:
            goals = tf.fill([len(events)], goal)
            answer = ranker.recommend_with(history, types, times, goals, exclude, nothing, nothing, k)
        else:
            answer = ranker.recommend(history, exclude, nothing, k)

        items = sessions.items[events]
        is_target = (answer["items"] == tf.gather(ids, np.maximum(items, 0))[:, None]).numpy()
        target_scores = np.max(answer["scores"], 1, initial=NO_SCORE, where=is_target & (items != UNKNOWN)[:, None])
        parts.append(np.where(target_scores > NO_SCORE, metrics.ranks(answer["scores"], target_scores), metrics.MISSED))
        shown = tf.unique(tf.concat([shown, tf.reshape(answer["items"][:, : question.cutoff], [-1])], 0)).y
        progress.advance(len(events))
    return Answers(np.concatenate(parts), int(np.count_nonzero(shown != "")))


class _Histories:
    """Spells the histories of `sessions` as the signatures take them."""

    def __init__(self, ranker: Ranker, sessions: Sessions) -> None:
        # Only a ranker that takes types or times has these variables.
        names = getattr(ranker, "type_names", None)
        self.type_names = [] if names is None else [name.decode() for name in names.numpy()]
        self.spans_visits = getattr(ranker, "spans_visits", None) is not None
        self._ids = ranker.ids.value()
        self._max_history = ranker.max_history
        is_known = sessions.items != UNKNOWN
        self._known = sessions.filter_events(is_known)
        known_before = offsets_of(is_known)
        history_starts = sessions.offsets[sessions.owners] if self.spans_visits else sessions.visit_starts()
        self._starts = known_before[history_starts]
        self._ends = known_before[np.maximum(sessions.basket_starts(), history_starts)]

    def before(self, events: np.ndarray) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The ids, types and times [events], each tab-joined. Those that the ranker does not take are empty."""
        known = self._known
        ends = self._ends[events]
        lengths = np.minimum(ends - self._starts[events], self._max_history)
        places = ranges(ends - lengths, lengths)

        def joined(fields: tf.Tensor) -> tf.Tensor:
            return tf.strings.reduce_join(tf.RaggedTensor.from_row_lengths(fields, lengths), 1, separator=SEPARATOR)

        types = times = tf.fill([len(events)], "")
        if self.type_names and known.types is not None:
            types = joined(tf.gather(known.type_names, known.types[places].astype(np.int32)))
        if self.spans_visits and known.has_clock and known.times is not None:
            times = joined(tf.strings.as_string(known.times[places] / MICROSECONDS, _DECIMALS_OF_A_TIME))
        return joined(tf.gather(self._ids, known.items[places])), types, times
