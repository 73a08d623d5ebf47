"""Tells ids from the placeholders that stand for none, and undoes what other programs did to them."""

from collections.abc import Collection

import duckdb

from tfseq.data.reading.nested import literal
from tfseq.data.settings import LogSettings
from tfseq.errors import InputError

MAX_ID_CHARACTERS = 4096
# How databases, programs and analytics tools write a missing value.
PLACEHOLDERS = (
    *("NULL", "Null", "null", "(null)", "\\N", "None", "nil", "NaN", "nan", "<NA>", "N/A", "n/a", "#N/A"),
    *("undefined", "[object Object]", "(not set)", "(none)", "-1"),
)
# An item may have such a name. As a session or user it would join strangers.
_PLACEHOLDERS_OF_VISITORS = ("NA", "none", "unknown", "anonymous", "00000000-0000-0000-0000-000000000000")
# In a column with fewer whole numbers than this, `1.0` may be a name beside `1.1`.
_LEAST_SHARE_OF_NUMBERS = 0.9

WHOLE_FLOAT = r"^(-?\d+)\.0+$"
# The cheap tests spare most ids the regular expression.
MACROS = rf"""
CREATE MACRO whole_number(id) AS CASE
    WHEN suffix(id, '0') AND contains(id, '.') THEN regexp_replace(id, '{WHOLE_FLOAT}', '\1') ELSE id END;
"""


def item_id(text: str, settings: LogSettings) -> str:
    """SQL that is NULL where the SQL `text` is a placeholder for an item."""
    return _unless(text, PLACEHOLDERS, settings)


def visitor_id(text: str, settings: LogSettings) -> str:
    """SQL that is NULL where the SQL `text` is a placeholder for a session or a user."""
    return _unless(text, PLACEHOLDERS + _PLACEHOLDERS_OF_VISITORS, settings)


def _unless(text: str, placeholders: Collection[str], settings: LogSettings) -> str:
    missing = {*placeholders, *settings.missing_ids} - set(settings.real_ids)
    missing |= {f"{value}.0" for value in missing if value.lstrip("-").isdigit()}
    joined = literal("\t".join(sorted(missing)))
    lookup = f"WHEN NOT list_contains(string_split({joined}, chr(9)), {text}) THEN {text}"
    if any("1" <= value < ":" for value in missing):
        return f"CASE {lookup} END"
    # Many ids start with a digit from 1 to 9, and need no look-up.
    return f"CASE WHEN {text} >= '1' AND {text} < ':' THEN {text} {lookup} END"


def settle_items(connection: duckdb.DuckDBPyConnection, table: str, first_row: int, source: str) -> None:
    """Mends the item ids that one file wrote as floats, and raises for any that cannot be used.

    Args:
        table: the name of one of our tables, with the column `item`.
        first_row: where that file's rows start. They go on to the table's end.
        source: the file's name, for messages.
    """
    rows = f"{table} WHERE rowid >= {first_row}"
    is_float = "contains(item, '.') AND item != whole_number(item)"
    if connection.execute(f"SELECT 1 FROM {rows} AND {is_float} LIMIT 1").fetchall():
        # One missing id makes pandas write a whole column as floats.
        is_number = r"regexp_full_match(item, '(0|[1-9]\d*)(\.0+)?')"
        [(share,)] = connection.execute(f"SELECT avg({is_number}::INT) FROM {rows}").fetchall()
        if share >= _LEAST_SHARE_OF_NUMBERS:
            connection.execute(f"UPDATE {table} SET item = whole_number(item) WHERE rowid >= {first_row}")

    is_rounded = r"contains(item, '+') AND regexp_full_match(item, '\d[.,]\d+[eE]\+\d+')"
    is_unusable = f"contains(item, chr(9)) OR length(item) > {MAX_ID_CHARACTERS} OR ({is_rounded})"
    found = connection.execute(f"SELECT item FROM {rows} AND ({is_unusable}) LIMIT 1").fetchone()
    if found:
        raise InputError(f"{source}: the item id {found[0][:60]!r} {_fault_of(found[0])}.")


def _fault_of(item: str) -> str:
    if len(item) > MAX_ID_CHARACTERS:
        return f"is longer than {MAX_ID_CHARACTERS:,} characters. Change that id"
    if "\t" in item:
        return "holds a tab, which separates ids in requests. Change that id"
    return "is a number that a spreadsheet has rounded. Export the ids as text, or list it in data.missing_ids"
