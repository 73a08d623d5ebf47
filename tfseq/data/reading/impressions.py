"""Lists that readers were shown, and what they clicked: MIND's behaviors.tsv or EB-NeRD's behaviors.parquet."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from tfseq.data.indices import indices_in
from tfseq.data.log import hash_names
from tfseq.data.news import News
from tfseq.data.news.shown import Shown
from tfseq.data.reading import tables
from tfseq.data.reading.tables import Table
from tfseq.data.reading.text_files import Wanted
from tfseq.data.sessions import offsets_of, ranges
from tfseq.data.times import MICROSECONDS
from tfseq.errors import InputError

_MIND_HEADER = ("impression_id", "user_id", "impression_time", "history", "impressions")
_MIND = {"user": "user_id", "time": "impression_time", "shown": "impressions"}
_EBNERD = _MIND | {"shown": "article_ids_inview", "clicked": "article_ids_clicked"}
_MOST_WAIT_FOR_A_READ = 1800 * MICROSECONDS


@dataclass(frozen=True)
class Impressions:
    """Oldest first."""

    readers: np.ndarray  # [lists] as `Sessions.users` of news
    times: np.ndarray  # [lists] microseconds
    lengths: np.ndarray  # [lists]
    shown: pa.Array  # raw ids, end to end
    is_clicked: np.ndarray


def with_impressions(news: News, impressions: Impressions) -> News:
    """With the list that each read came from: one in which its reader had clicked that article shortly before."""
    reads = news.reads
    if not news.has_clock or reads.times is None or reads.users is None:
        raise InputError("impressions are matched to reads by their times, and this log has no real times.")
    lists_of = np.repeat(np.arange(len(impressions.times)), impressions.lengths)
    clicks = np.flatnonzero(impressions.is_clicked)
    clicked = pa.table(
        {
            "reader": impressions.readers[lists_of[clicks]],
            "article": indices_in(news.ids, impressions.shown.take(clicks)),
            "list": lists_of[clicks],
        }
    )
    logged = pa.table(
        {"reader": reads.users[reads.owners], "article": reads.items, "read": np.arange(len(reads.items))}
    )
    pairs = clicked.join(logged, ["reader", "article"], join_type="inner").sort_by("list").sort_by("read")
    waits = reads.times[pairs["read"].to_numpy()] - impressions.times[pairs["list"].to_numpy()]
    pairs = pairs.filter((waits >= 0) & (waits <= _MOST_WAIT_FOR_A_READ))
    if not len(pairs):
        raise InputError("no click of the impressions is a read in the log. Check their ids, period and time zone.")

    places = pairs["read"].to_numpy()
    lists = pairs["list"].to_numpy()
    passed_counts = np.bincount(lists_of[~impressions.is_clicked], minlength=len(impressions.times))
    passed = ranges(offsets_of(passed_counts)[lists], passed_counts[lists])
    passed_ids = impressions.shown.filter(~impressions.is_clicked).take(passed)
    shown = Shown(news.ids.take(reads.items[places]), reads.times[places], passed_counts[lists], passed_ids)
    return replace(news, shown=shown)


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
