"""Adds to the GRU's score what a GRU cannot hold: repeats, what is popular now, and what is clicked with what."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfseq.data.sessions import Sessions
from tfseq.data.vocabulary import UNKNOWN
from tfseq.features.click_counts import COUNTED_CLICKS, ClickCounts
from tfseq.features.session_features import COLUMNS, SESSION_WIDTH, Features
from tfseq.layers.candidate_head import CandidateHead

_UNITS = 64


class RerankingHead(CandidateHead):
    """Scores `SessionFeatures`. It keeps the newest sessions that the model has learnt from, for their counts.

    Args:
        ids: those of the model's vocabulary.
    """

    def __init__(self, ids: pa.Array, seed: int) -> None:
        super().__init__(_UNITS, len(COLUMNS), len(COLUMNS), len(COLUMNS) + SESSION_WIDTH, seed)
        # It starts from the GRU's own order.
        self.last.kernel.assign(tf.zeros(self.last.kernel.shape))
        # The GRU's optimiser leaves it alone.
        self.trainable = False
        self.counted = replace(Sessions.from_lists([]), ids=ids)
        self._counts: ClickCounts | None = None

    def count(self, sessions: Sessions) -> None:
        """From now on, the counts are those of `sessions`, whose items are indices into `ids`."""
        self.counted = sessions.newest_events(sessions.items != UNKNOWN, COUNTED_CLICKS)
        self._counts = None

    def counts(self) -> ClickCounts:
        # No property, since Keras reads every attribute when it saves or loads.
        self._counts = self._counts or ClickCounts.of(self.counted)
        return self._counts

    def adapt(self, features: Features) -> None:
        self._scale_to(np.ma.array(np.reshape(features.candidates, (-1, len(COLUMNS)))), 0.05)

    def call(self, features: Features) -> tf.Tensor:
        """The scores [rows, candidates]."""
        scaled = (features.candidates - self.means) * self.scales
        reader = self.from_reader(tf.concat([scaled[:, 0], features.session], 1))
        added = self._through(tf.reshape(scaled, [-1, len(COLUMNS)]), reader, tf.shape(scaled)[1])
        return (features.candidates[..., 0] + added)[:, 1:]

    def save_own_variables(self, store: Any) -> None:
        super().save_own_variables(store)
        store["items"], store["lengths"] = self.counted.items, self.counted.lengths

    def load_own_variables(self, store: Any) -> None:
        super().load_own_variables({key: store[key] for key in store.keys() if key.isdecimal()})  # noqa: SIM118
        items, lengths = store["items"][...], store["lengths"][...]
        self.count(Sessions(self.counted.ids, items, lengths, np.minimum(lengths, 1)))
