"""Reads files or a dataframe into one DuckDB table of events. Nothing is filtered here."""

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import duckdb

from tfseq.data.reading import days, ids, tables, times
from tfseq.data.reading.columns import HELPERS, choose_columns, log_likeness, named_in
from tfseq.data.reading.lists import one_row_an_event
from tfseq.data.reading.nested import literal
from tfseq.data.reading.tables import Table
from tfseq.data.reading.text_files import Wanted
from tfseq.data.settings import ORDER_ONLY, LogSettings
from tfseq.errors import InputError

_EVENTS = """CREATE TABLE events (
    key VARCHAR,  -- the session or the user
    by_user BOOLEAN,  -- whether it is the user
    person BIGINT,  -- a hash of the user, never negative
    item VARCHAR,
    sequence DOUBLE,
    type VARCHAR,  -- in lower case
    is_resent BOOLEAN,  -- whether its file equals an earlier one
    time BIGINT,
    spelt_time VARCHAR)"""
_TYPE_NUMBER = f"(hash(type) % {2**31})::INTEGER"


@dataclass
class Events:
    """The table `events`, in file order, and what was found on the way."""

    connection: duckdb.DuckDBPyConnection
    source: str
    files: list[Path] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)  # role: name, as in the first file
    fields: dict[str, bool] = field(default_factory=dict)  # as in `Summary`
    further_columns: dict[str, str] = field(default_factory=dict)  # as in `Summary`
    type_column: str | None = None  # one that is there, and chooses no events
    types: list[str] = field(default_factory=list)  # all that occur, the commonest first
    type_names: dict[int, str] = field(default_factory=dict)  # by their numbers in `rows`; "" for an empty type
    has_users: bool = False  # whether a file has a column of users
    malformed_rows: int = 0
    is_in_whole_days: bool = False
    file_rows: list[range] = field(default_factory=list)  # each file's rows of the table
    fingerprints: dict[range, int] = field(default_factory=dict)  # of those rows, where one was needed

    def rows(self, event_types: Collection[str]) -> duckdb.DuckDBPyRelation:
        """The table as `ordering` takes it: with `type` as a number, `is_wanted` by its type, and `row`, its place.

        Args:
            event_types: the wanted ones, in any letter case. If there are none, every event is wanted.
        """
        is_wanted = "true"
        if event_types:
            is_wanted = f"coalesce(type IN ({', '.join(literal(each.lower()) for each in event_types)}), false)"
        return self.connection.sql(
            f"""SELECT * EXCLUDE (type), {is_wanted} AS is_wanted, {_TYPE_NUMBER} AS type,
                rowid AS row FROM events"""
        )


@contextlib.contextmanager
def read_events(source: Any, settings: LogSettings, excluded: Collection[Path], by_reader: bool) -> Iterator[Events]:
    """Reads a log. Its table of events lasts until the block is left.

    Args:
        source: a file, folder, glob or dataframe.
        excluded: files at or under these paths are not read.
        by_reader: whether the user is preferred to the session as an event's key, as for news.
    """
    wanted = Wanted(
        partial(choose_columns, settings=settings, by_reader=by_reader),
        partial(log_likeness, wanted=settings.columns),
        settings.header,
        settings.encoding,
        named=named_in(settings.columns),
        separator=settings.separator,
    )
    with tables.connect() as connection:
        connection.execute(_EVENTS)
        events = Events(connection, tables.name_of(source))
        events.files = tables.read_tables(connection, source, wanted, partial(_append, events, settings), excluded)
        times.read_spelt_times(connection, "events", settings.time_pattern, "data.time_format", events.source)
        if settings.time_format != ORDER_ONLY:
            days.read_numbered_dates(connection, "events", "key")
        events.is_in_whole_days = days.is_in_whole_days(connection, "events")
        if events.type_column or settings.event_types:
            types = connection.sql(
                f"SELECT {_TYPE_NUMBER}, coalesce(type, '') FROM events GROUP BY type ORDER BY count(*) DESC, type"
            )
            events.type_names = dict(types.fetchall())
            events.types = [name for name in events.type_names.values() if name]
        yield events


def _append(events: Events, settings: LogSettings, table: Table) -> None:
    _note_columns(events, table)
    table = one_row_an_event(table, settings.item_separator)
    if "owner" in table.names and not settings.columns.session and settings.session_scope == "log":
        _refuse_shared_sessions(table, settings)
    rows = _as_events(table, settings)
    first_row = events.file_rows[-1].stop if events.file_rows else 0
    rows.insert_into("events")
    [(end,)] = events.connection.execute("SELECT count(*) FROM events").fetchall()
    ids.settle_items(events.connection, "events", first_row, table.source)
    _mark_if_resent(events, range(first_row, end))
    events.file_rows.append(range(first_row, end))


def _note_columns(events: Events, table: Table) -> None:
    is_first = not events.columns
    own_fields = set(table.fields)
    events.fields = {
        name: events.fields.get(name, is_first) and name in own_fields for name in (*events.fields, *table.fields)
    }
    events.malformed_rows += table.malformed_rows
    events.columns = events.columns or {role: name for role, name in table.names.items() if role not in HELPERS}
    events.type_column = events.type_column or table.names.get("any_type")
    for helper, role in (("owner", "user"), ("any_type", "type")):
        if helper in table.names:
            events.further_columns.setdefault(role, table.names[helper])
    events.has_users |= "user" in table.names or "owner" in table.names
    if ("session" in table.names) != ("session" in events.columns):
        raise InputError(f"{table.source}: only some of the files have a session column. Set data.columns.")


def _as_events(table: Table, settings: LogSettings) -> duckdb.DuckDBPyRelation:
    """Its rows, with the columns of the table `events`."""
    user = table.text("user" if "user" in table.names else "owner")
    sequence = f"try_cast({table.column('order')} AS DOUBLE)" if "order" in table.names else "NULL"
    kind = table.text("type" if "type" in table.names else "any_type")
    texts = f"""{table.text("session")} AS session, {user} AS visitor, {table.text("item")} AS item,
        {sequence} AS sequence, lower({kind}) AS type"""
    rows = table.timed(texts, "time", _moment(table), settings.time_pattern)
    # No request names a session or a user, so there `7.0` can always be `7`.
    rows = rows.project("* REPLACE (whole_number(session) AS session, whole_number(visitor) AS visitor)")
    session = ids.visitor_id("session", settings)
    visitor = ids.visitor_id("visitor", settings)
    rows = rows.project(f"* REPLACE ({session} AS session, {visitor} AS visitor)")

    key = "visitor"
    if "session" in table.names:
        scoped = "concat_ws('/', visitor, session)" if settings.session_scope == "user" else "session"
        # The word keeps the user 7 apart from the session 7.
        key = f"CASE WHEN session IS NULL THEN 'user ' || visitor ELSE {scoped} END"
    by_user = "session IS NULL AND visitor IS NOT NULL"
    person = "CASE WHEN visitor IS NOT NULL THEN (hash(visitor) >> 1)::BIGINT END"
    item = ids.item_id("item", settings)
    return rows.project(f"{key}, {by_user}, {person}, {item}, sequence, type, false, time, spelt_time")


def _moment(table: Table) -> str:
    """SQL for the time as text, with its date if that has a column of its own."""
    moment = table.text("time")
    if "date" not in table.names:
        return moment
    is_time_of_day = f"regexp_matches({moment}, '^[0-9]{{1,2}}:')"
    return f"CASE WHEN {is_time_of_day} THEN {table.text('date')} || ' ' || {moment} ELSE {moment} END"


def _mark_if_resent(events: Events, rows: range) -> None:
    """Marks the `rows` of the newest file if an earlier file has the very same events."""

    def fingerprint(file: range) -> int:
        if file not in events.fingerprints:
            [(events.fingerprints[file],)] = events.connection.execute(
                """SELECT sum(hash(key, item, sequence, type, time, spelt_time)) FROM events
                   WHERE rowid >= $1 AND rowid < $2""",
                [file.start, file.stop],
            ).fetchall()
        return events.fingerprints[file]

    if any(len(earlier) == len(rows) and fingerprint(earlier) == fingerprint(rows) for earlier in events.file_rows):
        events.connection.execute("UPDATE events SET is_resent = true WHERE rowid >= $1", [rows.start])


def _refuse_shared_sessions(table: Table, settings: LogSettings) -> None:
    """Session numbers that restart for each user would merge strangers. Two users may be one who logged in."""
    pairs = table.rows.project(f"{table.text('session')} AS key, {table.text('owner')} AS owner")
    pairs = pairs.filter(f"{ids.visitor_id('key', settings)} IS NOT NULL")

    def holds_for_most_rows(condition: str) -> bool:
        sessions = pairs.aggregate(f"count(*) AS size, {condition} AS holds", "hash(key)")
        return sessions.aggregate("sum(size) FILTER (holds) > sum(size) / 2").fetchall() == [(True,)]

    # The first test is the cheap one, and clears most logs.
    has_two_users = "min(hash(owner)) != max(hash(owner))"
    has_three_users = f"count(DISTINCT {ids.visitor_id('owner', settings)}) > 2"
    if holds_for_most_rows(has_two_users) and holds_for_most_rows(has_three_users):
        raise InputError(
            f"{table.source}: the values of {table.names['session']!r} are shared between users. Set "
            "data.session_scope to user if each user has their own, or data.columns.session to take them as they are."
        )
