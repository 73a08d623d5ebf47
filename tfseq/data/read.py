"""Reads files or a dataframe into one DuckDB table of events. Nothing is filtered here."""

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import duckdb

from tfseq.data import tables, times
from tfseq.data.columns import choose_columns, log_likeness, named_in, type_column
from tfseq.data.nested import literal
from tfseq.data.settings import LogSettings
from tfseq.data.tables import Table
from tfseq.data.text_files import Wanted
from tfseq.errors import InputError

_SAMPLED_ROWS = 1000
_ENTRY = r"""'[^']*'|"[^"]*"|[^\s,\[\]]+"""
# How databases and programs export a missing value. As an id it would join strangers.
_MISSING = {"session": ("NULL", "\\N"), "user": ("NULL", "\\N", "null", "NA", "N/A", "NaN", "nan", "None", "undefined")}


@dataclass
class Events:
    """The table `events`: key (session or user), item, sequence, other_type, time and spelt_time, in file order.

    `other_type` is the type of an event that is not wanted.
    """

    connection: duckdb.DuckDBPyConnection
    source: str
    files: list[Path] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)  # role: name, as in the first file
    fields: dict[str, bool] = field(default_factory=dict)  # as in `Summary`
    type_column: str | None = None  # one that is there, and not used
    malformed_rows: int = 0


@contextlib.contextmanager
def read_events(source: Any, settings: LogSettings, excluded: Collection[Path], by_reader: bool) -> Iterator[Events]:
    """Reads a file, folder, glob or dataframe, but no file under `excluded`. `by_reader` prefers the user as key."""
    wanted = Wanted(
        partial(choose_columns, settings=settings, by_reader=by_reader),
        partial(log_likeness, wanted=settings.columns),
        settings.header,
        settings.encoding,
        named=named_in(settings.columns),
    )
    with tables.connect() as connection:
        connection.execute(
            """CREATE TABLE events (
                key VARCHAR, item VARCHAR, sequence DOUBLE, other_type VARCHAR, time BIGINT, spelt_time VARCHAR)"""
        )
        events = Events(connection, tables.name_of(source))
        events.files = tables.read_tables(connection, source, wanted, partial(_append, events, settings), excluded)
        times.read_spelt_times(connection, "events", settings.time_format, "data.time_format", events.source)
        yield events


def _append(events: Events, settings: LogSettings, table: Table) -> None:
    names, source = table.names, table.source
    is_first, own_fields = not events.columns, set(table.fields)
    events.fields = {
        name: events.fields.get(name, is_first) and name in own_fields for name in (*events.fields, *table.fields)
    }
    events.malformed_rows += table.malformed_rows
    events.columns = events.columns or {role: name for role, name in names.items() if role not in ("owner", "date")}
    events.type_column = events.type_column or (None if settings.event_types else type_column(table.fields))
    if ("session" in names) != ("session" in events.columns):
        raise InputError(f"{source}: only some of the files have a session column. Set data.columns.")
    table, key_role = _one_row_an_event(table, settings.item_separator), "session" if "session" in names else "user"
    if "owner" in names:
        _refuse_shared_sessions(table)
    moment = table.text("time")
    if "date" in names:
        is_time_of_day = f"regexp_matches({moment}, '^[0-9]{{1,2}}:')"
        moment = f"CASE WHEN {is_time_of_day} THEN {table.text('date')} || ' ' || {moment} ELSE {moment} END"
    sequence = f"try_cast({table.column('order')} AS DOUBLE)" if "order" in names else "NULL"
    kind = "NULL"
    if settings.event_types:
        kind = _unless(f"coalesce(lower({table.text('type')}), '')", [each.lower() for each in settings.event_types])
    ids = f"{table.text(key_role)} AS key, {table.text('item')} AS item"
    timed = table.timed(f"{ids}, {sequence} AS sequence, {kind} AS other_type", "time", moment, settings.time_format)
    key, item = _unless("key", _MISSING[key_role] + settings.missing_ids), _unless("item", settings.missing_ids)
    [(first_row,)] = events.connection.execute("SELECT count(*) FROM events").fetchall()
    timed.project(f"* REPLACE ({key} AS key, {item} AS item)").insert_into("events")
    tables.refuse_unusable_ids(events.connection, "events", first_row, source)


def _unless(text: str, values: Collection[str]) -> str:
    return f"CASE WHEN {text} NOT IN ({', '.join(map(literal, values))}) THEN {text} END" if values else text


def _one_row_an_event(table: Table, separator: str | None) -> Table:
    """Spreads lists over rows. Without a time column, an item's place in its list is its time."""
    as_lists = {role: _as_list(table, role, separator if role == "item" else None) for role in table.names}
    table = replace(table, rows=table.rows.project(", ".join(as_lists.values())))
    if lists := [role for role in table.names if table.kind(role) in tables.LISTS]:
        lengths = ", ".join(f"coalesce(len({table.column(role)}), 0)" for role in lists)
        if "item" not in lists or table.rows.filter(f"least({lengths}) != greatest({lengths})").limit(1).fetchall():
            raise InputError(f"{table.source}: column {table.names[lists[-1]]!r} must hold one value for each item.")
        spread = [f"unnest({table.column(role)})" if role in lists else table.column(role) for role in table.names]
        spread += [f"generate_subscripts({table.column('item')}, 1)"] * ("time" not in table.names)
        names = table.names | {"time": table.names.get("time", "")}
        table = replace(table, rows=table.rows.project(", ".join(spread)), names=names)
    for role, name in table.names.items():
        if table.kind(role) in (*tables.LISTS, "struct", "map") and role not in ("owner", "date"):
            raise InputError(
                f"{table.source}: column {name!r} holds nested values. Name one of them in data.columns, "
                f"such as '{name}.id', or '{name}[].id' in a list."
            )
    return table


def _as_list(table: Table, role: str, separator: str | None) -> str:
    """SQL for the column, made a list if its text holds several values."""
    text = table.text(role)
    if role in ("item", "time", "type") and table.kind(role) == "varchar":
        sample = table.rows.project(f"{text} AS text").limit(_SAMPLED_ROWS)
        # As pandas writes a list or an array.
        is_list = "bool_and(text LIKE '[%]') AND bool_or(regexp_matches(text, '[, ]'))"
        if sample.aggregate(is_list).fetchall() == [(True,)]:
            return f"list_transform(regexp_extract_all({text}, {literal(_ENTRY)}), lambda entry: trim(entry, '\"'''))"
    if separator and table.kind(role) not in tables.LISTS:
        return f"list_filter(string_split({text}, {literal(separator)}), lambda id: trim(id) != '')"
    return table.column(role)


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
