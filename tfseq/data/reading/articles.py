"""From a file or dataframe of articles to `Catalogue`."""

from dataclasses import replace
from functools import partial
from typing import Any

import duckdb

from tfseq.data.catalogue import MAX_ARTICLES, MAX_TEXT_CHARACTERS, Catalogue
from tfseq.data.reading import days, ids, tables, times
from tfseq.data.reading.columns import article_likeness, choose_article_columns, named_in
from tfseq.data.reading.tables import Table
from tfseq.data.reading.text_files import Wanted
from tfseq.data.settings import NewsSettings
from tfseq.data.times import FIRST_CLOCK_TIME, MICROSECONDS
from tfseq.errors import InputError


def load_articles(source: Any, settings: NewsSettings) -> tuple[Catalogue, dict[str, int]]:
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
            f"""UPDATE articles SET spelt_time = printf('%.9g', time / {MICROSECONDS}), time = NULL
                WHERE time < {FIRST_CLOCK_TIME}"""
        )
        malformed = sum(file.malformed_rows for file in files)
        dropped = _count_dropped(connection, malformed, settings.max_unreadable_share, name)
        # Of an article's rows the last counts, as the newest edit.
        table = connection.sql(
            f"""SELECT item AS id, arg_max(text, rowid) AS text, arg_max(category, rowid) AS category,
                coalesce(min(time) / {MICROSECONDS}, 'inf'::DOUBLE) AS published,
                coalesce(arg_max(time, rowid) / {MICROSECONDS}, 'inf'::DOUBLE) AS scheduled
                FROM articles WHERE item IS NOT NULL GROUP BY item ORDER BY item"""
        ).to_arrow_table()
    columns = {role: column for file in files for role, column in file.names.items()}
    unused = {column: None for file in files for column in file.fields if column not in file.names.values()}
    return replace(Catalogue.from_table(table), columns=columns, unused_columns=tuple(unused)), dropped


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
