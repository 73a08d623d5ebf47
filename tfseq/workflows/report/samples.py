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
    """Each has its `history` and `items` as pairs of id and title, and any `attention` over the history."""
    histories = _long_histories(sessions)
    joined = tf.constant([SEPARATOR.join(history) for history in histories])
    nothing = tf.fill([len(histories)], "")
    answers = ranker.recommend(joined, nothing, nothing, tf.fill([len(histories)], _ITEMS_AN_ANSWER))["items"].numpy()

    def with_title(item: str) -> tuple[str, str]:
        return item, "" if catalogue is None else catalogue.title_of(item)

    return [
        {
            "history": [with_title(item) for item in history],
            "items": [with_title(item.decode()) for item in items if item],
            "attention": model.attention_over(history),
        }
        for history, items in zip(histories, answers, strict=True)
    ]


def _long_histories(sessions: Sessions) -> list[list[str]]:
    newest = np.flatnonzero(sessions.has_next_click())[-_NEWEST_SESSIONS:]
    shown_lengths = np.minimum(sessions.lengths[newest], _CLICKS_A_HISTORY)
    chosen = newest[np.argsort(-shown_lengths, kind="stable")[:_HISTORIES]]
    return [clicks[-_CLICKS_A_HISTORY:] for clicks in sessions.take(chosen).to_lists().to_pylist()]
