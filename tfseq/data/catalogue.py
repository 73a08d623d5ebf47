"""What is known of items beside their clicks: text, category and publication time, and any vectors."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfseq.data.vocabulary import UNKNOWN, indices_in
from tfseq.errors import InputError

MAX_ARTICLES = 1_000_000
# Of title and text together. No encoder reads further.
MAX_TEXT_CHARACTERS = 1000
_TITLE_CHARACTERS = 70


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

    def __len__(self) -> int:
        return len(self.ids)

    def has_text(self) -> bool:
        return pc.any(pc.not_equal(self.texts, "")).as_py()

    @property
    def vector_size(self) -> int | None:
        return None if self.vectors is None else self.vectors.shape[1]

    def title_of(self, item: str) -> str:
        """The start of its text, for people. Empty for an item that has no row."""
        [row] = indices_in(self.ids, [item])
        text = "" if row == UNKNOWN else self.texts[row].as_py()
        return text if len(text) <= _TITLE_CHARACTERS else f"{text[:_TITLE_CHARACTERS]}…"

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

    def with_those_of(self, other: "Catalogue") -> Self:
        """These rows, then those that only `other` has. Both have vectors of one size, or neither has any."""
        missing = other.take(np.flatnonzero(indices_in(self.ids, other.ids) == UNKNOWN))
        if len(self) + len(missing) > MAX_ARTICLES:
            raise InputError(f"that would make over {MAX_ARTICLES:,} articles. Train again, without the oldest.")
        return self.from_table(pa.concat_tables([self.to_table(), missing.to_table()], promote_options="permissive"))

    def dated(self, published: np.ndarray) -> Self:
        """With this one publication time for each."""
        return replace(self, published=published, scheduled=published)

    def updated(self, newer: "Catalogue", now: float) -> Self:
        """These and the `newer` articles, without vectors. What a newer row leaves blank stays as it was.

        A new article without a publication time came out `now`.
        """
        old_rows = indices_in(self.ids, newer.ids)
        is_new = old_rows == UNKNOWN

        def filled(new: pa.Array, old: pa.Array) -> pa.Array:
            return pc.if_else(pc.equal(new, ""), old.take(pa.array(old_rows, mask=is_new)).fill_null(""), new)

        old_published = np.where(is_new, np.inf, self.published[old_rows])
        old_scheduled = np.where(is_new, now, self.scheduled[old_rows])
        newer = Catalogue(
            ids=newer.ids,
            texts=filled(newer.texts, self.texts),
            categories=filled(newer.categories, self.categories),
            published=np.where(is_new & np.isinf(newer.published), now, np.minimum(newer.published, old_published)),
            scheduled=np.where(np.isinf(newer.scheduled), old_scheduled, newer.scheduled),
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
