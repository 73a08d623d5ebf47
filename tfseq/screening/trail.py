"""Events as the screening reads them: by stretches of time, with each session's clicks in order."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from tfseq.data.sessions import Sessions, scrambled

# `scrambled` spreads numbers evenly from 0 to below this.
_SCRAMBLED_RANGE = 2.0**64


@dataclass(frozen=True, eq=False)
class Trail:
    """Parallel arrays [events], session by session."""

    owners: np.ndarray  # the session or reader
    items: np.ndarray  # indices into the log's ids
    times: np.ndarray  # microseconds

    @classmethod
    def of(cls, sessions: Sessions) -> Self:
        """Shares the arrays of `sessions`, which must have times."""
        assert sessions.times is not None
        return cls(sessions.owners, sessions.items, sessions.times)

    def __len__(self) -> int:
        return len(self.times)

    def take(self, places: np.ndarray) -> Self:
        """The events at these rising places, or where this mask is true."""
        return type(self)(self.owners[places], self.items[places], self.times[places])

    def between(self, first: int, last: int) -> Self:
        """The events from the time `first` to the time `last`, both included."""
        return self.take((first <= self.times) & (self.times <= last))

    def newest(self, count: int) -> Self:
        """About so many of the newest events. Those of one time stay together."""
        if len(self) <= count:
            return self
        return self.take(self.times >= np.partition(self.times, -count)[-count])

    def sample(self, share: float) -> Self:
        """About this share of the sessions, whole. Every trail of a log picks the same ones."""
        if share >= 1:
            return self
        return self.take(scrambled(self.owners) < share * _SCRAMBLED_RANGE)

    def runs(self, length: int) -> np.ndarray:
        """[runs, length] the places of every so many successive clicks of one session."""
        starts = np.flatnonzero(self.owners[length - 1 :] == self.owners[: max(len(self) - length + 1, 0)])
        return starts[:, None] + np.arange(length)

    @cached_property
    def steps(self) -> np.ndarray:
        """[steps, 2] the place of each click that has a next one, and of that next one."""
        return self.runs(2)

    def shuffled(self, seed: int) -> Self:
        """The same sessions and times, with the items dealt at random."""
        return type(self)(self.owners, np.random.default_rng(seed).permutation(self.items), self.times)
