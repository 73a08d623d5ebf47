"""Lists that readers were shown, and what they clicked: MIND's behaviors.tsv or EB-NeRD's behaviors.parquet."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from tfseq.data.log import hash_names
from tfseq.data.reading import tables
from tfseq.data.reading.tables import Table
from tfseq.data.reading.text_files import Wanted
from tfseq.errors import InputError

_MIND_HEADER = ("impression_id", "user_id", "impression_time", "history", "impressions")
_MIND = {"user": "user_id", "time": "impression_time", "shown": "impressions"}
_EBNERD = _MIND | {"shown": "article_ids_inview", "clicked": "article_ids_clicked"}


@dataclass(frozen=True)
class Impressions:
    """Oldest first."""

    readers: np.ndarray  # [lists] as `Sessions.users` of news
    times: np.ndarray  # [lists] microseconds
    lengths: np.ndarray  # [lists]
    shown: pa.Array  # raw ids, end to end
    is_clicked: np.ndarray


def read_impressions(source: Path) -> Impressions:
    def choose(names: Sequence[str], file: str) -> dict[str, int]:
        roles = _MIND if tuple(names) == _MIND_HEADER else _EBNERD
        missing = set(roles.values()) - set(names)
        if missing:
            raise InputError(f"{file}: EB-NeRD's impressions have the column {min(missing)!r}, and this has not.")
        return {role: list(names).index(name) for role, name in roles.items()}

    with tables.connect() as connection:
        connection.execute("CREATE TABLE lists (reader VARCHAR, time BIGINT, shown VARCHAR[], is_clicked BOOLEAN[])")

        def append(table: Table) -> None:
            if table.malformed_rows:
                raise InputError(f"{table.source}: {table.malformed_rows:,} rows lack the five fields of MIND's.")
            time = "#2::TIMESTAMP"
            shown = "#3::VARCHAR[]"
            is_clicked = "[list_contains(#4, id) for id in #3]"
            if "clicked" not in table.names:
                time = "try_strptime(#2, '%m/%d/%Y %I:%M:%S %p')"
                shown = "[id[:-3] for id in split(trim(#3), ' ')]"
                is_clicked = "[id[-2:] = '-1' for id in split(trim(#3), ' ')]"
            table.rows.project(f"{table.text('user')}, epoch_us({time}), {shown}, {is_clicked}").insert_into("lists")

        tables.read_tables(connection, source, Wanted(choose, lambda _: 1.0, _MIND_HEADER, "utf-8"), append)
        lists = connection.sql("FROM lists ORDER BY time, rowid").to_arrow_table().combine_chunks()
    if not len(lists) or any(column.null_count for column in lists.columns):
        raise InputError(f"{source}: each row needs a user, a time and a shown list, as MIND or EB-NeRD write them.")
    shown = lists["shown"].chunk(0)
    is_clicked = lists["is_clicked"].chunk(0)
    return Impressions(
        hash_names(lists["reader"]),
        lists["time"].to_numpy(),
        shown.value_lengths().to_numpy(),
        shown.flatten(),
        is_clicked.flatten().fill_null(False).to_numpy(zero_copy_only=False),
    )
