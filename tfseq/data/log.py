"""A click log in memory: its sessions, what was dropped on the way, and its split by time."""

import hashlib
import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfseq.data.event_types import type_number
from tfseq.data.histories import histories_of
from tfseq.data.item_summary import ItemSummary
from tfseq.data.sessions import Sessions
from tfseq.errors import InputError
from tfseq.support.listing import listing
from tfseq.support.words import Words, words_for

_EVENT_KEYS = ["session", "item", "time"]
# If more of the sessions start together with another, their order says more of their names than of their times.
_MOST_TIED_STARTS = 0.1


@dataclass(frozen=True)
class CatalogueSummary:
    """What the articles beside a log were read as."""

    articles: int
    columns: dict[str, str]  # role: name
    unused_columns: list[str]
    log_items: int  # the log's distinct ids, after its filters
    covered_items: int  # those of them that are articles

    def table(self) -> list[tuple[str, str]]:
        """Labels and values, for people."""
        return [
            ("articles", f"{self.articles:,}"),
            *((f"article {role} column", repr(name)) for role, name in self.columns.items()),
            ("article columns not used", listing(self.unused_columns) or "none"),
            ("log's ids among the articles", f"{self.covered_items:,} of {self.log_items:,}"),
        ]


@dataclass(frozen=True)
class Summary:
    """What a log was read as. The first three counts come before any filter."""

    events: int
    sessions: int
    items: int
    source: str
    files: list[str]
    columns: dict[str, str]
    time_kind: str  # "clock", "order" or "order within a session"
    first_time: str | int | float
    last_time: str | int | float
    dropped: dict[str, int]
    fields: dict[str, bool] = field(default_factory=dict)  # every column's name, and whether all files have it
    top_items: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    catalogue: CatalogueSummary | ItemSummary | None = None
    further_columns: dict[str, str] = field(default_factory=dict)  # of users and types that choose and cut nothing
    users: int = 0  # of a shop's events that count
    types: dict[str, int] = field(default_factory=dict)  # how many of those have each of the commonest types
    is_of_news: bool = False

    @property
    def words(self) -> Words:
        return words_for(self.is_of_news)

    def table(self) -> list[tuple[str, str]]:
        """Labels and values, for people."""
        types = ", ".join(f"{count:,} {name!r}" for name, count in self.types.items())
        words = self.words
        return [
            ("source", self.source + (f" ({len(self.files)} files)" if len(self.files) > 1 else "")),
            *((f"{role} column", repr(name)) for role, name in (self.columns | self.further_columns).items()),
            ("events", f"{self.events:,}"),
            (words.sessions, f"{self.sessions:,}"),
            ("articles read" if self.is_of_news else "items", f"{self.items:,}"),
            *([("users", f"{self.users:,}")] if self.users else []),
            *([("event types", types)] if types else []),
            (f"most {words.clicked}", ", ".join(repr(item[:40]) for item in self.top_items)),
            ("time", f"{self.first_time} to {self.last_time} ({self.time_kind})"),
            *((f"dropped: {reason.replace('_', ' ')}", f"{count:,}") for reason, count in self.dropped.items()),
            *(self.catalogue.table() if self.catalogue else []),
            *(("note", note) for note in self.notes),
        ]


class HasSessions(Protocol):
    """What a model learns from and is judged on: `Sessions` or `News`."""

    @property
    def target_count(self) -> int: ...

    def as_sessions(self) -> Sessions: ...


Part = TypeVar("Part", bound=HasSessions)


class Split(NamedTuple, Generic[Part]):
    train: Part
    validation: Part

    def all_sessions(self) -> Sessions:
        """Those of train, then those of validation."""
        return self.train.as_sessions().followed_by(self.validation.as_sessions())

    def digest(self) -> str:
        """Equal for splits with the same events, however their ids and types are numbered."""
        vocabulary = self.all_sessions().vocabulary
        digest = hashlib.sha256(vocabulary.digest.encode())
        for sessions in (self.train.as_sessions(), self.validation.as_sessions()):
            for array in (sessions.indexed_by(vocabulary).items, sessions.lengths, sessions.context):
                digest.update(array.astype(np.int32).data)
            if sessions.types is not None and vocabulary.type_names:
                numbers = np.array([type_number(name, vocabulary.type_names) for name in sessions.type_names], np.int32)
                digest.update("\t".join(vocabulary.type_names).encode())
                digest.update(numbers[sessions.types].data)
            if sessions.baskets is not None:
                digest.update(sessions.basket_starts().data)
            if sessions.visits is not None and sessions.times is not None:
                digest.update(sessions.opens_visit().data)
                digest.update(np.ascontiguousarray(sessions.times).data)
        return digest.hexdigest()


@dataclass(frozen=True, eq=False)
class Log:
    """What `tfseq.read_log` gives."""

    all_sessions: Sessions  # those of a single click too; they always have times
    names: pa.Array  # [sessions] the session's id, or its user's
    summary: Summary

    @property
    def times(self) -> np.ndarray:
        """[events] microseconds."""
        assert self.all_sessions.times is not None
        return self.all_sessions.times

    def target_times(self) -> np.ndarray:
        """[targets] microseconds."""
        histories = self._all_histories
        assert histories.times is not None
        return histories.times[histories.target_events()]

    @property
    def has_clock(self) -> bool:
        """Whether its times are real dates."""
        return self.summary.time_kind == "clock"

    @property
    def has_global_time(self) -> bool:
        """Whether the times of different sessions can be compared."""
        return self.summary.time_kind != "order within a session"

    @property
    def sessions(self) -> Sessions:
        """The sessions that have a next click to predict."""
        return _with_targets(self.all_sessions)

    @cached_property
    def _all_histories(self) -> Sessions:
        return histories_of(self.all_sessions, has_own_order="order" in self.summary.columns)

    @property
    def histories(self) -> Sessions:
        """What a model learns from: as `sessions`, but with each user's visits joined if the log has a clock."""
        return _with_targets(self._all_histories)

    def without_users(self) -> "Log":
        """So that each session is a history of its own."""
        if self.all_sessions.users is None:
            return self
        lone_events = int((self.all_sessions.lengths == 1).sum())
        dropped = self.summary.dropped | ({"single_click_session": lone_events} if lone_events else {})
        return Log(replace(self.all_sessions, users=None), self.names, replace(self.summary, dropped=dropped))

    def histories_after(self, earlier: "Log") -> Sessions:
        """As `histories`, with each user's events of the `earlier` log as context, up to their first one here."""
        own = self.all_sessions
        past = earlier.all_sessions
        if own.users is None or past.users is None or not (self.has_clock and earlier.has_clock):
            return self.without_users().histories
        # An anonymous session has a negative number, which means nothing in another log.
        past = past.take((past.users >= 0) & np.isin(past.users, own.users))
        assert past.users is not None and past.times is not None
        users, firsts = np.unique(own.users, return_index=True)
        first_times = self._starts()[firsts][np.searchsorted(users, past.users)]
        past = past.filter_events(past.times < first_times[past.owners]).without_empty()

        # This log's items go under a second set of numbers, so that they can be told apart once histories are joined.
        both = past.followed_by(own)
        id_count = len(both.ids)
        is_own = np.arange(len(both.items)) >= len(past.items)
        both = replace(
            both, ids=pa.concat_arrays([both.ids, both.ids]), items=both.items + np.where(is_own, id_count, 0)
        )
        histories = histories_of(both, has_own_order="order" in self.summary.columns)
        is_late = histories.items >= id_count
        histories = replace(histories, ids=both.ids[:id_count], items=(histories.items % id_count).astype(np.int32))
        return _ending_in(histories, is_late)

    def split(self, share: float = 0.1, max_targets: int | None = None, after: int | None = None) -> Split[Sessions]:
        """Holds out about the newest `share` of the next clicks, by one global time.

        It divides `histories`. One that runs across that time gives its earlier clicks to train, and keeps them in
        validation as history. Without a global time, each session's last clicks are held out.
        With `after`, the share is of the clicks later than that time.
        """
        check_share(share)
        sessions = self._all_histories
        assert sessions.times is not None
        if not self.has_global_time:
            # A session of two clicks has only one to learn from.
            held_counts = np.where(sessions.lengths > 2, np.ceil(share * (sessions.lengths - 1)).astype(int), 0)
            is_held = sessions.positions >= np.repeat(sessions.lengths - held_counts, sessions.lengths)
        else:
            is_held = sessions.times >= cut_time(self.target_times(), share, max_targets, after)
        train = _with_targets(sessions.filter_events(~is_held))
        if train.visits is not None:
            train = train.in_order_of_last_events()
        split = Split(train, _ending_in(sessions, is_held))
        if after is not None and not len(split.train):
            raise InputError(f"{self.summary.source}: all its events have one time. Keep some earlier days in it.")
        if not (len(split.train) and len(split.validation)):
            raise InputError(
                f"{self.summary.source}: its {sessions.target_count} next clicks cannot be split by time into "
                "some to train on and later ones to validate on. Give a longer log, or check data.columns."
            )
        return split

    def count_targets_after(self, time: int) -> int:
        """How many of the events that a model learns to predict are later than `time`."""
        return int(np.count_nonzero(self.target_times() > time))

    def where(self, is_kept: np.ndarray, reason: str = "other") -> "Log":
        """Only these events. The others count as dropped for this reason."""
        if is_kept.all():
            return self
        kept = self.all_sessions.filter_events(is_kept)
        kept = replace(kept, context=np.minimum(kept.lengths, 1))
        count = self.summary.dropped.get(reason, 0) + int((~is_kept).sum())
        summary = replace(self.summary, dropped=self.summary.dropped | {reason: count})
        return Log(kept.without_empty(), self.names.filter(kept.lengths > 0), summary)

    def oldest_first(self, hides_names: bool) -> "Log":
        """With the sessions in the order of their first events.

        Args:
            hides_names: if many start together, they are ordered by their clicks and not by their names. Sessions
                are stored in this order, and a place among them would otherwise tell whose each one is.
        """
        if hides_names and self._has_tied_starts():
            return self._take(np.lexsort((self.all_sessions.fingerprints(), self._starts())))
        return self._take(np.argsort(self._starts(), kind="stable"))

    def _starts(self) -> np.ndarray:
        return self.times[self.all_sessions.offsets[:-1]]

    def _has_tied_starts(self) -> bool:
        starts = np.sort(self._starts())
        return int(np.count_nonzero(starts[1:] == starts[:-1])) > _MOST_TIED_STARTS * len(starts)

    def _take(self, order: np.ndarray) -> "Log":
        return Log(self.all_sessions.take(order), self.names.take(order), self.summary)

    def digest(self) -> str:
        """Equal for logs with the same sessions at the same times."""
        log = self
        if self._has_tied_starts():
            keys = pa.table({"start": self._starts(), "name": self.names})
            log = self._take(pc.sort_indices(keys, [("start", "ascending"), ("name", "ascending")]).to_numpy())
        sessions = log.all_sessions
        # Ids are numbered as they first appear, so their digest needs no sort.
        used = pa.array(sessions.items).dictionary_encode()
        digest = hashlib.sha256("\t".join(sessions.ids.take(used.dictionary).to_pylist()).encode())
        for array in (used.indices.to_numpy(), sessions.lengths.astype(np.int32), log.times):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def is_among(self, other: "Log") -> np.ndarray:
        """[events] whether `other` has an event of the same session, item and time."""
        places = np.flatnonzero(pc.is_in(self.times, pa.array(other.times)).to_numpy(zero_copy_only=False))
        own = self._events_at(places).append_column("place", [places])
        found = own.join(other._events_at(np.arange(len(other.times))), _EVENT_KEYS, join_type="left semi")
        return np.bincount(found["place"].to_numpy(), minlength=len(self.times)) > 0

    def _events_at(self, places: np.ndarray) -> pa.Table:
        sessions = self.all_sessions
        names = self.names.take(np.searchsorted(sessions.offsets, places, side="right") - 1)
        return pa.table([names, sessions.ids.take(sessions.items[places]), self.times[places]], _EVENT_KEYS)


def hash_names(names: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """A number for each reader, by which two logs are joined. Never store it: trying out ids undoes it."""
    digests = (hashlib.blake2b(name.encode(), digest_size=8).digest() for name in names.to_pylist())
    return np.frombuffer(b"".join(digests), "<i8")


def check_share(share: float) -> None:
    if not 0 < share < 1:
        raise InputError(f"the share to hold out must lie between 0 and 1, not {share}")


def cut_time(times: np.ndarray, share: float, max_held: int | None, after: int | None = None) -> float:
    """The time from which about the newest `share` of `times` lie, or of those later than `after`."""
    if after is not None:
        cut = cut_time(times[times > after], share, max_held)
        return cut if cut < math.inf else after + 1
    if not len(times) or times.min() == times.max():
        return math.inf
    first_held = len(times) - min(math.ceil(share * len(times)), max_held or len(times))
    # Coarse times tie, and the oldest must stay in train.
    return max(np.partition(times, first_held)[first_held], times.min() + 1)


def _ending_in(sessions: Sessions, is_late: np.ndarray) -> Sessions:
    """The sessions that end in these events, with their earlier clicks as context."""
    earlier = sessions.filter_events(~is_late)
    return _with_targets(replace(sessions, context=np.maximum(earlier.lengths, 1)))


def _with_targets(sessions: Sessions) -> Sessions:
    return sessions.take(sessions.has_next_click())
