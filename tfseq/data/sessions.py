"""The event log in memory: sessions, as flat arrays with a name each."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfseq.data.event_types import commonest_types
from tfseq.data.indices import UNKNOWN, indices_in
from tfseq.data.times import FIRST_CLOCK_TIME
from tfseq.data.vocabulary import Vocabulary

# The fields of `Sessions` that have a value for each event, and for each session. All operations carry these along.
EVENT_COLUMNS = ("items", "times", "types", "visits", "baskets")
SESSION_COLUMNS = ("lengths", "context", "users")


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    """Where each of these consecutive runs starts, then where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`arange(start, start + length)` for each pair, end to end."""
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def equals_before(values: np.ndarray) -> np.ndarray:
    """How many earlier values equal each one."""
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    counts = np.empty_like(order)
    counts[order] = np.arange(len(values)) - np.searchsorted(ordered, ordered)
    return counts


def scrambled(numbers: np.ndarray) -> np.ndarray:
    """A uint64 for each whole number that looks random, and is always the same: the mixer of SplitMix64."""
    mixed = numbers.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return mixed ^ mixed >> np.uint64(31)


@dataclass(frozen=True, eq=False, repr=False)
class Sessions:
    """Sessions, oldest first, each with its clicks in order.

    A session opens with `context` clicks that are history only. Each later click is a target:
    one to be predicted from those before it. A column that the source lacks is None.

    With `visits`, each session is one user's whole history, and they lie in the order of their last events.
    """

    ids: pa.Array  # raw item ids
    items: np.ndarray  # [events] indices into `ids`, or UNKNOWN
    lengths: np.ndarray  # [sessions]
    context: np.ndarray  # [sessions]
    times: np.ndarray | None = None  # [events] int64 microseconds; see `has_clock`
    types: np.ndarray | None = None  # [events] indices into `type_names`
    type_names: tuple[str, ...] = ()
    users: np.ndarray | None = None  # [sessions] int64, equal for the sessions of one person. Never store them
    visits: np.ndarray | None = None  # [events] a number that changes where a user's next visit starts
    baskets: np.ndarray | None = None  # [events] a number that stays the same through a basket, a set in no order

    @classmethod
    def from_lists(cls, sessions: Iterable[Iterable[str]]) -> Self:
        """Sessions from lists of raw ids."""
        lists = pa.array([list(session) for session in sessions], pa.list_(pa.string()))
        return cls.from_clicks(lists.flatten(), lists.value_lengths().to_numpy())

    @classmethod
    def from_clicks(
        cls, clicks: pa.Array | pa.ChunkedArray, lengths: np.ndarray, context: np.ndarray | None = None
    ) -> Self:
        """Sessions from all their raw ids, end to end."""
        encoded = pa.table({"id": clicks})["id"].dictionary_encode().combine_chunks()
        context = np.minimum(lengths, 1) if context is None else context
        return cls(encoded.dictionary.cast(pa.string()), encoded.indices.to_numpy(), lengths, context)

    def __repr__(self) -> str:
        # Keras shows this when it is given sessions in place of batches.
        return f"<{len(self):,} sessions, {len(self.items):,} clicks; fit and evaluate take model.batches(sessions)>"

    def __len__(self) -> int:
        return len(self.lengths)

    def as_sessions(self) -> "Sessions":
        """The clicks, without any catalogue. `News` answers this too."""
        return self

    @cached_property
    def has_clock(self) -> bool:
        """Whether its times are real dates. Other times give order only, and perhaps only within a session."""
        return self.times is not None and bool(self.times.max(initial=0) >= FIRST_CLOCK_TIME)

    @cached_property
    def offsets(self) -> np.ndarray:
        """[sessions + 1] the place of each one's first event, then the number of events."""
        return offsets_of(self.lengths)

    @cached_property
    def owners(self) -> np.ndarray:
        """[events] the session that each belongs to."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def positions(self) -> np.ndarray:
        """[events] how many clicks of its session come before each."""
        return ranges(np.zeros_like(self.lengths), self.lengths)

    @property
    def target_count(self) -> int:
        return int((self.lengths - self.context).sum())

    def has_next_click(self) -> np.ndarray:
        """[sessions] whether it has a target that follows another click."""
        return self.lengths > np.maximum(self.context, 1)

    def target_events(self) -> np.ndarray:
        """The places in `items` of all targets."""
        return ranges(self.offsets[:-1] + self.context, self.lengths - self.context)

    def is_repeat(self) -> np.ndarray:
        """[events] whether an earlier click of its session was on the same item."""
        firsts = np.unique(self.owners * (len(self.ids) + 1) + self.items, return_index=True)[1]
        return np.bincount(firsts, minlength=len(self.items)) == 0

    def opens_visit(self) -> np.ndarray:
        """[events] whether it is the first of its visit. Without `visits`, each session is one."""
        if self.visits is None:
            return self.positions == 0
        return (self.positions == 0) | (self.visits != np.roll(self.visits, 1))

    def visit_starts(self) -> np.ndarray:
        """[events] the place of the first event of its visit."""
        return _run_starts(self.opens_visit())

    def basket_starts(self) -> np.ndarray:
        """[events] the place of the first line of its basket, which for most events is their own."""
        if self.baskets is None:
            return np.arange(len(self.items))
        return _run_starts((self.positions == 0) | (self.baskets != np.roll(self.baskets, 1)))

    def by_visit(self) -> Self:
        """Users' histories cut into those of their visits that have a next click, oldest first."""
        if self.visits is None or self.times is None:
            return self
        starts = np.flatnonzero(self.opens_visit())
        lengths = np.diff(starts, append=len(self.items))
        context = np.clip(self.context[self.owners[starts]] - self.positions[starts], 1, lengths)
        visits = replace(self, lengths=lengths, context=context, users=None, visits=None)
        oldest_first = np.argsort(self.times[starts], kind="stable")
        return visits.take(oldest_first[visits.has_next_click()[oldest_first]])

    def to_lists(self) -> pa.LargeListArray:
        """Each session's raw ids."""
        clicks = self.ids.take(pa.array(self.items, mask=self.items == UNKNOWN))
        return pa.LargeListArray.from_arrays(self.offsets, clicks)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The items of these sessions, most clicked first."""
        counts = np.bincount(self.items[self.items != UNKNOWN], minlength=len(self.ids))
        table = pa.table({"id": self.ids, "count": counts}).filter(pc.field("count") > 0)
        # Ties fall as in TensorFlow Transform, so that both routes train the same model.
        table = table.sort_by([("count", "descending"), ("id", "descending")])
        return Vocabulary(
            ids=table["id"].combine_chunks(),
            counts=table["count"].to_numpy(),
            type_names=commonest_types(self.types, self.type_names),
            spans_visits=self.visits is not None,
        )

    def indexed_by(self, vocabulary: Vocabulary) -> Self:
        """The same sessions, with `items` as indices into `vocabulary`."""
        return self.indexed_by_ids(vocabulary.ids)

    def indexed_by_ids(self, ids: pa.Array) -> Self:
        """The same sessions, with `items` as indices into these distinct `ids`. Any other item becomes UNKNOWN."""
        # The extra last entry is the one that UNKNOWN looks up.
        translation = np.append(indices_in(ids, self.ids), np.int32(UNKNOWN))
        return replace(self, ids=ids, items=translation[self.items])

    def take(self, sessions: np.ndarray) -> Self:
        """The sessions at these places, or where this mask is true."""
        of_events = self._rows_of(EVENT_COLUMNS, self.events_of(sessions))
        return replace(self, **of_events, **self._rows_of(SESSION_COLUMNS, sessions))

    def with_events_in(self, order: np.ndarray) -> Self:
        """With the events at these places, each of which stays within its session."""
        return replace(self, **self._rows_of(EVENT_COLUMNS, order))

    def columns(self, names: Iterable[str]) -> dict[str, np.ndarray]:
        """Those of the named columns that are there."""
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def _rows_of(self, names: Iterable[str], rows: np.ndarray) -> dict[str, Any]:
        return {name: values[rows] for name, values in self.columns(names).items()}

    def events_of(self, sessions: np.ndarray) -> np.ndarray:
        """The places in `items` of the events of these sessions, in the order that `take` gives them."""
        return ranges(self.offsets[:-1][sessions], self.lengths[sessions])

    def running_fingerprints(self) -> np.ndarray:
        """[events] a number that looks random, and follows from its session's clicks up to it alone."""
        sums = np.cumsum(scrambled(scrambled(self.items) + self.positions.astype(np.uint64)))
        sums_before = np.append(np.uint64(0), sums)[self.offsets[:-1]]
        return sums - sums_before[self.owners]

    def fingerprints(self) -> np.ndarray:
        """[sessions] that of each one's last click."""
        return self.running_fingerprints()[self.offsets[1:] - 1]

    def divided(self, newest_targets: int) -> tuple["Sessions", "Sessions"]:
        """The older sessions, and the newest that have at most so many targets.

        Users' histories are cut at one time instead. Their earlier events stay with the later ones, as context.
        """
        if self.visits is not None and self.times is not None:
            newest_first = np.sort(self.times[self.target_events()])[::-1]
            is_older = self.times <= newest_first[newest_targets:].max(initial=np.iinfo(np.int64).min)
            older = self.filter_events(is_older)
            newest = replace(self, context=np.maximum(self.context, older.lengths))
            return older.without_empty().in_order_of_last_events(), newest.take(newest.has_next_click())
        is_newest = np.cumsum((self.lengths - self.context)[::-1])[::-1] <= newest_targets
        return self.take(~is_newest), self.take(is_newest)

    def with_targets_after(self, time: int) -> Self:
        """Those that have a target later than `time`, with all their earlier events as context."""
        assert self.times is not None
        later = replace(self, context=np.maximum(self.context, self.filter_events(self.times <= time).lengths))
        return later.take(later.has_next_click())

    def in_order_of_last_events(self) -> Self:
        """For users' histories, none of them empty, so that training ends on the newest events."""
        assert self.times is not None
        return self.take(np.argsort(self.times[self.offsets[1:] - 1], kind="stable"))

    def parts(self, events: int) -> Iterator[Self]:
        """Runs of whole sessions, each with about this many events."""
        firsts = np.flatnonzero(np.diff(self.offsets[:-1] // events, prepend=-1))
        for first, end in itertools.pairwise([*firsts, len(self)]):
            yield self.take(np.arange(first, end))

    def filter_events(self, keep: np.ndarray) -> Self:
        """Only the events where `keep` is true. Sessions keep their places, even if left empty."""
        kept_before = offsets_of(keep)
        starts = kept_before[self.offsets]
        context = kept_before[self.offsets[:-1] + self.context] - starts[:-1]
        return replace(self, **self._rows_of(EVENT_COLUMNS, keep), lengths=np.diff(starts), context=context)

    def without_empty(self) -> Self:
        return self.take(self.lengths > 0)

    def newest_events(self, keep: np.ndarray, limit: int) -> Self:
        """The last `limit` of the events where `keep` is true, without the sessions that are left empty."""
        first = np.flatnonzero(keep)[-limit:].min(initial=len(keep))
        return self.filter_events(keep & (np.arange(len(keep)) >= first)).without_empty()

    def followed_by(self, later: "Sessions") -> "Sessions":
        """These sessions, then `later`. Items and types are matched by name. A column that either lacks is lost.

        A user's history that `later` goes on with, and holds whole as its context, is there only once.
        """
        ids = pc.unique(pa.concat_arrays([self.ids, later.ids]))
        type_names = tuple(dict.fromkeys(self.type_names + later.type_names))
        later = later.indexed_by_ids(ids)
        if later.types is not None:
            translation = np.array([type_names.index(name) for name in later.type_names], later.types.dtype)
            later = replace(later, types=translation[later.types])
        earlier = self
        if self.visits is not None and later.visits is not None:
            earlier, later = _handed_over(self, later)
        own = earlier.columns(EVENT_COLUMNS + SESSION_COLUMNS)
        joined: dict[str, Any] = {name: np.append(own[name], values) for name, values in later.columns(own).items()}
        type_names = type_names if "types" in joined else ()
        return Sessions(ids, **joined, type_names=type_names)

    def joined_by_user(self) -> Self:
        """One session for each user: all of theirs, end to end, with the sum of their contexts."""
        assert self.users is not None
        # Numbered as they first appear: in the order of their hashes, a place would tell who the user is.
        numbered = pa.array(self.users).dictionary_encode()
        numbers = numbered.indices.to_numpy()
        return replace(
            self.take(np.argsort(numbers, kind="stable")),
            lengths=np.bincount(numbers, self.lengths).astype(np.int64),
            context=np.bincount(numbers, self.context).astype(np.int64),
            users=numbered.dictionary.to_numpy(),
        )


def _run_starts(opens_run: np.ndarray) -> np.ndarray:
    """For each place, the last one up to it where `opens_run` is true."""
    return np.maximum.accumulate(np.where(opens_run, np.arange(len(opens_run)), 0))


def _handed_over(earlier: Sessions, later: Sessions) -> tuple[Sessions, Sessions]:
    """`earlier` without the histories that `later` continues, and `later` with their targets. Items number alike."""

    def keys(sessions: Sessions, lengths: np.ndarray) -> pa.Array:
        """Equal for histories with the same items up to these lengths, and the same time there."""
        assert sessions.times is not None
        lasts = sessions.offsets[:-1] + lengths - 1
        return pa.array(sessions.running_fingerprints()[lasts] ^ scrambled(sessions.times[lasts]))

    earlier = earlier.without_empty()
    later = later.without_empty()
    sources = indices_in(keys(earlier, earlier.lengths), keys(later, later.context))
    goes_on = sources != UNKNOWN
    context = later.context.copy()
    context[goes_on] = earlier.context[sources[goes_on]]
    return earlier.take(np.delete(np.arange(len(earlier)), sources[goes_on])), replace(later, context=context)
