"""Delimited text: finds the header, and hands the rows below it to DuckDB."""

import csv
import io
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb

from tfseq.data.columns import names_a_log
from tfseq.data.files import open_bytes
from tfseq.data.settings import LogSettings
from tfseq.errors import InputError

MAX_LINE_BYTES = 2_000_000
_SEPARATORS = "\t,;| "
_HEADER_SEARCH_CHARACTERS = 65_536
_HEADER_SEARCH_LINES = 100


@dataclass(frozen=True)
class Layout:
    names: Sequence[str]
    separator: str
    lines_above_rows: int


def copy_rows(path: Path, copy: Path, settings: LogSettings) -> Layout | None:
    """Writes the rows of `path` to `copy` as plain UTF-8 with one kind of line end. None if it is empty."""
    with (
        io.TextIOWrapper(open_bytes(path), settings.encoding) as text,
        copy.open("w", encoding="utf-8") as rows,
    ):
        lines = text.read(_HEADER_SEARCH_CHARACTERS).removeprefix("\ufeff").split("\n")
        if not "".join(lines).strip():
            return None
        layout = _find_layout(lines[:_HEADER_SEARCH_LINES], settings)
        rows.write("\n".join(lines[layout.lines_above_rows :]))
        shutil.copyfileobj(text, rows, 1 << 20)
    return layout


def _find_layout(lines: list[str], settings: LogSettings) -> Layout:
    """Takes for the header the first line, and the separator, that best name a log's columns.

    DuckDB's sniffer can skip a title or pass over malformed rows, but not both.
    """
    layouts = [
        Layout([name.strip() for name in next(csv.reader([line], delimiter=separator))], separator, number)
        for number, line in enumerate(lines, 1)
        for separator in _SEPARATORS
    ]
    if header := settings.header:
        return Layout(header, max(layouts, key=lambda layout: len(layout.names) == len(header)).separator, 0)

    def merit(layout: Layout) -> tuple[bool, bool, int]:
        roles = names_a_log(layout.names, settings.columns)
        return roles == 3, len(layout.names) > 1 and layout.separator != " ", roles

    return max(layouts, key=merit)


def load_rows(
    connection: duckdb.DuckDBPyConnection, copy: Path, layout: Layout, places: Sequence[int], source: str
) -> int:
    """Loads these columns, as text, into the table `text_rows`. Returns the count of malformed rows."""
    selected = ", ".join(f"column{place}" for place in places)
    # Tab-separated files often have no quoting: there, a quote that does not close is text.
    for quote in ('"', "") if layout.separator == "\t" else ('"',):
        connection.execute("DROP TABLE IF EXISTS reject_errors; DROP TABLE IF EXISTS reject_scans")
        connection.execute(
            f"""CREATE OR REPLACE TABLE text_rows AS SELECT {selected} FROM read_csv(
                $path, auto_detect = false, header = false, sep = $separator, quote = $quote, escape = $quote,
                columns = $columns, max_line_size = {MAX_LINE_BYTES}, store_rejects = true)""",
            {
                "path": str(copy),
                "separator": layout.separator,
                "quote": quote,
                "columns": {f"column{place}": "VARCHAR" for place in range(len(layout.names))},
            },
        )
        [(malformed, open_quote, overlong)] = connection.execute(
            """SELECT count(DISTINCT line) FILTER (trim(csv_line, E' \\t\\n') != ''),
                      min(line) FILTER (error_type = 'UNQUOTED VALUE'),
                      min(line) FILTER (error_type = 'LINE SIZE OVER MAXIMUM') FROM reject_errors"""
        ).fetchall()
        if not (open_quote or overlong):
            return malformed
    # Either may have swallowed any number of the rows below it.
    line = (open_quote or overlong) + layout.lines_above_rows
    cause = "has a quote that does not close" if open_quote else f"is longer than {MAX_LINE_BYTES:,} bytes"
    raise InputError(f"{source}: line {line:,} {cause}. Mend or remove that line.")
