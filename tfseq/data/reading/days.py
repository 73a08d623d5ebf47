"""Times that count days: dates written as small numbers, and logs without a time of day."""

import duckdb
import numpy as np

from tfseq.data.times import DAY, FIRST_CLOCK_TIME, MICROSECONDS

_HOUR = DAY // 24
# A spreadsheet counts days from 30 December 1899.
_SERIAL_OF_1970 = 25_569
_SERIAL_OF_1990 = 32_874
_SERIAL_OF_2050 = 54_789
# A few wrong values do not change what a column is.
_LEAST_SHARE_OF_DATES = 0.95
# A counter has about one value for each event. Dates have at most this share of that.
_MOST_DISTINCT_SHARE = 0.9
_SAMPLED_TIMES = 10_000

_NUMBER = f"(time / {MICROSECONDS})"
_IS_SMALL = f"time > 0 AND time < {FIRST_CLOCK_TIME}"
_FROM_DIGITS = (
    f"CASE WHEN {_NUMBER} BETWEEN 19900101 AND 20991231 AND time % {MICROSECONDS} = 0 "
    f"THEN epoch_us(try_strptime((time // {MICROSECONDS})::VARCHAR, '%Y%m%d')) END"
)
_FROM_SERIAL = (
    f"CASE WHEN {_NUMBER} BETWEEN {_SERIAL_OF_1990} AND {_SERIAL_OF_2050} "
    f"THEN round(({_NUMBER} - {_SERIAL_OF_1970}) * {DAY // MICROSECONDS})::BIGINT * {MICROSECONDS} END"
)


def read_numbered_dates(connection: duckdb.DuckDBPyConnection, table: str, key: str | None) -> None:
    """In a table of ours, makes dates of times such as 20240131 or a spreadsheet's 45322.5, if nearly all are such.

    Args:
        key: the column of sessions, or None if the times cannot be a counter.
    """
    small = f"{table} WHERE {_IS_SMALL}"
    if not connection.execute(f"SELECT 1 FROM {small} LIMIT 1").fetchall():
        return
    [(digit_share, serial_share)] = connection.execute(
        f"SELECT count({_FROM_DIGITS}) / count(*), count({_FROM_SERIAL}) / count(*) FROM {small}"
    ).fetchall()
    if digit_share >= _LEAST_SHARE_OF_DATES:
        date = _FROM_DIGITS
    elif serial_share >= _LEAST_SHARE_OF_DATES and not (key and _is_a_counter(connection, small, key)):
        date = _FROM_SERIAL
    else:
        return
    connection.execute(f"UPDATE {table} SET time = coalesce({date}, time) WHERE {_IS_SMALL}")


def _is_a_counter(connection: duckdb.DuckDBPyConnection, rows: str, key: str) -> bool:
    """Whole numbers that sessions hardly share."""
    [(is_whole, distinct_share)] = connection.execute(
        f"SELECT bool_and(time % {MICROSECONDS} = 0), count(DISTINCT time) / count(DISTINCT ({key}, time)) FROM {rows}"
    ).fetchall()
    return is_whole and distinct_share > _MOST_DISTINCT_SHARE


def is_in_whole_days(connection: duckdb.DuckDBPyConnection, table: str) -> bool:
    """Whether most of the distinct times in a table of ours lie whole days apart.

    Args:
        table: its name. It has the column `time`, in microseconds.
    """
    [(rows,)] = connection.execute(f"SELECT count(*) FROM {table}").fetchall()
    stride = rows // _SAMPLED_TIMES + 1
    sample = connection.execute(f"SELECT time FROM {table} WHERE rowid % {stride} = 0 AND time >= {FIRST_CLOCK_TIME}")
    gaps = np.diff(np.unique(sample.fetchnumpy()["time"]))
    # Local midnight moves by an hour with summer time.
    is_whole = (gaps > _HOUR) & np.isin(gaps % DAY, (0, _HOUR, DAY - _HOUR))
    return 2 * int(is_whole.sum()) > len(gaps)
