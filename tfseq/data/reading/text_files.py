"""Text files: finds the header, and hands the rows below it to DuckDB."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import duckdb

from tfseq.data.reading.files import open_bytes
from tfseq.data.reading.nested import fields_of_columns
from tfseq.errors import InputError

MAX_LINE_BYTES = 2_000_000
_SEPARATORS = ("\t", ",", ";", "::", "|", " ")
# Files with these separators often have no quoting.
_UNQUOTED_SEPARATORS = ("\t", "::")
# Inside a quoted field of a table, a key would start with two quotes.
_START_OF_JSON = re.compile(r'^ *(\[\s*)?\{\s*"(?!"\w)', re.MULTILINE)
_HEADER_SEARCH_CHARACTERS = 65_536
_HEADER_SEARCH_LINES = 100
_BLOCK_BYTES = 2**20


@dataclass(frozen=True)
class Layout:
    """How a text file is divided into columns, and where its rows start."""

    names: Sequence[str]
    separator: str
    lines_above_rows: int


@dataclass(frozen=True)
class Wanted:
    """What is looked for in a file."""

    choose: Callable[[Sequence[str], str], dict[str, int]]  # from column names and the source to each role's place
    likeness: Callable[[Sequence[str]], float]  # of some names to the header, from 0 to 1
    header: Sequence[str] | None
    encoding: str
    named: Sequence[str] = ()  # by the user, who may name a value inside a column
    may_be_a_list: bool = False  # of one value a line, with or without a header
    separator: str | None = None  # that is tried before the usual ones
    encoding_setting: str = "data.encoding"

    def likeness_of(self, layout: Layout) -> float:
        """How much this layout's names look like the header, from 0 to 1."""
        return self.likeness([field.name for field in fields_of_columns(layout.names, self.named)])


def copy_rows(path: Path, copy: Path, wanted: Wanted, source: str) -> Layout | str | None:
    """Writes the rows of `path` to `copy` as plain UTF-8 with one kind of line end.

    Returns their layout, DuckDB's name for it if they are JSON, or None if there are none.

    Args:
        path: the file, which may be compressed.
        copy: is written over.
        source: the file's name, for messages.
    """
    with (
        io.TextIOWrapper(open_bytes(path), wanted.encoding) as text,
        copy.open("w", encoding="utf-8") as rows,
    ):
        start = text.read(_HEADER_SEARCH_CHARACTERS).removeprefix("\ufeff")
        if not start.strip():
            return None
        lines = start.split("\n")
        layout, skipped = _table_or_json(start, wanted)
        rows.write("\n".join(lines[skipped:]))
        line = len(lines)
        while block := text.read(MAX_LINE_BYTES):
            ends = block.count("\n")
            # Before an endless line fills the disk. The readers find shorter ones.
            if not ends and len(block) == MAX_LINE_BYTES and layout != "array":
                raise InputError(f"{source}: line {line:,} is longer than {MAX_LINE_BYTES:,} bytes. Mend or remove it.")
            line += ends
            rows.write(block)
    return layout


def _table_or_json(start: str, wanted: Wanted) -> tuple[Layout | str, int]:
    """The layout of a file that starts so, and how many lines lie above its rows."""
    table = _find_layout(start.split("\n")[:_HEADER_SEARCH_LINES], wanted)
    opening = _START_OF_JSON.search(start)
    if opening and not wanted.header:
        json_line = start.count("\n", 0, opening.start())
        # JSON may lie inside a table's field, but only below its header.
        if json_line < table.lines_above_rows or wanted.likeness_of(table) < 1:
            json_layout = "array" if opening[1] else "newline_delimited"
            return json_layout, json_line
    return table, table.lines_above_rows


def _find_layout(lines: list[str], wanted: Wanted) -> Layout:
    """Takes for the header the first line, and the separator, that best name the wanted columns.

    DuckDB's sniffer can skip a title or pass over malformed rows, but not both.
    """
    separators = (wanted.separator, *_SEPARATORS) if wanted.separator else _SEPARATORS
    layouts = [
        Layout(_split(line, separator), separator, number)
        for number, line in enumerate(lines, 1)
        for separator in dict.fromkeys(separators)
    ]
    if wanted.may_be_a_list:
        return _layout_of_a_list(layouts, wanted)
    if wanted.header:
        fitting = [layout.separator for layout in layouts if len(layout.names) == len(wanted.header)]
        return Layout(wanted.header, max(separators, key=fitting.count), 0)

    def merit(layout: Layout) -> tuple[bool, bool, bool, float]:
        likeness = wanted.likeness_of(layout)
        is_split = len(layout.names) > 1
        return likeness == 1, is_split and layout.separator != " ", likeness == 1 and is_split, likeness

    # Most files have their header at the top, so the other lines need no look.
    for layout in layouts:
        if all(merit(layout)):
            return layout
    return max(layouts, key=merit)


def _split(line: str, separator: str) -> list[str]:
    fields = next(csv.reader([line], delimiter=separator)) if len(separator) == 1 else line.split(separator)
    return [field.strip() for field in fields]


def _layout_of_a_list(layouts: list[Layout], wanted: Wanted) -> Layout:
    """A table only if a line names the wanted column beside others. A value may hold spaces, or look like a name."""
    for layout in layouts:
        if len(layout.names) > 1 and layout.separator != " " and wanted.likeness(layout.names) == 1:
            return layout
    first_line = next((layout for layout in layouts if layout.separator == "\t" and any(layout.names)), layouts[0])
    return first_line if wanted.likeness(first_line.names) == 1 else Layout([""], "\t", 0)


def load_rows(
    connection: duckdb.DuckDBPyConnection, copy: Path, layout: Layout, places: Sequence[int], source: str
) -> int:
    """Loads some columns, as text, into the table `text_rows`. Returns the count of malformed rows.

    Args:
        copy: the file that `copy_rows` wrote.
        places: of the columns among `layout.names`.
        source: the file's name, for messages.
    """
    loaded = _load(connection, copy, layout, places, '"')
    # Where there may be no quoting, quotes that do not close or that join whole rows are text.
    if layout.separator in _UNQUOTED_SEPARATORS and (loaded.open_quote or loaded.overlong or _has_a_quote(copy)):
        plain = _load(connection, copy, layout, places, "")
        joins_rows = loaded.rows < plain.rows and plain.malformed <= loaded.malformed
        is_plain = loaded.open_quote or loaded.overlong or joins_rows
        loaded = plain if is_plain else _load(connection, copy, layout, places, '"')
    # Either may have swallowed any number of the rows below it.
    line = loaded.open_quote or loaded.overlong
    if line:
        cause = "has a quote that does not close" if loaded.open_quote else f"is longer than {MAX_LINE_BYTES:,} bytes"
        raise InputError(f"{source}: line {line + layout.lines_above_rows:,} {cause}. Mend or remove that line.")
    return loaded.malformed


class _Loaded(NamedTuple):
    rows: int
    malformed: int
    open_quote: int | None  # the first such line
    overlong: int | None


def _load(
    connection: duckdb.DuckDBPyConnection, copy: Path, layout: Layout, places: Sequence[int], quote: str
) -> _Loaded:
    selected = ", ".join(f"column{place}" for place in places)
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
    [counts] = connection.execute(
        """SELECT (SELECT count(*) FROM text_rows), count(DISTINCT line) FILTER (trim(csv_line, E' \\t\\n') != ''),
                  min(line) FILTER (error_type = 'UNQUOTED VALUE'),
                  min(line) FILTER (error_type = 'LINE SIZE OVER MAXIMUM') FROM reject_errors"""
    ).fetchall()
    return _Loaded(*counts)


def _has_a_quote(copy: Path) -> bool:
    with copy.open("rb") as rows:
        return any(b'"' in block for block in iter(lambda: rows.read(_BLOCK_BYTES), b""))
