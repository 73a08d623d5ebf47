"""Reads files or a dataframe into one DuckDB table of events. Nothing is filtered here."""

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import duckdb

from tfseq.data import tables, times
from tfseq.data.columns import choose_columns, log_likeness
from tfseq.data.settings import LogSettings
from tfseq.data.tables import Table
from tfseq.data.text_files import Wanted
from tfseq.errors import InputError


@dataclass
class Events:
    """The table `events`: key (session or user), item, sequence, time, spelt_time. Its rowid is file order."""

    connection: duckdb.DuckDBPyConnection
    source: str
    files: list[Path] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)  # role: name, as in the first file
    malformed_rows: int = 0


@contextlib.contextmanager
def read_events(source: Any, settings: LogSettings, excluded: Collection[Path], by_reader: bool) -> Iterator[Events]:
    """Reads a file, folder, glob or dataframe, but no file under `excluded`. `by_reader` prefers the user as key."""
    wanted = Wanted(
        partial(choose_columns, wanted=settings.columns, by_reader=by_reader),
        partial(log_likeness, wanted=settings.columns),
        settings.header,
        settings.encoding,
    )
    with tables.connect() as connection:
        connection.execute(
            "CREATE TABLE events (key VARCHAR, item VARCHAR, sequence DOUBLE, time BIGINT, spelt_time VARCHAR)"
        )
        events = Events(connection, tables.name_of(source))
        events.files = tables.read_tables(connection, source, wanted, partial(_append, events, settings), excluded)
        times.read_spelt_times(connection, "events", settings.time_format, "data.time_format", events.source)
        yield events


def _append(events: Events, settings: LogSettings, table: Table) -> None:
    names, source = table.names, table.source
    if "owner" in names:
        _refuse_shared_sessions(table)
    events.malformed_rows += table.malformed_rows
    events.columns = events.columns or {role: name for role, name in names.items() if role not in ("owner", "date")}
    if ("session" in names) != ("session" in events.columns):
        raise InputError(f"{source}: only some of the files have a session column. Set data.columns.")
    key_role = "session" if "session" in names else "user"
    for role in (key_role, "item", "time"):
        if table.kind(role) in ("list", "array", "struct", "map"):
            raise InputError(f"{source}: column {names[role]!r} holds nested values. Give the log one row an event.")
    moment = table.text("time")
    if "date" in names:
        is_time_of_day = f"regexp_matches({moment}, '^[0-9]{{1,2}}:')"
        moment = f"CASE WHEN {is_time_of_day} THEN {table.text('date')} || ' ' || {moment} ELSE {moment} END"
    sequence = f"try_cast({table.column('order')} AS DOUBLE)" if "order" in names else "NULL"
    # How databases export a missing value. As a session id it would join strangers.
    key = f"nullif(nullif({table.text(key_role)}, 'NULL'), '\\N')"
    columns = f"{key} AS key, {table.text('item')} AS item, {sequence} AS sequence"
    [(first_row,)] = events.connection.execute("SELECT count(*) FROM events").fetchall()
    table.timed(columns, "time", moment, settings.time_format).insert_into("events")
    tables.refuse_unusable_ids(events.connection, "events", first_row, source)


def _refuse_shared_sessions(table: Table) -> None:
    """Session numbers that restart for each user would merge strangers. Two users may be one who logged in."""
    sessions = table.rows.project(f"#1 AS key, {table.column('owner')} AS owner").filter("key IS NOT NULL")
    sizes = sessions.aggregate("count(*) AS size, count(DISTINCT owner) AS owners", "key")
    if sizes.aggregate("sum(size) FILTER (owners > 2) > sum(size) / 2").fetchall() == [(True,)]:
        raise InputError(
            f"{table.source}: the values of {table.names['session']!r} are shared between users. Set "
            f"data.columns.user to {table.names['owner']!r} to cut each user's events at pauses, or "
            "data.columns.session to take them as they are."
        )
