"""From a source of events to a `Log`, or to its histories bit by bit."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tfseq.data import prepare
from tfseq.data.collect import collect, in_whole_keys
from tfseq.data.log import Log, Summary
from tfseq.data.read import Events, read_events
from tfseq.data.sessions import Sessions
from tfseq.data.settings import LogSettings
from tfseq.data.strays import is_in_bulk
from tfseq.data.times import MICROSECONDS, readable
from tfseq.errors import InputError, NoEventsError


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
        parts, counts, dropped, has_clock, is_cut = _ordered(events, settings, by_reader)
        sessions, names, times = collect(parts, "order" in events.columns)
    dropped["duplicate"] = counts["events"] + events.malformed_rows - sum(dropped.values()) - len(times)
    dropped["single_click_session"] = int((sessions.lengths == 1).sum())
    starts = times[sessions.offsets[:-1]]
    restarts = not has_clock and starts.min() <= MICROSECONDS and np.mean(starts == starts.min()) > 0.5
    summary = Summary(
        events=counts["events"],
        sessions=len(sessions) if is_cut else counts["keys"],
        items=counts["items"],
        source=events.source,
        files=[str(path) for path in events.files],
        columns=events.columns,
        time_kind="clock" if has_clock else "order within a session" if restarts else "order",
        first_time=0,
        last_time=0,
        dropped={reason: count for reason, count in dropped.items() if count},
        fields=events.fields,
        top_items=sessions.ids.take(np.argsort(-np.bincount(sessions.items), kind="stable")[:3]).to_pylist(),
        notes=_notes(events, dropped, counts["events"]),
    )
    log = _without_robots(Log(sessions, names, times, summary), settings.max_session_clicks)
    log = log.where(is_in_bulk(log.times), "stray_time")
    return _with_time_range(log).oldest_first(hides_names=by_reader or "user" in events.columns)


def stream_histories(source: Any, settings: LogSettings, by_reader: bool) -> Iterator[tuple[pa.Array, Sessions]]:
    """The name and the clicks of each session, or of each user's newest, in parts."""
    with read_events(source, settings, (), by_reader) as events:
        for part in _ordered(events, settings, by_reader).parts:
            sessions, names, _ = collect([part], "order" in events.columns)
            numbered = pa.table({"name": names, "place": np.arange(len(names))})
            newest = np.sort(numbered.group_by("name").aggregate([("place", "max")])["place_max"].to_numpy())
            yield names.take(newest), sessions.take(newest)


def _ordered(events: Events, settings: LogSettings, by_reader: bool) -> _Ordered:
    frame = prepare.on_engine(events.connection.sql("SELECT *, rowid AS row FROM events"), settings.engine)
    counts = prepare.census(frame)
    dropped = {"malformed_row": events.malformed_rows} | {reason: counts[reason] for reason in prepare.REASONS}
    _refuse_if_unreadable(events, dropped, counts["events"] + events.malformed_rows, settings)
    has_clock = counts["clock_timed"] >= counts["timed"] / 2
    is_cut = has_clock and "user" in events.columns and not by_reader
    rows = prepare.in_order(frame, settings.session_gap_minutes if is_cut else None, "order" in events.columns)
    return _Ordered(in_whole_keys(prepare.batches_of(rows)), counts, dropped, has_clock, is_cut)


def _notes(events: Events, dropped: dict[str, int], rows: int) -> list[str]:
    notes = []
    if events.type_column:
        notes.append(f"events of every {events.type_column!r} count as clicks; data.event_types chooses among them")
    reason = max(("no_session", "no_item", "no_time"), key=dropped.__getitem__)
    return notes + [f"most rows have {_lack(events, reason)}; check data.columns"] * (dropped[reason] > rows / 2)


def _lack(events: Events, reason: str) -> str:
    role = reason.removeprefix("no_")
    column = events.columns.get(role) or (role == "session" and events.columns["user"])
    return reason.replace("_", " ") + (f" in {column!r}" if column else "")


def _without_robots(log: Log, most_clicks: int) -> Log:
    lengths = log.all_sessions.lengths
    if not (is_robot := lengths > most_clicks).any():
        return log
    if is_robot.sum() >= ((lengths > 1) & ~is_robot).sum():
        raise InputError(
            f"{log.summary.source}: its sessions have over {most_clicks:,} clicks, as robots' do. "
            "Check data.columns, or raise data.max_session_clicks."
        )
    return log.where(np.repeat(~is_robot, lengths), "robot_session")


def _refuse_if_unreadable(events: Events, dropped: dict[str, int], rows: int, settings: LogSettings) -> None:
    def example(column: str, condition: str) -> str:
        [(text,)] = events.connection.execute(f"SELECT min({column}) FROM events WHERE {condition}").fetchall()
        return repr(text[:60])

    malformed, unreadable = dropped["malformed_row"], dropped["unreadable_time"]
    if malformed + unreadable > settings.max_unreadable_share * rows:
        cause = f"{malformed:,} of {rows:,} rows have more or fewer fields than the header, or are not JSON. Mend them"
        if unreadable > malformed:
            cause = (
                f"{unreadable:,} of {rows:,} rows have a time that cannot be read, such as "
                f"{example('spelt_time', 'time IS NULL')}. Set data.time_format or data.columns.time"
            ) + (f" (the format is now {settings.time_format!r})" if settings.time_format else "")
        raise InputError(f"{events.source}: {cause}, or raise data.max_unreadable_share to skip them.")
    if rows == sum(dropped.values()):
        reason = max(dropped, key=dropped.__getitem__)
        if rows and reason == "other_event_type":
            found = example("other_type", "true")
            raise InputError(f"{events.source}: no event has one of data.event_types. It has types such as {found}.")
        cause = f"no row can be used; most have {_lack(events, reason)}" if rows else "it holds no events"
        raise (InputError if rows else NoEventsError)(f"{events.source}: {cause}. Check the file and data.columns.")


def _with_time_range(log: Log) -> Log:
    first, last = readable(int(log.times.min())), readable(int(log.times.max()))
    return replace(log, summary=replace(log.summary, first_time=first, last_time=last))
