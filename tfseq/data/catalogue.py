"""What is known of items beside their clicks: text, category, publication time, further columns and any vectors."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfseq.data.attributes import ENTRY_MARK, LABELS, NUMBERS, as_type, count_empty, labels_of
from tfseq.data.indices import UNKNOWN, indices_in
from tfseq.errors import InputError

MAX_ARTICLES = 1_000_000
# Of title and text together. No encoder reads further.
MAX_TEXT_CHARACTERS = 1000
_TITLE_CHARACTERS = 70
# In a catalogue's table, this stands before the name of each attribute.
_ATTRIBUTE = "attribute:"


@dataclass(frozen=True)
class CatalogueFacts:
    """What a version's manifest records of a shop's catalogue."""

    digest: str
    rows: int
    filled_columns: list[str]  # the attributes that some item has
    vector_size: int | None


@dataclass(frozen=True, eq=False, repr=False)
class Catalogue:
    """One row for each item. A news site's items are its articles."""

    ids: pa.Array
    texts: pa.Array  # the title, then the text; empty if there is neither
    categories: pa.Array  # empty if there is none
    published: np.ndarray  # the earliest publication time that was given, in Unix seconds; infinite if none was
    scheduled: np.ndarray  # the one that was given last: later for an article that was postponed or edited
    vectors: np.ndarray | None = None  # [articles, size]; zeros for an article without one
    columns: dict[str, str] = field(default_factory=dict)  # role: name, if these come straight from a file
    unused_columns: tuple[str, ...] = ()
    # The file's other columns and its category, by their own names. See `tfseq.data.attributes`.
    attributes: pa.Table = field(default_factory=lambda: pa.table({}))
    titles: pa.Array | None = None  # of a shop's items, for people; empty if there is none

    def __len__(self) -> int:
        return len(self.ids)

    def has_text(self) -> bool:
        return pc.any(pc.not_equal(self.texts, "")).as_py()

    @property
    def vector_size(self) -> int | None:
        return None if self.vectors is None else self.vectors.shape[1]

    @cached_property
    def digest(self) -> str:
        """Equal for catalogues with the same rows in the same order."""
        table = replace(self, vectors=None).to_table()
        digest = hashlib.sha256(repr(table.column_names).encode())
        for column in table.columns:
            values = pc.binary_join(column, ENTRY_MARK) if column.type == LABELS else column.cast(pa.string())
            digest.update("\0".join(values.fill_null("").to_pylist()).encode())
        if self.vectors is not None:
            digest.update(np.ascontiguousarray(self.vectors, np.float32).data)
        return digest.hexdigest()

    def facts(self) -> CatalogueFacts:
        names = self.attributes.column_names
        filled = [name for name in names if count_empty(self.attributes[name].combine_chunks()) < len(self)]
        return CatalogueFacts(self.digest, len(self), filled, self.vector_size)

    def title_of(self, item: str) -> str:
        """Its title, or the start of its text, for people. Empty for an item that has no row."""
        [row] = indices_in(self.ids, [item])
        if row == UNKNOWN:
            return ""
        title = "" if self.titles is None else self.titles[row].as_py()
        text = title or self.texts[row].as_py()
        return text if len(text) <= _TITLE_CHARACTERS else f"{text[:_TITLE_CHARACTERS]}…"

    def to_table(self) -> pa.Table:
        columns = {"id": self.ids, "text": self.texts, "category": self.categories, "published": self.published}
        columns["scheduled"] = self.scheduled
        if self.vectors is not None:
            columns["vector"] = pa.FixedSizeListArray.from_arrays(self.vectors.ravel(), self.vectors.shape[1])
        if self.titles is not None:
            columns["title"] = self.titles
        return pa.table(columns | {_ATTRIBUTE + name: self.attributes[name] for name in self.attributes.column_names})

    @classmethod
    def from_table(cls, table: pa.Table) -> Self:
        """From what `to_table` gave. Where a stored table has no attributes, its category is the only one."""
        catalogue = cls._of_table(table)
        is_blank = pc.equal(catalogue.categories, "")
        if catalogue.attributes.num_columns or pc.all(is_blank).as_py():
            return catalogue
        categories = pc.if_else(is_blank, pa.scalar(None, pa.string()), catalogue.categories)
        return replace(catalogue, attributes=pa.table({"category": labels_of(categories)}))

    @classmethod
    def _of_table(cls, table: pa.Table) -> Self:
        columns = {name: table[name].combine_chunks() for name in table.column_names}
        published = columns["published"].to_numpy()
        # A stored model may lack this column.
        scheduled = columns["scheduled"].to_numpy() if "scheduled" in columns else published
        vectors = None
        if "vector" in columns:
            vectors = columns["vector"].flatten().to_numpy().reshape(len(table), columns["vector"].type.list_size)
        attributes = {
            # Parquet gives the entries of a list another name.
            name.removeprefix(_ATTRIBUTE): values if values.type == NUMBERS else values.cast(LABELS)
            for name, values in columns.items()
            if name.startswith(_ATTRIBUTE)
        }
        return cls(
            ids=columns["id"],
            texts=columns["text"],
            categories=columns["category"],
            published=published,
            scheduled=scheduled,
            vectors=vectors,
            attributes=pa.table(attributes),
            titles=columns["title"].fill_null("") if "title" in columns else None,
        )

    def take(self, places: np.ndarray) -> Self:
        return self._of_table(self.to_table().take(places))

    def with_those_of(self, other: "Catalogue") -> Self:
        """These rows, then those that only `other` has. Both have vectors of one size, or neither has any."""
        missing = other.take(np.flatnonzero(indices_in(self.ids, other.ids) == UNKNOWN))
        if len(self) + len(missing) > MAX_ARTICLES:
            raise InputError(f"that would make over {MAX_ARTICLES:,} rows. Train again, without the oldest.")
        tables = [self.to_table(), missing._typed_like(self).to_table()]
        return self._of_table(pa.concat_tables(tables, promote_options="permissive"))

    def _typed_like(self, other: "Catalogue") -> Self:
        """With numbers and labels in the attributes in which `other` has them."""
        kinds = {column.name: column.type for column in (*self.attributes.schema, *other.attributes.schema)}
        names = self.attributes.column_names
        typed = {name: as_type(name, self.attributes[name].combine_chunks(), kinds[name]) for name in names}
        return replace(self, attributes=pa.table(typed))

    def dated(self, published: np.ndarray) -> Self:
        """With this one publication time for each."""
        return replace(self, published=published, scheduled=published)

    def updated(self, newer: "Catalogue", now: float) -> Self:
        """These and the `newer` rows, without vectors. A new one without a publication time came out `now`.

        A text, category or time that a newer row leaves blank stays as it was, and so does a column that `newer`
        lacks. Any other empty field empties the old one: a price or a stock that is no longer given no longer holds.
        """
        old_rows = indices_in(self.ids, newer.ids)
        is_new = old_rows == UNKNOWN

        def as_before(old: pa.Array) -> pa.Array:
            return old.take(pa.array(old_rows, mask=is_new))

        def filled(new: pa.Array, old: pa.Array) -> pa.Array:
            return pc.if_else(pc.equal(new, ""), as_before(old).fill_null(""), new)

        attributes = {name: as_before(self.attributes[name]) for name in self.attributes.column_names}
        given = newer._typed_like(self).attributes
        for name in given.column_names:
            keeps_blanks = name == newer.columns.get("category") and name in attributes
            attributes[name] = pc.coalesce(given[name], attributes[name]) if keeps_blanks else given[name]
        titles = newer.titles
        if titles is not None and self.titles is not None:
            titles = filled(titles, self.titles)

        old_published = np.where(is_new, np.inf, self.published[old_rows])
        old_scheduled = np.where(is_new, now, self.scheduled[old_rows])
        newer = Catalogue(
            ids=newer.ids,
            texts=filled(newer.texts, self.texts),
            categories=filled(newer.categories, self.categories),
            published=np.where(is_new & np.isinf(newer.published), now, np.minimum(newer.published, old_published)),
            scheduled=np.where(np.isinf(newer.scheduled), old_scheduled, newer.scheduled),
            attributes=pa.table(attributes),
            titles=titles,
        )
        untouched = self.take(np.flatnonzero(indices_in(newer.ids, self.ids) == UNKNOWN))
        return replace(untouched, vectors=None).with_those_of(newer)

    def notes(self) -> list[str]:
        """What was missing, and what is done about it."""
        if self.vectors is None:
            what = "no text"
            count = pc.sum(pc.equal(self.texts, "")).as_py()
        else:
            what = "no vector"
            count = int((~self.vectors.any(axis=1)).sum())
        if not count:
            return []
        return [f"{count:,} of {len(self):,} articles have {what}; their reads and category alone describe them"]
