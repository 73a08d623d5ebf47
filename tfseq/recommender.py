"""Recommendations and figures from Python, with lists of raw ids."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import tensorflow as tf

from tfseq.data.sessions import Sessions
from tfseq.data.vocabulary import SEPARATOR
from tfseq.errors import InputError
from tfseq.evaluation.figures import Evaluation
from tfseq.evaluation.protocols import measure
from tfseq.export import saved_model
from tfseq.export.versions import find_model
from tfseq.models.base import Model
from tfseq.ranking.ranker import DEFAULT_K

Ids = Sequence[str | int]


@dataclass(frozen=True)
class Recommendation:
    items: list[str]  # best first
    scores: list[float]
    status: str  # "ok", "skipped_unknown", "unknown_history" or "empty_history"


class Recommender:
    """Answers exactly as the served model does. Make a new one after further training."""

    def __init__(self, model: Model) -> None:
        self.ranker = model.ranker()

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """From a SavedModel, or the newest one in a serving folder or run folder."""
        recommender = cls.__new__(cls)
        recommender.ranker = saved_model.load(find_model(Path(path)))
        return recommender

    def recommend(
        self, history: Ids, k: int = DEFAULT_K, exclude: Ids = (), candidates: Ids | None = None
    ) -> Recommendation:
        """The best `k` next items after `history`, which is oldest first.

        Args:
            candidates: the only items that may be shown. Left out, the whole catalogue.
        """
        if candidates is not None and not len(candidates):
            k = 0
        lists = (history, exclude, () if candidates is None else candidates)
        answer = self.ranker.recommend(*(tf.constant([_join(ids)]) for ids in lists), tf.constant([k]))
        items = [item.decode() for item in answer["items"].numpy()[0] if item]
        scores = answer["scores"].numpy()[0, : len(items)].tolist()
        return Recommendation(items, scores, answer["status"].numpy()[0].decode())

    def evaluate(self, sessions: Sessions, cutoff: int | None = None) -> Evaluation:
        """The figures of the protocol that suits `sessions`, beside the cheap baselines'."""
        return measure({"model": self.ranker}, sessions, cutoff).evaluation()


def _join(ids: Ids) -> str:
    if isinstance(ids, str | bytes) or any(isinstance(item, list | tuple) or SEPARATOR in str(item) for item in ids):
        raise InputError("give one list of ids, none of which holds a tab, such as ['a', 'b']")
    return SEPARATOR.join(map(str, ids))
