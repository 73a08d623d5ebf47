"""Adds to the GRU's score what a GRU cannot hold: repeats, what is popular now, and what is clicked with what."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfseq.features.session_features import Features
from tfseq.layers.candidate_head import CandidateHead

_UNITS = 64
# A feature that hardly varies in the sample is not blown up further than this allows.
_LEAST_SPREAD = 0.05


@keras.saving.register_keras_serializable("tfseq")
class RerankingHead(CandidateHead):
    """Scores the `Features` of a shortlist. It starts from the GRU's own order.

    Args:
        column_count: how many features a candidate has. The first is its score so far.
        fact_count: how many a session has.
        seed: fixes the weights.
    """

    def __init__(self, column_count: int, fact_count: int, seed: int = 0, **kwargs: Any) -> None:
        super().__init__(_UNITS, column_count, column_count, column_count + fact_count, seed, **kwargs)
        self.column_count = column_count
        self.fact_count = fact_count
        self.seed = seed
        self.last.kernel.assign(tf.zeros(self.last.kernel.shape))

    def adapt(self, candidates: np.ndarray) -> None:
        """Takes the features' means and scales from this sample of `Features.candidates`."""
        self._scale_to(np.ma.array(np.reshape(candidates, (-1, self.column_count))), _LEAST_SPREAD)

    def call(self, features: Features) -> tf.Tensor:
        """The scores [rows, candidates]. The first entry of each row of `features` is its last click, and gets none."""
        scaled = (features.candidates - self.means) * self.scales
        last_click = scaled[:, 0]
        reader = self.from_reader(tf.concat([last_click, features.session], axis=1))
        added = self._through(tf.reshape(scaled, [-1, self.column_count]), reader, tf.shape(scaled)[1])
        return (features.candidates[..., 0] + added)[:, 1:]

    def get_config(self) -> dict[str, Any]:
        own = {"column_count": self.column_count, "fact_count": self.fact_count, "seed": self.seed}
        return super().get_config() | own
