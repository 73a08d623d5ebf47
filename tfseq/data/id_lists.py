"""A file that lists item ids: one a line, or a table with an id column."""

from collections.abc import Sequence
from pathlib import Path

from tfseq.data import tables
from tfseq.data.columns import item_column
from tfseq.data.settings import LogSettings
from tfseq.data.tables import Table
from tfseq.data.text_files import Wanted
from tfseq.errors import InputError


def read_ids(source: Path, settings: LogSettings) -> set[str]:
    ids: set[str] = set()
    read: list[str] = []

    def choose(names: Sequence[str], file: str) -> dict[str, int]:
        return {"id": item_column(names, settings.columns) or 0}

    def add(table: Table) -> None:
        if table.malformed_rows:
            raise InputError(f"{table.source}: give one id a line, or a header that names the item column.")
        read.append(table.source)
        ids.update(item for (item,) in table.rows.project(table.text("id")).fetchall() if item)

    def likeness(names: Sequence[str]) -> float:
        return float(item_column(names, settings.columns) is not None)

    with tables.connect() as connection:
        tables.read_tables(connection, source, Wanted(choose, likeness, None, settings.encoding, ("id",)), add)
    if not read:
        raise InputError(
            f"{source}: it is empty, as a failed export would be. For a list of no ids, give it the line `id`."
        )
    return ids
