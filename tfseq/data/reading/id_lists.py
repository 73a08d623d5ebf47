"""A file that lists item ids: one a line, or a table with an id column."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from tfseq.data.reading import tables
from tfseq.data.reading.columns import item_column
from tfseq.data.reading.tables import Table
from tfseq.data.reading.text_files import Wanted
from tfseq.data.settings import Columns, LogSettings
from tfseq.errors import InputError

_ADVICE = "Give one id a line, or name the column of ids with --block-column"
_COLUMN_SEPARATORS = re.compile(r"[,;|]")
_MARKUP = re.compile(r"<[a-zA-Z!?/][^<>]*>")
# What stands between the ids of a row, a sentence or a JSON list.
_ID_BORDERS = re.compile(r"""[,;|"'\[\]{}\s]+""")


def read_ids(source: Path, settings: LogSettings, column: str | None = None) -> set[str]:
    """The ids that a file lists.

    Args:
        source: a file with one id a line, or a table.
        settings: the log's, for its encoding, its separator and the name of its item column.
        column: of a table, the one with the ids. Left out, the one that is named like a log's item.
    """
    wanted_columns = Columns(item=column) if column else settings.columns
    ids: set[str] = set()
    files_read: list[str] = []

    def likeness(names: Sequence[str]) -> float:
        return float(item_column(names, wanted_columns) is not None)

    def choose(names: Sequence[str], file: str) -> dict[str, int]:
        place = item_column(names, wanted_columns)
        if place is None and column:
            raise InputError(f"{file}: it has no column {column!r}.")
        if place is None and len(names) > 1:
            raise InputError(f"{file}: it has several columns. {_ADVICE}.")
        return {"id": place or 0}

    def add(table: Table) -> None:
        if table.malformed_rows:
            raise InputError(f"{table.source}: some lines have other columns than the first. {_ADVICE}.")
        files_read.append(table.source)
        listed = {item for (item,) in table.rows.project(table.text("id")).fetchall() if item}
        if not listed and len(table.fields) > 1 and len(table.rows):
            raise InputError(f"{table.source}: its column {table.names['id']!r} is empty. {_ADVICE}.")
        ids.update(listed)

    wanted = Wanted(choose, likeness, None, settings.encoding, may_be_a_list=True, separator=settings.separator)
    with tables.connect() as connection:
        tables.read_tables(connection, source, wanted, add)
    if not files_read:
        raise InputError(
            f"{source}: it is empty, as a failed export would be. For a list of no ids, give it the line `id`."
        )
    return ids


def refuse_whole_rows(listed: Collection[str], known: set[str]) -> None:
    """Raises if lines that were read as ids are markup, or rows of a table.

    Args:
        listed: the lines.
        known: the model's ids. Only these can tell an odd id from a row.
    """
    unknown = sorted(set(listed) - known)
    marked_up = [line for line in unknown if _MARKUP.match(line)]
    if marked_up:
        raise InputError(f"the block list holds markup such as {marked_up[0][:60]!r}, as a failed download would.")
    around_an_id = [line for line in unknown if known.intersection(_ID_BORDERS.split(line))]
    with_columns = [line for line in unknown if _COLUMN_SEPARATORS.search(line)]
    if around_an_id or len(with_columns) > len(listed) / 2:
        example = (around_an_id or with_columns)[0]
        raise InputError(f"the block list's line {example[:60]!r} holds more than an id. {_ADVICE}.")
