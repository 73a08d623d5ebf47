"""Recommendations and figures from Python, with lists of raw ids."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import tensorflow as tf

from tfseq.client.calls import LACKING, Reply, Request
from tfseq.client.inputs import as_bytes
from tfseq.client.methods import Methods
from tfseq.data.news import News
from tfseq.data.sessions import Sessions
from tfseq.errors import InputError
from tfseq.evaluation.figures import Evaluation
from tfseq.evaluation.protocols import measure
from tfseq.export import saved_model
from tfseq.export.versions import find_model
from tfseq.models.base import Model
from tfseq.ops import devices


class Recommender(Methods):
    """Has the methods of `Client`, and answers as the served model does. Make a new one after further training."""

    def __init__(self, model: Model) -> None:
        self.ranker = model.ranker()
        self._signatures = self.ranker.serving_signatures()
        self._version: int | None = None

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """From a SavedModel, or the newest one in a serving folder or run folder."""
        folder = find_model(Path(path))
        devices.set_up()
        recommender = cls.__new__(cls)
        recommender.ranker = saved_model.load(folder)
        recommender._signatures = dict(recommender.ranker.signatures)
        recommender._version = int(folder.name) if folder.name.isdecimal() else None
        return recommender

    def evaluate(self, sessions: Sessions | News, cutoff: int | None = None) -> Evaluation:
        """The figures of the protocol that suits `sessions`, beside the cheap baselines'.

        Args:
            sessions: held-out data with raw ids, which the model has not learnt from.
            cutoff: the length of the lists that are judged. Left out: the protocol's own.
        """
        return measure({"model": self.ranker}, sessions, cutoff, excluding=True).evaluation()

    def _sender(self) -> Callable[[Request], Reply]:
        return self._predict

    def _predict(self, request: Request) -> Reply:
        signature, rows = request
        if signature not in self._signatures:
            cause = LACKING.get(signature, f"Its signatures are {', '.join(self._signatures)}.")
            raise InputError(f"this model has no `{signature}`. {cause}")
        inputs = {name: _tensor([row[name] for row in rows]) for name in rows[0]}
        outputs = self._signatures[signature](**inputs)
        return Reply.from_columns(self._version, {name: part.numpy().tolist() for name, part in outputs.items()})


def _tensor(values: list[Any]) -> tf.Tensor:
    return tf.constant(values if isinstance(values[0], int) else [as_bytes(value) for value in values])
