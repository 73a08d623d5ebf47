"""Opens files and dataframes as DuckDB relations that hold just the wanted columns."""

import contextlib
import glob
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from tfseq.data import files, text_files, times
from tfseq.data.text_files import Wanted
from tfseq.errors import InputError

MAX_ID_CHARACTERS = 4096


@dataclass(frozen=True)
class Table:
    """One file or dataframe. Its columns go by place, so that no name enters the SQL."""

    rows: duckdb.DuckDBPyRelation
    names: dict[str, str]  # role: the column's name, in the order of the columns
    source: str
    malformed_rows: int = 0

    def column(self, role: str) -> str:
        return f"#{list(self.names).index(role) + 1}"

    def kind(self, role: str) -> str:
        return self.rows.types[list(self.names).index(role)].id

    def text(self, role: str) -> str:
        """SQL for that column as trimmed text; NULL where it is empty, or if there is no such column."""
        if role not in self.names:
            return "NULL::VARCHAR"
        column, kind = self.column(role), self.kind(role)
        if kind in ("double", "float"):
            # pandas turns a column of whole numbers into floats when a value is missing.
            whole = f"WHEN {column} = trunc({column}) AND abs({column}) < 1e19 THEN {column}::HUGEINT::VARCHAR"
            return f"CASE {whole} WHEN NOT isnan({column}) THEN {column}::VARCHAR END"
        return f"nullif(trim({column}::VARCHAR), '')"

    def timed(self, columns: str, role: str, text: str, time_format: str | None) -> duckdb.DuckDBPyRelation:
        """`columns`, then `time`, then `spelt_time` where that is left for `times.read_spelt_times`."""
        time, spelt_time = "text_time(moment)", "CASE WHEN time IS NULL THEN moment END"
        if role in self.names and self.kind(role).startswith(("timestamp", "date")):
            text, time, spelt_time = f"{self.column(role)}::TIMESTAMPTZ", "moment_time(moment)", "NULL"
        elif time_format:
            time = "NULL::BIGINT"
        timed = self.rows.project(f"{columns}, {text} AS moment").project(f"*, {time} AS time")
        return timed.project(f"* EXCLUDE (moment), {spelt_time}")


@contextlib.contextmanager
def connect() -> Iterator[duckdb.DuckDBPyConnection]:
    with (
        tempfile.TemporaryDirectory(prefix="tfseq-") as scratch,
        duckdb.connect(config={"temp_directory": scratch}) as connection,
    ):
        connection.execute(f"SET TimeZone = 'UTC'; SET enable_progress_bar = false; {times.MACROS}")
        yield connection


def name_of(source: Any) -> str:
    return str(source) if isinstance(source, str | Path) else "the dataframe"


def read_tables(
    connection: duckdb.DuckDBPyConnection,
    source: Any,
    wanted: Wanted,
    take: Callable[[Table], None],
    excluded: Collection[Path] = (),
) -> list[Path]:
    """Hands `take` a dataframe (pandas, Polars or Arrow), or each file of a path or glob. Returns the files."""
    if not isinstance(source, str | Path):
        try:
            connection.register("frame", source)
        except duckdb.InvalidInputException as error:
            raise InputError(f"data comes as a path or a dataframe, not a {type(source).__name__}") from error
        take(_chosen(connection.table("frame"), wanted, name_of(source)))
        return []
    paths = files.find_files(Path(source), excluded)
    with tempfile.TemporaryDirectory(prefix="tfseq-") as scratch:
        for path in paths:
            try:
                if table := _open(connection, path, Path(scratch, "copy"), wanted):
                    take(table)
                connection.execute("DROP TABLE IF EXISTS text_rows")
            except UnicodeError as error:
                advice = "Save it as CSV in UTF-8, or set data.encoding"
                raise InputError(f"{path}: this is neither Parquet nor {wanted.encoding} text. {advice}.") from error
            except (*files.READ_FAILURES, duckdb.IOException, duckdb.InvalidInputException) as error:
                cause = str(error).partition("\n")[0]
                raise InputError(f"{path}: cannot be read ({cause}). Check that the file is whole.") from error
    return paths


def _open(connection: duckdb.DuckDBPyConnection, path: Path, copy: Path, wanted: Wanted) -> Table | None:
    with files.open_bytes(path) as content:
        start = content.read(4)
    if start == b"PAR1":
        plain = path
        if path.suffix.lower() in files.DECOMPRESSORS:
            with files.open_bytes(path) as packed, (plain := copy).open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
        return _chosen(connection.read_parquet(glob.escape(str(plain)), hive_partitioning=False), wanted, str(path))
    if not (layout := text_files.copy_rows(path, copy, wanted)):
        return None
    places = wanted.choose(layout.names, str(path))
    malformed = text_files.load_rows(connection, copy, layout, list(places.values()), str(path))
    names = {role: layout.names[place] for role, place in places.items()}
    return Table(connection.table("text_rows"), names, str(path), malformed)


def _chosen(rows: duckdb.DuckDBPyRelation, wanted: Wanted, source: str) -> Table:
    places = wanted.choose(rows.columns, source)
    chosen = rows.project(", ".join(f"#{place + 1}" for place in places.values()))
    return Table(chosen, {role: rows.columns[place] for role, place in places.items()}, source)


def refuse_unusable_ids(connection: duckdb.DuckDBPyConnection, table: str, first_row: int, source: str) -> None:
    """Checks the column `item` of a table of ours."""
    for (item,) in connection.execute(
        f"SELECT item FROM {table} WHERE rowid >= $1 AND (contains(item, chr(9)) OR length(item) > $2) LIMIT 1",
        [first_row, MAX_ID_CHARACTERS],
    ).fetchall():
        cause = "holds a tab, which separates ids in requests"
        if len(item) > MAX_ID_CHARACTERS:
            cause = f"is longer than {MAX_ID_CHARACTERS:,} characters"
        raise InputError(f"{source}: the item id {item[:60]!r} {cause}. Change that id.")
