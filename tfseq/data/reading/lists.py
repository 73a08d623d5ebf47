"""Turns a log's rows that hold lists into one row an event, and refuses values that are records."""

import contextlib
from dataclasses import replace

from tfseq.data.reading import nested, tables
from tfseq.data.reading.columns import HELPERS
from tfseq.data.reading.nested import literal
from tfseq.data.reading.tables import Table
from tfseq.errors import InputError

_SAMPLED_ROWS = 1000
_SHOWN_PATHS = 10
_ENTRY = r"""'[^']*'|"[^"]*"|[^\s,\[\]]+"""
_START_OF_A_RECORD = r"""^\[?\s*\{\s*["']"""


def one_row_an_event(table: Table, separator: str | None) -> Table:
    """Spreads lists over rows. Without a time column, an item's place in its list is its time.

    Args:
        separator: divides an item field that holds several ids as text.
    """
    as_lists = {role: _as_list(table, role, separator if role == "item" else None) for role in table.names}
    table = replace(table, rows=table.rows.project(", ".join(as_lists.values())))
    lists = [role for role in table.names if table.kind(role) in tables.LISTS]
    if set(lists) - set(HELPERS):
        table = _spread(table, lists)
    for role in table.names:
        if role not in HELPERS:
            table.refuse_nested(role, "data.columns")
    return table


def _spread(table: Table, lists: list[str]) -> Table:
    lengths = ", ".join(f"coalesce(len({table.column(role)}), 0)" for role in lists)
    if "item" not in lists or table.rows.filter(f"least({lengths}) != greatest({lengths})").limit(1).fetchall():
        raise InputError(f"{table.source}: column {table.names[lists[-1]]!r} must hold one value for each item.")
    spread = [f"unnest({table.column(role)})" if role in lists else table.column(role) for role in table.names]
    if "time" not in table.names:
        spread.append(f"generate_subscripts({table.column('item')}, 1)")
    names = table.names | {"time": table.names.get("time", "")}
    return replace(table, rows=table.rows.project(", ".join(spread)), names=names)


def _as_list(table: Table, role: str, separator: str | None) -> str:
    """SQL for the column, made a list if its text holds several values."""
    text = table.text(role)
    if role in ("item", "time", "type", "any_type") and table.kind(role) == "varchar":
        sample = table.rows.project(f"{text} AS text").limit(_SAMPLED_ROWS)
        # As pandas writes a list or an array.
        is_list = """bool_and(text LIKE '[%]') AND bool_or(regexp_matches(text, '[, "'']'))"""
        a_record = f"first(text) FILTER (regexp_matches(text, {literal(_START_OF_A_RECORD)}))"
        [(has_lists, record)] = sample.aggregate(f"{is_list}, {a_record}").fetchall()
        if record and role not in HELPERS:
            raise _error_for_records(table, role, record)
        if has_lists and not record:
            return f"list_transform(regexp_extract_all({text}, {literal(_ENTRY)}), lambda entry: trim(entry, '\"'''))"
    if separator and table.kind(role) not in tables.LISTS:
        return f"list_filter(string_split({text}, {literal(separator)}), lambda id: trim(id) != '')"
    return table.column(role)


def _error_for_records(table: Table, role: str, record: str) -> InputError:
    name = table.names[role]
    advice = "Export them as JSON, and name the value that is wanted"
    with contextlib.suppress(InputError):
        fields = nested.fields_of_records([record], table.source)[:_SHOWN_PATHS]
        advice = "Name one of " + ", ".join(repr(nested.path_of((name, *field.keys))) for field in fields)
    return InputError(f"{table.source}: column {name!r} holds records. {advice} in data.columns.{role}.")
