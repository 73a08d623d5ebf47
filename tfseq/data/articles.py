"""Articles: their text, category and publication time, and any vectors."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfseq.data import times
from tfseq.data.reading import days, ids, tables
from tfseq.data.reading.columns import article_likeness, choose_article_columns, named_in
from tfseq.data.reading.tables import Table
from tfseq.data.reading.text_files import Wanted
from tfseq.data.settings import NewsSettings
from tfseq.data.vocabulary import UNKNOWN, indices_in
from tfseq.errors import InputError

MAX_ARTICLES = 1_000_000
# Of title and text together. No encoder reads further.
MAX_TEXT_CHARACTERS = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Articles:
    ids: pa.Array
    texts: pa.Array  # the title, then the text; empty if there is neither
    categories: pa.Array  # empty if there is none
    published: np.ndarray  # the earliest publication time that was given, in Unix seconds; infinite if none was
    scheduled: np.ndarray  # the one that was given last: later for an article that was postponed or edited
    vectors: np.ndarray | None = None  # [articles, size]; zeros for an article without one
    columns: dict[str, str] = field(default_factory=dict)  # role: name, if these come straight from a file
    unused_columns: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.ids)

    def has_text(self) -> bool:
        return pc.any(pc.not_equal(self.texts, "")).as_py()

    @property
    def vector_size(self) -> int | None:
        return None if self.vectors is None else self.vectors.shape[1]

    def to_table(self) -> pa.Table:
        columns = {"id": self.ids, "text": self.texts, "category": self.categories, "published": self.published}
        columns["scheduled"] = self.scheduled
        if self.vectors is not None:
            columns["vector"] = pa.FixedSizeListArray.from_arrays(self.vectors.ravel(), self.vectors.shape[1])
        return pa.table(columns)

    @classmethod
    def from_table(cls, table: pa.Table) -> Self:
        columns = {name: table[name].combine_chunks() for name in table.column_names}
        published = columns["published"].to_numpy()
        # A stored model may lack this column.
        scheduled = columns["scheduled"].to_numpy() if "scheduled" in columns else published
        vectors = None
        if "vector" in columns:
            vectors = columns["vector"].flatten().to_numpy().reshape(len(table), columns["vector"].type.list_size)
        return cls(columns["id"], columns["text"], columns["category"], published, scheduled, vectors)

    def take(self, places: np.ndarray) -> Self:
        return self.from_table(self.to_table().take(places))

    def dated(self, published: np.ndarray) -> Self:
        """With this one publication time for each."""
        return replace(self, published=published, scheduled=published)

    def updated(self, newer: "Articles", now: float) -> Self:
        """These and the `newer` articles, without vectors. What a newer row leaves blank stays as it was.

        A new article without a publication time came out `now`.
        """
        old_rows = indices_in(self.ids, newer.ids)
        is_new, own = old_rows == UNKNOWN, replace(self, vectors=None)
        texts, categories = (
            pc.if_else(pc.equal(new, ""), old.take(pa.array(old_rows, mask=is_new)).fill_null(""), new)
            for old, new in ((self.texts, newer.texts), (self.categories, newer.categories))
        )
        old_published = np.where(is_new, np.inf, self.published[old_rows])
        old_scheduled = np.where(is_new, now, self.scheduled[old_rows])
        published = np.where(is_new & np.isinf(newer.published), now, np.minimum(newer.published, old_published))
        scheduled = np.where(np.isinf(newer.scheduled), old_scheduled, newer.scheduled)
        newer = Articles(newer.ids, texts, categories, published, scheduled)
        kept = own.take(np.flatnonzero(indices_in(newer.ids, self.ids) == UNKNOWN))
        if len(kept) + len(newer) > MAX_ARTICLES:
            raise InputError(f"that would make over {MAX_ARTICLES:,} articles. Train again, without the oldest.")
        return self.from_table(pa.concat_tables([kept.to_table(), newer.to_table()]))

    def notes(self) -> list[str]:
        """What was missing, and what is done about it."""
        lacking = {"no text": pc.equal(self.texts, "").to_numpy(zero_copy_only=False)}
        if self.vectors is not None:
            lacking = {"no vector": ~self.vectors.any(axis=1)}
        return [
            f"{is_lacking.sum():,} of {len(self):,} articles have {what}; their reads and category alone describe them"
            for what, is_lacking in lacking.items()
            if is_lacking.any()
        ]


def load_articles(source: Any, settings: NewsSettings) -> tuple[Articles, dict[str, int]]:
    """The articles of a file, folder, glob or dataframe, and how many rows were dropped for what reason."""
    name = tables.name_of(source)
    files: list[Table] = []
    wanted = Wanted(
        partial(choose_article_columns, wanted=settings.article_columns),
        partial(article_likeness, wanted=settings.article_columns),
        settings.article_header,
        settings.article_encoding or settings.encoding,
        named=named_in(settings.article_columns),
        separator=settings.separator,
        encoding_setting="data.article_encoding",
    )
    with tables.connect() as connection:
        connection.execute(
            "CREATE TABLE articles (item VARCHAR, text VARCHAR, category VARCHAR, time BIGINT, spelt_time VARCHAR)"
        )

        def append(table: Table) -> None:
            table.refuse_nested("id", "data.article_columns")
            text = f"left(concat_ws(' ', {table.text('title')}, {table.text('text')}), {MAX_TEXT_CHARACTERS})"
            category = f"coalesce(left({table.text('category')}, {MAX_TEXT_CHARACTERS}), '')"
            columns = f"{table.text('id')} AS item, {text} AS text, {category} AS category"
            timed = table.timed(columns, "published", table.text("published"), settings.published_format)
            [(first_row,)] = connection.execute("SELECT count(*) FROM articles").fetchall()
            timed.project(f"* REPLACE ({ids.item_id('item', settings)} AS item)").insert_into("articles")
            ids.settle_items(connection, "articles", first_row, table.source)
            files.append(table)

        tables.read_tables(connection, source, wanted, append)
        times.read_spelt_times(connection, "articles", settings.published_format, "data.published_format", name)
        days.read_numbered_dates(connection, "articles", key=None)
        # Any other small number is no moment, though a log may have it for order.
        connection.execute(
            f"""UPDATE articles SET spelt_time = printf('%.9g', time / {times.MICROSECONDS}), time = NULL
                WHERE time < {times.FIRST_CLOCK_TIME}"""
        )
        malformed = sum(file.malformed_rows for file in files)
        dropped = _count_dropped(connection, malformed, settings.max_unreadable_share, name)
        # Of an article's rows the last counts, as the newest edit.
        table = connection.sql(
            f"""SELECT item AS id, arg_max(text, rowid) AS text, arg_max(category, rowid) AS category,
                coalesce(min(time) / {times.MICROSECONDS}, 'inf'::DOUBLE) AS published,
                coalesce(arg_max(time, rowid) / {times.MICROSECONDS}, 'inf'::DOUBLE) AS scheduled
                FROM articles WHERE item IS NOT NULL GROUP BY item ORDER BY item"""
        ).to_arrow_table()
    columns = {role: column for file in files for role, column in file.names.items()}
    unused = {column: None for file in files for column in file.fields if column not in file.names.values()}
    return replace(Articles.from_table(table), columns=columns, unused_columns=tuple(unused)), dropped


def _count_dropped(
    connection: duckdb.DuckDBPyConnection, malformed: int, max_share: float, name: str
) -> dict[str, int]:
    [(rows, distinct, no_id, unreadable, example)] = connection.execute(
        """SELECT count(item), count(DISTINCT item), count(*) FILTER (item IS NULL AND text != ''),
                  count(spelt_time) FILTER (time IS NULL), first(spelt_time) FILTER (time IS NULL AND spelt_time != '')
           FROM articles"""
    ).fetchall()
    if malformed + unreadable > max_share * (rows + malformed):
        cause = f"{malformed:,} rows have more or fewer fields than the header. Mend them"
        if unreadable > malformed:
            cause = f"{unreadable:,} publication times cannot be read, such as {example[:60]!r}. "
            cause += "Set data.published_format"
        raise InputError(f"{name}: {cause}, or raise data.max_unreadable_share to pass over them.")
    if not 0 < distinct <= MAX_ARTICLES:
        raise InputError(f"{name}: it holds {distinct:,} articles, and must hold from 1 to {MAX_ARTICLES:,}.")
    dropped = {
        "malformed_article_row": malformed,
        "no_article_id": no_id,
        "duplicate_article_row": rows - distinct,
        "unreadable_publication_time": unreadable,
    }
    return {reason: count for reason, count in dropped.items() if count}
