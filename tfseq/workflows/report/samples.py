"""A few real histories and what a model makes of them, for the report."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfseq.client.inputs import SEPARATOR
from tfseq.data.news import News
from tfseq.data.sessions import Sessions
from tfseq.models.base import Model
from tfseq.ranking.ranker import Ranker

_HISTORIES, _CLICKS, _ITEMS, _TITLE_CHARACTERS = 4, 8, 5, 70


def samples_of(model: Model, ranker: Ranker, events: Sessions | News) -> list[dict[str, Any]]:
    """Each has its `history` and `items` as pairs of id and title, and any `attention` over the history."""
    sessions = events.as_sessions()
    newest = np.flatnonzero(sessions.lengths > np.maximum(sessions.context, 1))[-1000:]
    chosen = newest[np.argsort(-np.minimum(sessions.lengths[newest], _CLICKS), kind="stable")[:_HISTORIES]]
    histories = [clicks[-_CLICKS:] for clicks in sessions.take(chosen).to_lists().to_pylist()]
    joined, nothing = tf.constant(list(map(SEPARATOR.join, histories))), tf.fill([len(chosen)], "")
    answers = ranker.recommend(joined, nothing, nothing, tf.fill([len(chosen)], _ITEMS))["items"].numpy()

    def titled(item: str) -> tuple[str, str]:
        if not isinstance(events, News):
            return item, ""
        text = events.articles.texts[sessions.ids.index(item).as_py()].as_py()
        return item, text[:_TITLE_CHARACTERS] + "…" * (len(text) > _TITLE_CHARACTERS)

    return [
        {
            "history": list(map(titled, history)),
            "items": [titled(item.decode()) for item in items if item],
            "attention": model.attention_over(history),
        }
        for history, items in zip(histories, answers, strict=True)
    ]
