"""Turns a time column, however it is spelt, into microseconds since 1970 (UTC)."""

import contextlib
from datetime import datetime

import duckdb

from tfseq.errors import InputError

# The unit follows from the size. Anything past the year 2250 is no Unix time, and nor is 202401311200.
# A plain stamp has no offset, and is read in a third of the time.
MACROS = """
CREATE MACRO within_range(micros) AS CASE WHEN abs(micros) < 9e15 THEN round(micros)::BIGINT END;
CREATE MACRO number_time(n) AS within_range(n * CASE
    WHEN n BETWEEN 1.99e11 AND 2.1e11 THEN NULL
    WHEN abs(n) < 1e11 THEN 1e6 WHEN abs(n) < 1e14 THEN 1e3 WHEN abs(n) < 1e17 THEN 1 ELSE 1e-3 END);
CREATE MACRO moment_time(moment) AS within_range(epoch_us(moment));
CREATE MACRO plain_stamp(text) AS CASE WHEN text LIKE '____-__-_____:__:__' OR text LIKE '____-__-_____:__:__%Z'
    THEN epoch_us(try_cast(text AS TIMESTAMP)) END;
CREATE MACRO text_time(text, stamp, number) AS coalesce(
    CASE WHEN abs(stamp) < 9e15 THEN stamp END,
    number_time(number),
    CASE WHEN regexp_matches(text, '^\\d{4}[-/]') THEN moment_time(try_cast(text AS TIMESTAMPTZ)) END,
    CASE WHEN regexp_full_match(text, '\\d{4,},\\d+') THEN number_time(replace(text, ',', '.')::DOUBLE) END);
"""

_CLOCKS = [""] + [
    lead + clock + zone
    for lead in (" ", ", ", "T")
    for clock in ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%H:%M:%S,%f", "%I:%M %p", "%I:%M:%S %p")
    for zone in ("", "%z", " %z", " UTC", " GMT")
]
_YEARS = ("%y", "%Y")
_CLEAR_DATES = [
    *(f"%Y{mark}%m{mark}%d" for mark in "-/."),
    *(f"%d.%m.{year}" for year in _YEARS),
    *(f"%d{mark}{month}{mark}{year}" for mark in " -" for month in ("%b", "%B") for year in _YEARS),
    *("%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y", "%a, %d %b %Y", "%Y%m%d"),
]
_DAY_FIRST_DATES = [f"%d{mark}%m{mark}{year}" for mark in "/-" for year in _YEARS]
_COMPACT_FORMATS = ["%Y%m%d%H%M%S", "%Y%m%d%H%M", "%Y%m%dT%H%M%S", "%Y%m%dT%H%M%SZ"]
_CLEAR_FORMATS = [date + clock for date in _CLEAR_DATES for clock in _CLOCKS] + _COMPACT_FORMATS
_DAY_FIRST_FORMATS = [date + clock for date in _DAY_FIRST_DATES for clock in _CLOCKS]


def read_spelt_times(
    connection: duckdb.DuckDBPyConnection, table: str, time_format: str | None, setting: str, source: str
) -> None:
    """Fills in `time` from `spelt_time`, wherever that can be read.

    Args:
        table: the name of one of our tables, with those two columns.
        time_format: a strptime pattern. Without one, the spellings are detected.
        setting: the config's key for that pattern, for messages.
        source: the file's name, for messages.
    """
    formats = [time_format] if time_format else _detect_formats(connection, table, setting, source)
    if not formats:
        return
    try:
        connection.execute(
            f"UPDATE {table} SET time = moment_time(try_strptime(spelt_time, $1)) WHERE spelt_time IS NOT NULL",
            [formats],
        )
    except duckdb.InvalidInputException as error:
        raise InputError(f"{setting}: {error}") from error


def _detect_formats(connection: duckdb.DuckDBPyConnection, table: str, setting: str, source: str) -> list[str]:
    # With each digit made a 1, a million times come down to a few shapes, and all are valid dates.
    shapes = connection.execute(
        f"""SELECT translate(spelt_time, '023456789', '111111111') AS shape FROM {table}
           WHERE spelt_time IS NOT NULL GROUP BY shape ORDER BY count(*) DESC LIMIT 50"""
    ).fetchall()
    if not shapes:
        return []

    clear, day_first = (
        [format for format in formats if _fits_any(shapes, format)] for formats in (_CLEAR_FORMATS, _DAY_FIRST_FORMATS)
    )
    if not day_first:
        return clear
    month_first = [format.replace("%d", "%_").replace("%m", "%d").replace("%_", "%m") for format in day_first]
    [(only_day_first, only_month_first, example)] = connection.execute(
        f"""SELECT count(*) FILTER (by_day IS NOT NULL AND by_month IS NULL),
                  count(*) FILTER (by_day IS NULL AND by_month IS NOT NULL),
                  min(spelt_time) FILTER (by_day != by_month)
           FROM (SELECT spelt_time, try_strptime(spelt_time, $1) by_day, try_strptime(spelt_time, $2) by_month
                 FROM {table})""",
        [day_first, month_first],
    ).fetchall()
    if (only_day_first and only_month_first) or (example and not (only_day_first or only_month_first)):
        raise InputError(
            f"{source}: it is not clear whether the day or the month comes first in times such as {example!r}. "
            f"Set {setting} to {day_first[0]!r} or {month_first[0]!r}."
        )
    return clear + (month_first if only_month_first else day_first)


def _fits_any(shapes: list[tuple[str]], format: str) -> bool:
    for (shape,) in shapes:
        with contextlib.suppress(ValueError):
            datetime.strptime(shape, format)
            return True
    return False
