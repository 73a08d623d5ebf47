"""A few real histories and what a model makes of them, for the report."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfseq.client.inputs import SEPARATOR
from tfseq.data.catalogue import Catalogue
from tfseq.data.sessions import Sessions
from tfseq.models.base import Model
from tfseq.ranking.ranker import Ranker

_HISTORIES = 4
# They are the longest among so many of the newest sessions.
_NEWEST_SESSIONS = 1000
_CLICKS_A_HISTORY = 8
_ITEMS_AN_ANSWER = 5


def samples_of(model: Model, ranker: Ranker, sessions: Sessions, catalogue: Catalogue | None) -> list[dict[str, Any]]:
    """Each has its `history` and `items` as pairs of id and title, and any `attention` and `types` of the history."""
    chosen = _long_histories(sessions)
    histories = chosen.to_lists().to_pylist()
    type_lists = _types_of(chosen, ranker.facts().get("goals", []))
    joined = tf.constant([SEPARATOR.join(history) for history in histories])
    joined_types = tf.constant([SEPARATOR.join(types) for types in type_lists])
    nothing = tf.fill([len(histories)], "")
    k = tf.fill([len(histories)], _ITEMS_AN_ANSWER)
    answers = ranker.recommend_with(joined, joined_types, nothing, nothing, nothing, nothing, nothing, k)[
        "items"
    ].numpy()

    def with_title(item: str) -> tuple[str, str]:
        return item, "" if catalogue is None else catalogue.title_of(item)

    return [
        {
            "history": [with_title(item) for item in history],
            "items": [with_title(item.decode()) for item in items if item],
            "attention": model.attention_over(history),
            "types": types or None,
        }
        for history, types, items in zip(histories, type_lists, answers, strict=True)
    ]


def _long_histories(sessions: Sessions) -> Sessions:
    """The ends of single visits, unless every visit is one event."""
    visits = sessions.by_visit()
    sessions = visits if len(visits) else sessions
    newest = np.flatnonzero(sessions.has_next_click())[-_NEWEST_SESSIONS:]
    shown_lengths = np.minimum(sessions.lengths[newest], _CLICKS_A_HISTORY)
    chosen = sessions.take(newest[np.argsort(-shown_lengths, kind="stable")[:_HISTORIES]])
    return chosen.filter_events(chosen.positions >= chosen.lengths[chosen.owners] - _CLICKS_A_HISTORY)


def _types_of(sessions: Sessions, known: list[str]) -> list[list[str]]:
    """For each session its events' types, with "" for one that the model does not know. Empty if it knows none."""
    if sessions.types is None or not known:
        return [[] for _ in range(len(sessions))]
    names = np.array([name if name in known else "" for name in sessions.type_names])
    return [types.tolist() for types in np.split(names[sessions.types], sessions.offsets[1:-1])]
