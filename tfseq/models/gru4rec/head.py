"""GRU4Rec's head, together with the clicks that its features are counted from."""

from dataclasses import replace
from typing import Any

import numpy as np

from tfseq.data.indices import UNKNOWN
from tfseq.data.sessions import Sessions
from tfseq.data.vocabulary import Vocabulary
from tfseq.features.click_counts import COUNTED_CLICKS, ClickCounts
from tfseq.features.events import type_numbers
from tfseq.features.session_features import Inputs
from tfseq.layers.reranking_head import RerankingHead

# The columns that are stored beside `lengths`, where the counted sessions have them.
_STORED_COLUMNS = ("items", "types", "visits", "times")


class CountingHead(RerankingHead):
    """Keeps the newest sessions that the model has learnt from, with no name and no real time.

    Args:
        vocabulary: the model's.
        inputs: what the model takes beside ids.
    """

    def __init__(self, vocabulary: Vocabulary, inputs: Inputs, seed: int) -> None:
        super().__init__(len(inputs.columns()), inputs.fact_count(), seed)
        # The GRU's optimiser leaves it alone.
        self.trainable = False
        self.inputs = inputs
        self._type_names = vocabulary.type_names
        self.counted = replace(Sessions.from_lists([]), ids=vocabulary.ids)
        self._counts: ClickCounts | None = None

    def count(self, sessions: Sessions) -> None:
        """From now on, the counts are those of `sessions`, which are indexed by the model's vocabulary."""
        newest = sessions.newest_events(sessions.items != UNKNOWN, COUNTED_CLICKS)
        counted = Sessions(newest.ids, newest.items, newest.lengths, np.minimum(newest.lengths, 1))
        if self._type_names:
            # Their names start with one for no type, so that the numbers are the model's.
            types = type_numbers(newest, self._type_names).astype(np.int8)
            counted = replace(counted, types=types, type_names=("", *self._type_names))
        if newest.visits is not None and newest.times is not None:
            _, order_in_time = np.unique(newest.times, return_inverse=True)
            counted = replace(counted, visits=newest.visits, times=order_in_time)
        self.counted = counted
        self._counts = None

    def counts(self) -> ClickCounts:
        # No property, since Keras reads every attribute when it saves or loads.
        if self._counts is None:
            self._counts = ClickCounts.of(self.counted, self._type_names)
        return self._counts

    def save_own_variables(self, store: Any) -> None:
        super().save_own_variables(store)
        for name, values in self.counted.columns((*_STORED_COLUMNS, "lengths")).items():
            store[name] = values

    def load_own_variables(self, store: Any) -> None:
        names = list(store.keys())
        super().load_own_variables({name: store[name] for name in names if name.isdecimal()})
        columns = {name: store[name][...] for name in _STORED_COLUMNS if name in names}
        lengths = store["lengths"][...]
        type_names = ("", *self._type_names)
        self.count(Sessions(self.counted.ids, lengths=lengths, context=lengths, type_names=type_names, **columns))
