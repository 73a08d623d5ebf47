"""From a file or dataframe of a site's articles or a shop's items to `Catalogue`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import duckdb
import pyarrow as pa

from tfseq.data.attributes import ENTRY_MARK, MAX_ATTRIBUTES, attribute_of
from tfseq.data.catalogue import MAX_ARTICLES, MAX_TEXT_CHARACTERS, Catalogue
from tfseq.data.reading import days, ids, tables, times
from tfseq.data.reading.columns import article_likeness, choose_article_columns, columns_of_events, named_in
from tfseq.data.reading.nested import literal
from tfseq.data.reading.tables import Table
from tfseq.data.reading.text_files import Wanted
from tfseq.data.reading.vectors import with_vectors
from tfseq.data.settings import CatalogueFormat, CatalogueSettings, NewsSettings, ShopSettings
from tfseq.data.times import FIRST_CLOCK_TIME, MICROSECONDS
from tfseq.errors import InputError
from tfseq.support.listing import listing

# The role of a further column is this and its name.
_ATTRIBUTE = "attribute "
_KINDS_WITHOUT_LABELS = ("struct", "map", "blob")


def read_catalogue(source: Any, vectors: Any = None, **settings: Any) -> Catalogue:
    """Reads a shop's items from a path or a dataframe, as `read_log` takes them.

    Args:
        vectors: your own vector for each item.
        settings: fields of `ShopSettings`, such as `item_columns={"id": "sku"}`.
    """
    catalogue, _ = load_items(source, vectors, ShopSettings.parse(settings, "read_catalogue"))
    return catalogue


def load_items(source: Any, vectors: Any, settings: ShopSettings) -> tuple[Catalogue, dict[str, int]]:
    """A shop's items with any vectors, and how many of their rows were dropped for what reason."""
    catalogue, dropped = _load(source, settings, settings.item_format)
    if vectors is not None:
        catalogue = with_vectors(catalogue, vectors, settings, settings.item_format)
    return catalogue, dropped


def load_articles(source: Any, settings: NewsSettings) -> tuple[Catalogue, dict[str, int]]:
    """The articles of a file, folder, glob or dataframe, and how many rows were dropped for what reason."""
    catalogue, dropped = _load(source, settings, settings.article_format)
    return replace(catalogue, titles=None), dropped


def _load(source: Any, settings: CatalogueSettings, form: CatalogueFormat) -> tuple[Catalogue, dict[str, int]]:
    name = tables.name_of(source)
    files: list[Table] = []
    attribute_texts: list[pa.Table] = []
    wanted = Wanted(
        partial(_choose, form=form, settings=settings),
        partial(article_likeness, wanted=form.columns),
        form.header,
        form.encoding,
        named=named_in(form.columns),
        separator=settings.separator,
        encoding_setting=f"data.{form.noun}_encoding",
    )
    with tables.connect() as connection:
        connection.execute(
            """CREATE TABLE articles (
                item VARCHAR, title VARCHAR, text VARCHAR, category VARCHAR, time BIGINT, spelt_time VARCHAR)"""
        )

        def append(table: Table) -> None:
            table.refuse_nested("id", f"data.{form.noun}_columns")
            [(first_row,)] = connection.execute("SELECT count(*) FROM articles").fetchall()
            _as_articles(table, settings, form).insert_into("articles")
            ids.settle_items(connection, "articles", first_row, table.source)
            attribute_texts.append(_attribute_texts(table))
            files.append(table)

        tables.read_tables(connection, source, wanted, append)
        _read_times(connection, form, name)
        malformed = sum(file.malformed_rows for file in files)
        dropped = _count_dropped(connection, malformed, settings.max_unreadable_share, name, form.noun)
        # Of an item's rows the last counts, as the newest edit.
        table = connection.sql(
            f"""SELECT item AS id, arg_max(title, rowid) AS title, arg_max(text, rowid) AS text,
                arg_max(category, rowid) AS category, max(rowid) AS row,
                coalesce(min(time) / {MICROSECONDS}, 'inf'::DOUBLE) AS published,
                coalesce(arg_max(time, rowid) / {MICROSECONDS}, 'inf'::DOUBLE) AS scheduled
                FROM articles WHERE item IS NOT NULL GROUP BY item ORDER BY item"""
        ).to_arrow_table()
    columns = {role: column for file in files for role, column in file.names.items() if not role.startswith(_ATTRIBUTE)}
    if "category" in columns:
        columns["category"] = _own_name(columns["category"])
    texts = pa.concat_tables(attribute_texts, promote_options="default").take(table["row"]).drop_columns("")
    attributes = {
        column: attribute_of(column, texts[column].combine_chunks(), column == columns.get("category"))
        for column in texts.column_names
    }
    known = [_own_name(column) for file in files for column in file.fields]
    for column in settings.attribute_columns or ():
        if column not in known:
            raise InputError(
                f"{name}: there is no column {column!r} among {listing(known)}. See data.attribute_columns."
            )
    # RARE learns nothing from a further column, which may be a title or a text by an unusual name.
    used = {*columns.values(), *(attributes if form.noun == "item" else ())}
    unused = {column: None for file in files for column in file.fields if _own_name(column) not in used}
    catalogue = Catalogue.from_table(table)
    return replace(catalogue, attributes=pa.table(attributes), columns=columns, unused_columns=tuple(unused)), dropped


def _choose(names: Sequence[str], source: str, form: CatalogueFormat, settings: CatalogueSettings) -> dict[str, int]:
    """The place among `names` of each role, and of each further column that is kept."""
    chosen = choose_article_columns(names, source, form.columns)
    # A column without a name is the index that pandas writes.
    further = {_own_name(name): place for place, name in enumerate(names) if name and place not in chosen.values()}
    kept = settings.attribute_columns
    if kept is None:
        of_events = columns_of_events(list(further), settings.columns)
        further = {name: place for name, place in further.items() if name not in of_events}
    else:
        further = {name: place for name, place in further.items() if name in kept}
        if len(further) > MAX_ATTRIBUTES:
            raise InputError(f"data.attribute_columns may name {MAX_ATTRIBUTES} columns at most: {listing(kept)}.")
    return chosen | {_ATTRIBUTE + name: further[name] for name in list(further)[:MAX_ATTRIBUTES]}


def _own_name(path: str) -> str:
    """A list in a JSON record is read as `tags[]`."""
    return path.removesuffix("[]")


def _as_articles(table: Table, settings: CatalogueSettings, form: CatalogueFormat) -> duckdb.DuckDBPyRelation:
    """Its rows, with the columns of the table `articles`."""
    title = f"coalesce(left({table.text('title')}, {MAX_TEXT_CHARACTERS}), '')"
    text = f"left(concat_ws(' ', {table.text('title')}, {table.text('text')}), {MAX_TEXT_CHARACTERS})"
    category = f"coalesce(left({table.text('category')}, {MAX_TEXT_CHARACTERS}), '')"
    columns = f"{table.text('id')} AS item, {title} AS title, {text} AS text, {category} AS category"
    timed = table.timed(columns, "published", table.text("published"), form.published_format)
    return timed.project(f"* REPLACE ({ids.item_id('item', settings)} AS item)")


def _attribute_texts(table: Table) -> pa.Table:
    """Each row's attributes as text. The first column has no name, and only gives the table its length."""
    texts = {"": "NULL::VARCHAR"}
    for role, name in table.names.items():
        if role != "category" and not role.startswith(_ATTRIBUTE):
            continue
        if table.kind(role) in tables.LISTS:
            mark = literal(ENTRY_MARK)
            texts[_own_name(name)] = f"{mark} || array_to_string({table.column(role)}::VARCHAR[], {mark})"
        elif table.kind(role) not in _KINDS_WITHOUT_LABELS:
            texts[_own_name(name)] = table.text(role)
    cut = (f"left({text}, {MAX_TEXT_CHARACTERS}) AS column{place}" for place, text in enumerate(texts.values()))
    return table.rows.project(", ".join(cut)).to_arrow_table().rename_columns(list(texts))


def _read_times(connection: duckdb.DuckDBPyConnection, form: CatalogueFormat, name: str) -> None:
    """Nothing depends on when a shop's item was added, so no spelling of that is a fault."""
    if form.noun == "item":
        connection.execute(
            f"UPDATE articles SET spelt_time = NULL, time = CASE WHEN time >= {FIRST_CLOCK_TIME} THEN time END"
        )
        return
    times.read_spelt_times(connection, "articles", form.published_format, "data.published_format", name)
    days.read_numbered_dates(connection, "articles", key=None)
    # Any other small number is no moment, though a log may have it for order.
    connection.execute(
        f"""UPDATE articles SET spelt_time = printf('%.9g', time / {MICROSECONDS}), time = NULL
            WHERE time < {FIRST_CLOCK_TIME}"""
    )


def _count_dropped(
    connection: duckdb.DuckDBPyConnection, malformed: int, max_share: float, name: str, noun: str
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
        raise InputError(f"{name}: it holds {distinct:,} {noun}s, and must hold from 1 to {MAX_ARTICLES:,}.")
    dropped = {
        f"malformed_{noun}_row": malformed,
        f"no_{noun}_id": no_id,
        f"duplicate_{noun}_row": rows - distinct,
        "unreadable_publication_time": unreadable,
    }
    return {reason: count for reason, count in dropped.items() if count}
