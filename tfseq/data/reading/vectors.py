"""The user's own vectors of articles or items, such as a sentence encoder's."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfseq.data.catalogue import Catalogue
from tfseq.data.indices import UNKNOWN, indices_in
from tfseq.data.reading import files, tables
from tfseq.data.reading.columns import article_likeness, choose_article_columns
from tfseq.data.reading.ids import settle_items
from tfseq.data.reading.tables import Table
from tfseq.data.reading.text_files import Wanted
from tfseq.data.settings import CatalogueFormat, LogSettings, NewsSettings
from tfseq.errors import InputError
from tfseq.support import remote

MAX_VECTOR_SIZE = 8192


def with_vectors(
    articles: Catalogue, source: Any, settings: LogSettings, form: CatalogueFormat | None = None
) -> Catalogue:
    """`articles` with the vectors of `source`, and zeros where it has none.

    Args:
        source: a table of an id and one list or a column for each number, or an .npz of `ids` and `vectors`.
        form: that of the catalogue. Left out, `settings` are a news site's, and it is that of their articles.
    """
    if form is None:
        assert isinstance(settings, NewsSettings)
        form = settings.article_format
    name = tables.name_of(source)
    table = _read_npz(name) if name.lower().endswith(".npz") else _read_tables(source, settings, form)
    ids = table["id"].combine_chunks()
    lists = table["vector"].combine_chunks()
    rows_from_end = indices_in(ids[::-1], articles.ids)  # of an article's rows the last counts
    if (rows_from_end == UNKNOWN).all():
        raise InputError(f"{name}: none of its ids is an {form.noun}'s, such as {articles.ids[0].as_py()[:60]!r}.")
    sizes = pc.list_value_length(lists).fill_null(0).to_numpy()
    size = int(np.bincount(sizes).argmax())
    if not 0 < size <= MAX_VECTOR_SIZE:
        raise InputError(f"{name}: beside its id, a row must hold a vector of 1 to {MAX_VECTOR_SIZE:,} numbers.")
    if (sizes != size).any():
        row = int(np.argmax(sizes != size))
        raise InputError(f"{name}: the vector of {ids[row].as_py()!r} has size {sizes[row]}, and most have {size}.")
    vectors = lists.flatten().to_numpy(zero_copy_only=False).astype(np.float32).reshape(-1, size)
    is_finite = np.isfinite(vectors).all(axis=1)
    if not is_finite.all():
        row = int(np.argmin(is_finite))
        raise InputError(
            f"{name}: the vector of {ids[row].as_py()!r} holds something that is not a finite number. "
            "Every column but the id must be one."
        )
    return replace(articles, vectors=np.where(rows_from_end[:, None] == UNKNOWN, 0, vectors[::-1][rows_from_end]))


def _read_npz(name: str) -> pa.Table:
    try:
        with remote.downloaded(remote.located(name)) as file, np.load(file, allow_pickle=False) as arrays:
            vectors = arrays["vectors"].astype(np.float32)
            lists = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
            return pa.table({"id": arrays["ids"].astype(str), "vector": lists})
    except (*files.READ_FAILURES, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{name}: it must hold `ids` [rows] and `vectors` [rows, size] ({error}).") from error


def _read_tables(source: Any, settings: LogSettings, form: CatalogueFormat) -> pa.Table:
    def choose(names: Sequence[str], file: str) -> dict[str, int]:
        chosen = choose_article_columns(names, file, form.columns, ["id"])
        # A column without a name is the index that pandas writes.
        return chosen | {str(place): place for place, name in enumerate(names) if name and place != chosen["id"]}

    likeness = partial(article_likeness, wanted=form.columns)
    wanted = Wanted(choose, likeness, None, settings.encoding, separator=settings.separator)
    with tables.connect() as connection:
        connection.execute("CREATE TABLE vectors (item VARCHAR, vector FLOAT[])")

        def append(table: Table) -> None:
            if table.malformed_rows:
                raise InputError(
                    f"{table.source}: {table.malformed_rows:,} rows hold a vector of another size than the header's."
                )
            roles = list(table.names)[1:]
            lists = [role for role in roles if table.kind(role) in tables.LISTS]
            numbers = [
                f"replace({table.column(role)}, ',', '.')" if table.kind(role) == "varchar" else table.column(role)
                for role in roles
            ]
            vector = f"[{', '.join(f'try_cast({number} AS FLOAT)' for number in numbers)}]"
            if len(lists) == 1 or len(roles) == 1:
                vector = f"try_cast({table.column((lists or roles)[0])} AS FLOAT[])"
            [(first_row,)] = connection.execute("SELECT count(*) FROM vectors").fetchall()
            table.rows.project(f"{table.text('id')} AS id, {vector}").filter("id IS NOT NULL").insert_into("vectors")
            settle_items(connection, "vectors", first_row, table.source)

        tables.read_tables(connection, source, wanted, append)
        return connection.sql("SELECT item AS id, vector FROM vectors").to_arrow_table()
