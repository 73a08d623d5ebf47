"""Opens files and dataframes as DuckDB relations that hold just the wanted columns."""

import contextlib
import glob
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import duckdb

from tfseq.data.reading import files, ids, nested, text_files, times
from tfseq.data.reading.columns import is_among
from tfseq.data.reading.text_files import Wanted
from tfseq.errors import InputError
from tfseq.support import remote

LISTS = ("list", "array")
# Past this DuckDB works through temporary files, which leaves the memory to the model.
_MEMORY_LIMIT = "1500MB"
_SAMPLED_RECORDS = 1000
_START_OF_PARQUET = b"PAR1"


@dataclass(frozen=True)
class Table:
    """One file or dataframe. Its columns go by place, so that no name enters the SQL."""

    rows: duckdb.DuckDBPyRelation
    names: dict[str, str]  # role: the column's name, in the order of the columns
    source: str
    fields: list[str]  # the names of all columns, wanted or not
    malformed_rows: int = 0
    absent: frozenset[str] = frozenset()  # the names that the user gave, and that no JSON record has

    def column(self, role: str) -> str:
        """SQL for the column that has this role."""
        return f"#{list(self.names).index(role) + 1}"

    def kind(self, role: str) -> str:
        """DuckDB's name for that column's type, such as `varchar` or `list`."""
        return self.rows.types[list(self.names).index(role)].id

    def text(self, role: str) -> str:
        """SQL for that column as trimmed text; NULL where it is empty, or if there is no such column."""
        if role not in self.names:
            return "NULL::VARCHAR"
        column = self.column(role)
        kind = self.kind(role)
        if kind in ("double", "float"):
            # pandas turns a column of whole numbers into floats when a value is missing.
            whole = f"WHEN {column} = trunc({column}) AND abs({column}) < 1e19 THEN {column}::HUGEINT::VARCHAR"
            return f"CASE {whole} WHEN NOT isnan({column}) THEN {column}::VARCHAR END"
        return f"trimmed({column}::VARCHAR)"

    def refuse_nested(self, role: str, section: str) -> None:
        """Raises if the column that has this role holds lists or records.

        Args:
            section: the setting that names the columns, for the message.
        """
        name = self.names[role]
        if self.kind(role) in (*LISTS, "struct", "map"):
            raise InputError(
                f"{self.source}: column {name!r} holds nested values. Name one of them in {section}, "
                f"such as '{name}.id', or '{name}[].id' in a list."
            )

    def timed(self, columns: str, role: str, text: str, time_format: str | None) -> duckdb.DuckDBPyRelation:
        """The rows with two more columns: `time`, and `spelt_time` for what `times.read_spelt_times` must read.

        Args:
            columns: SQL for the columns that come first.
            role: that of the column with the time.
            text: SQL for the time as text. A column of dates or timestamps is read directly.
            time_format: if there is one, no time is read here.
        """
        time = "text_time(moment, stamp, number)"
        spelt_time = "CASE WHEN time IS NULL THEN moment END"
        readings = "plain_stamp(moment) AS stamp, CASE WHEN stamp IS NULL THEN try_cast(moment AS DOUBLE) END AS number"
        if role in self.names and self.kind(role).startswith(("timestamp", "date")):
            text = f"{self.column(role)}::TIMESTAMPTZ"
            time = "within_range(epoch_us(moment))"
            spelt_time = "NULL::VARCHAR"
            readings = "NULL AS stamp, NULL AS number"
        elif time_format:
            time = "NULL::BIGINT"
        timed = self.rows.project(f"{columns}, {text} AS moment").project(f"*, {readings}")
        return timed.project(f"*, {time} AS time").project(
            f"* EXCLUDE (moment, stamp, number), {spelt_time} AS spelt_time"
        )


@contextlib.contextmanager
def connect() -> Iterator[duckdb.DuckDBPyConnection]:
    """A DuckDB connection in UTC with our macros, a memory limit and a scratch folder of its own."""
    with (
        tempfile.TemporaryDirectory(prefix="tfseq-") as scratch,
        duckdb.connect(config={"temp_directory": scratch, "memory_limit": _MEMORY_LIMIT}) as connection,
    ):
        connection.execute(f"SET TimeZone = 'UTC'; SET enable_progress_bar = false; {times.MACROS}{ids.MACROS}")
        # Most text is ASCII with no space around it, and `trim` looks at every character.
        connection.execute(
            """CREATE MACRO trimmed(text) AS CASE
                WHEN strlen(text) = length(text) AND text > '!' AND NOT suffix(text, ' ') THEN text
                ELSE nullif(trim(text), '') END"""
        )
        yield connection


def name_of(source: Any) -> str:
    """What messages call a path or a dataframe."""
    return str(remote.located(source)) if isinstance(source, str | Path) else "the dataframe"


def read_tables(
    connection: duckdb.DuckDBPyConnection,
    source: Any,
    wanted: Wanted,
    take: Callable[[Table], None],
    excluded: Collection[Path] = (),
) -> list[Path]:
    """Opens each table of a source in turn. Returns the files that it read.

    Args:
        source: a file, folder or glob, or a pandas, Polars or Arrow dataframe.
        wanted: the columns to look for.
        take: is called with each table, which can be read only during that call.
        excluded: files at or under these paths are not read.
    """
    if not isinstance(source, str | Path):
        try:
            connection.register("frame", source)
        except duckdb.InvalidInputException as error:
            raise InputError(f"data comes as a path or a dataframe, not a {type(source).__name__}") from error
        take(_chosen(connection.table("frame"), wanted, name_of(source)))
        return []
    paths = files.find_files(remote.located(source), excluded)
    absent = set(wanted.named)
    fields = []
    with tempfile.TemporaryDirectory(prefix="tfseq-") as scratch:
        for path in paths:
            try:
                with remote.downloaded(path) as local:
                    table = _open(connection, local, Path(scratch, "copy"), wanted, str(path))
                    if table:
                        take(table)
                        absent &= table.absent
                        fields = table.fields
                connection.execute("DROP TABLE IF EXISTS text_rows")
            except UnicodeError as error:
                advice = f"Save it as CSV in UTF-8, or set {wanted.encoding_setting}"
                raise InputError(f"{path}: this is neither Parquet nor {wanted.encoding} text. {advice}.") from error
            except (*files.READ_FAILURES, duckdb.IOException, duckdb.InvalidInputException) as error:
                cause = str(error).partition("\n")[0]
                raise InputError(f"{path}: cannot be read ({cause}). Check that the file is whole.") from error
    if absent and fields:
        # One file may lack a field. If all do, this raises with the names that there are.
        wanted.choose(fields, name_of(source))
    return paths


def _open(connection: duckdb.DuckDBPyConnection, path: Path, copy: Path, wanted: Wanted, source: str) -> Table | None:
    with files.open_bytes(path) as content:
        start = content.read(len(_START_OF_PARQUET))
    if start == _START_OF_PARQUET:
        plain = path
        if path.suffix.lower() in files.DECOMPRESSORS:
            plain = copy
            with files.open_bytes(path) as packed, copy.open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
        return _chosen(connection.read_parquet(glob.escape(str(plain)), hive_partitioning=False), wanted, source)
    layout = text_files.copy_rows(path, copy, wanted, source)
    if not layout:
        return None
    if isinstance(layout, str):
        return _open_json(connection, copy, layout, wanted, source)
    fields = _choose(nested.fields_of_columns(layout.names, wanted.named), wanted, source)
    places = sorted({field.place for field in fields.values()})
    malformed = text_files.load_rows(connection, copy, layout, places, source)
    loaded = {role: field._replace(place=places.index(field.place)) for role, field in fields.items()}
    return _table(connection.table("text_rows"), loaded, source, layout.names, malformed)


def _open_json(connection: duckdb.DuckDBPyConnection, copy: Path, layout: str, wanted: Wanted, source: str) -> Table:
    """Values stay text, as in any other file: DuckDB's own types would guess whether the day comes first."""
    options = f"format = '{layout}', ignore_errors = {layout != 'array'}"
    records = connection.sql(f"FROM read_json_objects({nested.literal(glob.escape(str(copy)))}, {options})")
    sample = records.filter("json IS NOT NULL").limit(_SAMPLED_RECORDS).fetchall()
    fields = nested.fields_of_records((record for (record,) in sample), source)
    if not fields:
        raise InputError(f"{source}: it starts as JSON does, and no line is a JSON record. Give one record a line.")
    [(malformed,)] = records.aggregate("count(*) FILTER (json IS NULL)").fetchall()
    names = [field.name for field in fields]
    unsampled = [name for name in wanted.named if not is_among(name, names)]
    chosen = _choose(fields + [nested.Field(name, 0, nested.keys_of(name)) for name in unsampled], wanted, source)
    table = _table(records.filter("json IS NOT NULL"), chosen, source, names, malformed)
    table.rows.project(", ".join(f"#{place + 1} AS column{place}" for place in range(len(chosen)))).create("text_rows")
    table = replace(table, rows=connection.table("text_rows"))
    absent = {name for role, name in table.names.items() if name in unsampled and not _has_a_value(table, role)}
    return replace(table, absent=frozenset(absent))


def _has_a_value(table: Table, role: str) -> bool:
    column = table.column(role)
    has_one = f"list_count({column}) > 0" if table.kind(role) in LISTS else f"{column} IS NOT NULL"
    return bool(table.rows.filter(has_one).limit(1).fetchall())


def _chosen(rows: duckdb.DuckDBPyRelation, wanted: Wanted, source: str) -> Table:
    fields = _choose(nested.fields_of_columns(rows.columns, wanted.named), wanted, source)
    return _table(rows, fields, source, rows.columns, 0)


def _choose(fields: list[nested.Field], wanted: Wanted, source: str) -> dict[str, nested.Field]:
    return {role: fields[place] for role, place in wanted.choose([field.name for field in fields], source).items()}


def _table(
    rows: duckdb.DuckDBPyRelation, fields: dict[str, nested.Field], source: str, names: Sequence[str], malformed: int
) -> Table:
    chosen = rows.project(", ".join(field.sql(f"#{field.place + 1}") for field in fields.values()))
    return Table(chosen, {role: field.name for role, field in fields.items()}, source, list(names), malformed)
