"""Recommendations and figures from Python, with lists of raw ids."""

from pathlib import Path
from typing import Self

import tensorflow as tf

from tfseq.answers import DEFAULT_K, Ids, Recommendation, filter_inputs, join_ids, shown
from tfseq.data.sessions import Sessions
from tfseq.evaluation.figures import Evaluation
from tfseq.evaluation.protocols import measure
from tfseq.export import saved_model
from tfseq.export.versions import find_model
from tfseq.models.base import Model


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
        row = {"history": join_ids(history), **filter_inputs(k, exclude, candidates)}
        answer = self.ranker.recommend(**{name: tf.constant([value]) for name, value in row.items()})
        items, scores, status = (answer[name].numpy()[0] for name in ("items", "scores", "status"))
        return Recommendation(*shown(items, scores.tolist()), status.decode())

    def evaluate(self, sessions: Sessions, cutoff: int | None = None) -> Evaluation:
        """The figures of the protocol that suits `sessions`, beside the cheap baselines'."""
        return measure({"model": self.ranker}, sessions, cutoff, excluding=True).evaluation()
