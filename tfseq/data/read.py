"""Reads files or a dataframe into one DuckDB table of events. Nothing is filtered here."""

import contextlib
import glob
import shutil
import tempfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb

from tfseq.data import files, text_files, times
from tfseq.data.columns import choose_columns
from tfseq.data.settings import LogSettings
from tfseq.errors import InputError

MAX_ID_CHARACTERS = 4096


@dataclass
class Events:
    """The table `events`: key (session or user), item, time, spelt_time, sequence. Its rowid is file order."""

    connection: duckdb.DuckDBPyConnection
    source: str
    files: list[Path] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)  # role: name, as in the first file
    malformed_rows: int = 0


@contextlib.contextmanager
def read_events(source: Any, settings: LogSettings, excluded: Collection[Path] = ()) -> Iterator[Events]:
    """Reads a file, folder, glob or dataframe (pandas, Polars or Arrow), but no file under `excluded`."""
    is_path = isinstance(source, str | Path)
    with (
        tempfile.TemporaryDirectory(prefix="tfseq-") as scratch,
        duckdb.connect(config={"temp_directory": scratch}) as connection,
    ):
        connection.execute(
            f"""SET TimeZone = 'UTC'; SET enable_progress_bar = false; {times.MACROS}
            CREATE TABLE events (key VARCHAR, item VARCHAR, time BIGINT, spelt_time VARCHAR, sequence DOUBLE)"""
        )
        events = Events(connection, str(source) if is_path else "the dataframe")
        if is_path:
            events.files = files.find_files(Path(source), excluded)
            for path in events.files:
                _add_file(events, path, Path(scratch, "copy"), settings)
        else:
            try:
                connection.register("frame", source)
            except duckdb.InvalidInputException as error:
                raise InputError(f"a log is a path or a dataframe, not a {type(source).__name__}") from error
            _add_table(events, connection.table("frame"), settings, events.source)
        times.read_spelt_times(connection, settings.time_format, events.source)
        yield events


def _add_file(events: Events, path: Path, copy: Path, settings: LogSettings) -> None:
    try:
        with files.open_bytes(path) as content:
            start = content.read(4)
        if start == b"PAR1":
            _add_parquet(events, path, copy, settings)
        elif layout := text_files.copy_rows(path, copy, settings):
            places = choose_columns(layout.names, settings.columns, str(path))
            malformed = text_files.load_rows(events.connection, copy, layout, list(places.values()), str(path))
            events.malformed_rows += malformed
            names = {role: layout.names[place] for role, place in places.items()}
            _append(events, events.connection.table("text_rows"), names, settings, str(path))
            events.connection.execute("DROP TABLE text_rows")
    except UnicodeError as error:
        advice = "Save it as CSV in UTF-8, or set data.encoding"
        raise InputError(f"{path}: this is neither Parquet nor {settings.encoding} text. {advice}.") from error
    except (*files.READ_FAILURES, duckdb.IOException, duckdb.InvalidInputException) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path}: cannot be read ({cause}). Check that the file is whole.") from error


def _add_parquet(events: Events, path: Path, copy: Path, settings: LogSettings) -> None:
    plain = path
    if path.suffix.lower() in files.DECOMPRESSORS:
        with files.open_bytes(path) as packed, (plain := copy).open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
    table = events.connection.read_parquet(glob.escape(str(plain)), hive_partitioning=False)
    _add_table(events, table, settings, str(path))


def _add_table(events: Events, table: duckdb.DuckDBPyRelation, settings: LogSettings, source: str) -> None:
    places = choose_columns(table.columns, settings.columns, source)
    chosen = table.project(", ".join(f"#{place + 1}" for place in places.values()))
    _append(events, chosen, {role: table.columns[place] for role, place in places.items()}, settings, source)


def _append(
    events: Events, rows: duckdb.DuckDBPyRelation, names: dict[str, str], settings: LogSettings, source: str
) -> None:
    """`rows` has the columns key, item and time, then any others. They go by place: no name enters the SQL."""
    place = {role: f"#{number}" for number, role in enumerate(names, 1)}
    if "owner" in names:
        _refuse_shared_sessions(rows, place["owner"], names, source)
    events.columns = events.columns or {role: name for role, name in names.items() if role not in ("owner", "date")}
    if ("session" in names) != ("session" in events.columns):
        raise InputError(f"{source}: only some of the files have a session column. Set data.columns.")
    for name, kind in zip(names.values(), rows.types[:3], strict=False):
        if kind.id in ("list", "array", "struct", "map"):
            raise InputError(f"{source}: column {name!r} holds nested values. Give the log one row an event.")
    key_kind, item_kind, time_kind = (kind.id for kind in rows.types[:3])
    time, spelt_time = "text_time(moment)", "CASE WHEN time IS NULL THEN moment END"
    moment = _as_text("#3", time_kind)
    if "date" in names:
        is_time_of_day = f"regexp_matches({moment}, '^[0-9]{{1,2}}:')"
        moment = f"CASE WHEN {is_time_of_day} THEN trim({place['date']}::VARCHAR) || ' ' || {moment} ELSE {moment} END"
    if time_kind.startswith(("timestamp", "date")):
        moment, time, spelt_time = "#3::TIMESTAMPTZ", "moment_time(moment)", "NULL"
    elif settings.time_format:
        time = "NULL::BIGINT"
    sequence = f"try_cast({place['order']} AS DOUBLE)" if "order" in names else "NULL"
    # How databases export a missing value. As a session id it would join strangers.
    key = f"nullif(nullif({_as_text('#1', key_kind)}, 'NULL'), '\\N')"
    typed = rows.project(
        f"""{key} AS key, {_as_text("#2", item_kind)} AS item, {moment} AS moment,
            {sequence} AS sequence"""
    )
    timed = typed.project(f"*, {time} AS time").project(f"key, item, time, {spelt_time}, sequence")
    [(first_row,)] = events.connection.execute("SELECT count(*) FROM events").fetchall()
    timed.insert_into("events")
    _refuse_unusable_ids(events.connection, first_row, source)


def _refuse_shared_sessions(rows: duckdb.DuckDBPyRelation, owner: str, names: dict[str, str], source: str) -> None:
    """Session numbers that restart for each user would merge strangers. Two users may be one who logged in."""
    sessions = rows.project(f"#1 AS key, {owner} AS owner").filter("key IS NOT NULL")
    sizes = sessions.aggregate("count(*) AS size, count(DISTINCT owner) AS owners", "key")
    if sizes.aggregate("sum(size) FILTER (owners > 2) > sum(size) / 2").fetchall() == [(True,)]:
        raise InputError(
            f"{source}: the values of {names['session']!r} are shared between users. Set data.columns.user to "
            f"{names['owner']!r} to cut each user's events at pauses, or data.columns.session to take them as they are."
        )


def _as_text(column: str, kind: str) -> str:
    if kind in ("double", "float"):
        # pandas turns a column of whole numbers into floats when a value is missing.
        whole = f"{column} = trunc({column}) AND abs({column}) < 1e19"
        return f"CASE WHEN {whole} THEN {column}::HUGEINT::VARCHAR WHEN NOT isnan({column}) THEN {column}::VARCHAR END"
    return f"nullif(trim({column}::VARCHAR), '')"


def _refuse_unusable_ids(connection: duckdb.DuckDBPyConnection, first_row: int, source: str) -> None:
    for (item,) in connection.execute(
        "SELECT item FROM events WHERE rowid >= $1 AND (contains(item, chr(9)) OR length(item) > $2) LIMIT 1",
        [first_row, MAX_ID_CHARACTERS],
    ).fetchall():
        cause = "holds a tab, which separates ids in requests"
        if len(item) > MAX_ID_CHARACTERS:
            cause = f"is longer than {MAX_ID_CHARACTERS:,} characters"
        raise InputError(f"{source}: the item id {item[:60]!r} {cause}. Change that id.")
