"""From a source of events to a `Log`, or to its histories bit by bit."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfseq.data.log import Log, Summary
from tfseq.data.reading import checks, ordering
from tfseq.data.reading.collect import collect, in_whole_keys
from tfseq.data.reading.events import Events, read_events
from tfseq.data.sessions import Sessions
from tfseq.data.settings import LogSettings
from tfseq.data.strays import is_in_bulk
from tfseq.data.times import MICROSECONDS, readable
from tfseq.errors import InputError

# In a log of whole days a shorter gap cannot have been meant, as it would leave mostly single clicks.
_LEAST_GAP_MINUTES_OF_DAYS = 12 * 60
_MOST_SINGLE_CLICKS = 0.8
# If more of the sessions start at 0, or at 1, their times count from their own start.
_MOST_STARTS_AT_ZERO = 0.5
_TOP_ITEMS = 3
_COUNTED_TYPES = 10
_SHOWN_CHARACTERS = 60
# A user with more of the sessions than this, and so many of them, is many people: `0` or `guest`, say.
_MOST_SHARE_OF_A_USER = 0.1
_LEAST_SESSIONS_OF_A_CROWD = 200


class _Ordered(NamedTuple):
    parts: Iterator[pa.Table]
    counts: dict[str, int]
    dropped: dict[str, int]
    has_clock: bool
    is_cut: bool


def read_log(source: Any, **settings: Any) -> Log:
    """Reads a file, folder or glob of CSV, TSV, JSON Lines or Parquet, or a pandas, Polars or Arrow table.

    Args:
        settings: fields of `LogSettings`, such as `columns={"item": "sku"}`.
    """
    return load_log(source, LogSettings.parse(settings, "read_log"))


def load_log(source: Any, settings: LogSettings, excluded: Collection[Path] = (), by_reader: bool = False) -> Log:
    """With `by_reader`, all of a user's events are one session."""
    with read_events(source, settings, excluded, by_reader) as events:
        parts, counts, dropped, has_clock, is_cut = _ordered(events, settings, by_reader, cuts=not by_reader)
        sessions, names = collect(parts, events, by_reader)
    times = sessions.times
    assert times is not None
    dropped["duplicate"] = counts["events"] + events.malformed_rows - sum(dropped.values()) - len(times)
    session_count = counts["keys"]
    if is_cut and "session" in events.columns:
        session_count += len(sessions) - pc.count_distinct(names).as_py()
    elif is_cut:
        session_count = len(sessions)
    notes = checks.notes_on(events, counts, settings)
    if counts["by_user"] and events.is_in_whole_days and not (is_cut or by_reader):
        notes.append("its times are whole days, so each user is one session")
    is_of_a_crowd = _is_of_a_crowd(sessions, settings.max_session_clicks)
    if sessions.users is not None and is_of_a_crowd.any():
        sessions = replace(sessions, users=np.where(is_of_a_crowd, -1 - np.arange(len(sessions)), sessions.users))
        notes.append(f"{is_of_a_crowd.sum():,} sessions count as anonymous: their user has too many to be one person")
    dropped["single_click_session"] = _count_lone_events(sessions)
    if dropped["single_click_session"] > _MOST_SINGLE_CLICKS * len(times):
        notes.append("most events are alone in their session, and teach nothing; check data.columns")
    summary = Summary(
        events=counts["events"],
        sessions=session_count,
        items=counts["items"],
        source=events.source,
        files=[str(path) for path in events.files],
        columns=events.columns,
        time_kind="clock" if has_clock else _kind_of_order(times[sessions.offsets[:-1]]),
        first_time=0,
        last_time=0,
        dropped={reason: count for reason, count in dropped.items() if count},
        fields=events.fields,
        top_items=sessions.ids.take(np.argsort(-np.bincount(sessions.items), kind="stable")[:_TOP_ITEMS]).to_pylist(),
        notes=notes,
        further_columns=events.further_columns,
        users=0 if sessions.users is None else pc.count_distinct(sessions.users[sessions.users >= 0]).as_py(),
        types=_count_types(sessions),
    )
    log = _without_robots(Log(sessions, names, summary), settings.max_session_clicks)
    log = log.where(is_in_bulk(log.times), "stray_time")
    has_users = counts["by_user"] > 0 or "user" in events.columns
    return _with_time_range(log).oldest_first(hides_names=by_reader or has_users)


def stream_histories(
    source: Any, settings: LogSettings, by_reader: bool, spans_visits: bool = True
) -> Iterator[tuple[pa.Array, Sessions]]:
    """The name and the events of each session, or of each user where the log has no sessions, in parts.

    Args:
        spans_visits: whether a user's history is all their visits. Otherwise it is the newest.
    """
    with read_events(source, settings, (), by_reader) as events:
        for part in _ordered(events, settings, by_reader, cuts=not (by_reader or spans_visits)).parts:
            sessions, names = collect([part], events, by_reader)
            numbered = pa.table({"name": names, "place": np.arange(len(names))})
            newest = np.sort(numbered.group_by("name").aggregate([("place", "max")])["place_max"].to_numpy())
            yield names.take(newest), sessions.take(newest)


def _ordered(events: Events, settings: LogSettings, by_reader: bool, cuts: bool) -> _Ordered:
    frame = ordering.on_engine(events.rows(settings.event_types), settings.engine)
    counts = ordering.census(frame)
    dropped = {"malformed_row": events.malformed_rows} | {reason: counts[reason] for reason in ordering.REASONS}
    checks.refuse_if_misread(events, dropped, counts["events"] + events.malformed_rows, settings)
    has_clock = counts["clock_timed"] >= counts["timed"] / 2
    can_show_the_gap = not events.is_in_whole_days or settings.session_gap_minutes >= _LEAST_GAP_MINUTES_OF_DAYS
    is_cut = has_clock and can_show_the_gap and counts["by_user"] > 0 and cuts
    carried = ["type"] if events.type_names else []
    if events.has_users and not by_reader:
        carried.append("person")
    gap_minutes = settings.session_gap_minutes if is_cut else None
    rows = ordering.in_order(frame, gap_minutes, "order" in events.columns, carried)
    return _Ordered(in_whole_keys(ordering.batches_of(rows)), counts, dropped, has_clock, is_cut)


def _count_lone_events(sessions: Sessions) -> int:
    """Those that are all of their session, and of their user."""
    if sessions.users is None or not sessions.has_clock:
        return int((sessions.lengths == 1).sum())
    users = pa.array(sessions.users).dictionary_encode().indices.to_numpy()
    return int((np.bincount(users, sessions.lengths) == 1).sum())


def _count_types(sessions: Sessions) -> dict[str, int]:
    """Of the commonest."""
    if sessions.types is None:
        return {}
    counts = np.bincount(sessions.types)
    commonest = np.argsort(-counts, kind="stable")[:_COUNTED_TYPES]
    return {sessions.type_names[place][:_SHOWN_CHARACTERS]: int(counts[place]) for place in commonest if counts[place]}


def _is_of_a_crowd(sessions: Sessions, most_clicks: int) -> np.ndarray:
    """[sessions] whether its user is a robot, or stands for all who have not logged in."""
    if sessions.users is None:
        return np.zeros(len(sessions), bool)
    users = pa.array(sessions.users).dictionary_encode().indices.to_numpy()
    visits = np.bincount(users)
    has_too_many_visits = visits > max(_MOST_SHARE_OF_A_USER * len(sessions), _LEAST_SESSIONS_OF_A_CROWD)
    has_too_many_clicks = (np.bincount(users, sessions.lengths) > most_clicks) & (visits > 1)
    return (has_too_many_visits | has_too_many_clicks)[users]


def _kind_of_order(starts: np.ndarray) -> str:
    """Of times that are no dates, from the first time of each session."""
    restarts = starts.min() <= MICROSECONDS and np.mean(starts == starts.min()) > _MOST_STARTS_AT_ZERO
    return "order within a session" if restarts else "order"


def _without_robots(log: Log, most_clicks: int) -> Log:
    lengths = log.all_sessions.lengths
    is_robot = lengths > most_clicks
    if not is_robot.any():
        return log
    if is_robot.sum() >= ((lengths > 1) & ~is_robot).sum():
        raise InputError(
            f"{log.summary.source}: its sessions have over {most_clicks:,} clicks, as robots' do. "
            "Check data.columns, or raise data.max_session_clicks."
        )
    return log.where(np.repeat(~is_robot, lengths), "robot_session")


def _with_time_range(log: Log) -> Log:
    first = readable(int(log.times.min()))
    last = readable(int(log.times.max()))
    return replace(log, summary=replace(log.summary, first_time=first, last_time=last))
