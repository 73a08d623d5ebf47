"""A click log in memory: its sessions, what was dropped on the way, and its split by time."""

import hashlib
import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import pyarrow as pa

from tfseq.data import prepare
from tfseq.data.read import Events, read_events
from tfseq.data.sessions import Sessions
from tfseq.data.settings import LogSettings
from tfseq.data.times import FIRST_CLOCK_TIME, MICROSECONDS
from tfseq.errors import InputError, NoEventsError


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

    def table(self) -> list[tuple[str, str]]:
        """Labels and values, for people."""
        return [
            ("source", self.source + (f" ({len(self.files)} files)" if len(self.files) > 1 else "")),
            *((f"{role} column", repr(name)) for role, name in self.columns.items()),
            *((name, f"{getattr(self, name):,}") for name in ("events", "sessions", "items")),
            ("time", f"{self.first_time} to {self.last_time} ({self.time_kind})"),
            *((f"dropped: {reason.replace('_', ' ')}", f"{count:,}") for reason, count in self.dropped.items()),
        ]


class Split(NamedTuple):
    train: Sessions
    validation: Sessions

    def digest(self) -> str:
        """Equal for splits with the same clicks, however their ids are numbered."""
        vocabulary = self.train.followed_by(self.validation).vocabulary
        digest = hashlib.sha256(vocabulary.digest.encode())
        for sessions in self:
            for array in (sessions.indexed_by(vocabulary).items, sessions.lengths, sessions.context):
                digest.update(array.astype(np.int32).data)
        return digest.hexdigest()


@dataclass(frozen=True, eq=False)
class Log:
    all_sessions: Sessions  # those of a single click too
    names: pa.Array  # [sessions] the session's id, or its user's
    times: np.ndarray  # [events] microseconds
    summary: Summary

    @property
    def sessions(self) -> Sessions:
        """The sessions that have a next click to predict."""
        return _with_targets(self.all_sessions)

    def split(self, share: float = 0.1, max_targets: int | None = None, after: int | None = None) -> Split:
        """Holds out about the newest `share` of the next clicks, by one global time.

        A session that runs across that time gives its earlier clicks to train, and keeps them in
        validation as history. Without a global time, each session's last clicks are held out.
        With `after`, the share is of the clicks later than that time.
        """
        check_share(share)
        sessions = self.all_sessions
        if self.summary.time_kind == "order within a session":
            held_counts = np.ceil(share * (sessions.lengths - 1)).astype(int) * (sessions.lengths > 2)
            is_held = sessions.positions >= np.repeat(sessions.lengths - held_counts, sessions.lengths)
        else:
            is_held = self.times >= cut_time(self.times[sessions.target_events()], share, max_targets, after)
        split = Split(_with_targets(sessions.filter_events(~is_held)), self.targets_where(is_held))
        if after is not None and not len(split.train):
            raise InputError(f"{self.summary.source}: all its events have one time. Keep some earlier days in it.")
        if not (len(split.train) and len(split.validation)):
            raise InputError(
                f"{self.summary.source}: its {sessions.target_count} next clicks cannot be split by time into "
                "some to train on and later ones to validate on. Give a longer log, or check data.columns."
            )
        return split

    def targets_where(self, is_late: np.ndarray) -> Sessions:
        """The sessions that end in these events, with their earlier clicks as context."""
        earlier = self.all_sessions.filter_events(~is_late)
        return _with_targets(replace(self.all_sessions, context=np.maximum(earlier.lengths, 1)))

    def where(self, is_kept: np.ndarray, reason: str = "other") -> "Log":
        """Only these events. The others count as dropped for this reason."""
        if is_kept.all():
            return self
        kept = self.all_sessions.filter_events(is_kept)
        kept = replace(kept, context=np.minimum(kept.lengths, 1))
        summary = replace(self.summary, dropped=self.summary.dropped | {reason: int((~is_kept).sum())})
        return Log(kept.take(kept.lengths > 0), self.names.filter(kept.lengths > 0), self.times[is_kept], summary)

    def digest(self) -> str:
        """Equal for logs with the same sessions at the same times."""
        sessions = self.all_sessions
        # Ids are numbered as they first appear, so their digest needs no sort.
        used = pa.array(sessions.items).dictionary_encode()
        digest = hashlib.sha256("\t".join(sessions.ids.take(used.dictionary).to_pylist()).encode())
        for array in (used.indices.to_numpy(), sessions.lengths.astype(np.int32), self.times):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def share_also_in(self, other: "Log") -> float:
        """The share of these events that `other` has too, with the same session, item and time."""
        own, others = (log._events_between(self.times.min(), self.times.max()) for log in (self, other))
        return len(own.join(others, own.column_names, join_type="left semi")) / len(own)

    def _events_between(self, first: int, last: int) -> pa.Table:
        sessions = self.all_sessions
        events = np.flatnonzero((first <= self.times) & (self.times <= last))
        names = self.names.take(np.searchsorted(sessions.offsets, events, side="right") - 1)
        return pa.table({"name": names, "item": sessions.ids.take(sessions.items[events]), "time": self.times[events]})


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


def _with_targets(sessions: Sessions) -> Sessions:
    return sessions.take(sessions.lengths > np.maximum(sessions.context, 1))


def read_log(source: Any, **settings: Any) -> Log:
    """Reads a file, folder or glob of CSV, TSV or Parquet, or a pandas, Polars or Arrow table.

    Args:
        settings: fields of `LogSettings`, such as `columns={"item": "sku"}`.
    """
    return load_log(source, LogSettings.parse(settings, "read_log"))


def load_log(source: Any, settings: LogSettings, excluded: Collection[Path] = (), by_reader: bool = False) -> Log:
    """With `by_reader`, all of a user's events are one session."""
    with read_events(source, settings, excluded, by_reader) as events:
        frame = nw.from_native(events.connection.sql("SELECT *, rowid AS row FROM events"))
        counts = prepare.census(frame)
        dropped = {"malformed_row": events.malformed_rows}
        dropped |= {name: counts[name] for name in ("no_session", "no_item", "no_time", "unreadable_time")}
        complete_count = counts["events"] + events.malformed_rows - sum(dropped.values())
        _refuse_if_unreadable(events, dropped, complete_count, settings.max_unreadable_share)

        has_clock = counts["last_time"] >= FIRST_CLOCK_TIME
        frame = prepare.complete_events(frame)
        is_cut = has_clock and "user" in events.columns and not by_reader
        gap = settings.session_gap_minutes if is_cut else None
        table = prepare.in_sessions(prepare.without_duplicates(frame), gap).collect("pyarrow").to_native()
        if len(table) < complete_count and "order" not in events.columns and _is_coarse(table):
            table = prepare.in_sessions(frame, gap).collect("pyarrow").to_native()

    starts, times = np.flatnonzero(np.diff(table["session"].to_numpy(), prepend=-1)), table["time"].to_numpy()
    sessions = Sessions.from_clicks(table["item"], np.diff(starts, append=len(table)))
    dropped["duplicate"] = complete_count - len(table)
    dropped["single_click_session"] = int((sessions.lengths == 1).sum())
    restarts = times[0] <= MICROSECONDS and not has_clock and np.mean(times[starts] == times[0]) > 0.5
    summary = Summary(
        events=counts["events"],
        sessions=len(sessions) if is_cut else counts["keys"],
        items=counts["items"],
        source=events.source,
        files=[str(path) for path in events.files],
        columns=events.columns,
        time_kind="clock" if has_clock else "order within a session" if restarts else "order",
        first_time=_readable(counts["first_time"], has_clock),
        last_time=_readable(counts["last_time"], has_clock),
        dropped={reason: count for reason, count in dropped.items() if count},
    )
    return Log(sessions, table["name"].drop_null().combine_chunks(), times, summary)


def _is_coarse(ordered: pa.Table) -> bool:
    """Whether different clicks of a session often share a time. Then equal rows may be separate clicks too."""
    ties = (np.diff(ordered["time"].to_numpy()) == 0)[np.diff(ordered["session"].to_numpy()) == 0]
    return bool(ties.sum() > 0.1 * len(ties))


def _refuse_if_unreadable(events: Events, dropped: dict[str, int], complete_count: int, max_share: float) -> None:
    rows = complete_count + sum(dropped.values())
    malformed, unreadable = dropped["malformed_row"], dropped["unreadable_time"]
    if malformed + unreadable > max_share * rows:
        cause = f"{malformed:,} of {rows:,} rows have more or fewer fields than the header. Mend them"
        if unreadable > malformed:
            [(example,)] = events.connection.execute(
                "SELECT first(spelt_time) FROM events WHERE time IS NULL AND spelt_time IS NOT NULL"
            ).fetchall()
            cause = (
                f"{unreadable:,} of {rows:,} rows have a time that cannot be read, such as {example[:60]!r}. "
                "Set data.time_format or data.columns.time"
            )
        raise InputError(f"{events.source}: {cause}, or raise data.max_unreadable_share to skip them.")
    if not complete_count:
        reason = max(dropped, key=dropped.__getitem__).replace("_", " ")
        cause = f"no row can be used; most have {reason}" if rows else "it holds no events"
        raise (InputError if rows else NoEventsError)(f"{events.source}: {cause}. Check the file and data.columns.")


def _readable(time: int, has_clock: bool) -> str | float:
    if has_clock:
        return (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=time)).isoformat(timespec="seconds")
    return time / MICROSECONDS if time % MICROSECONDS else time // MICROSECONDS
