"""What a model knows by name: its items, and any event types."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfseq.client.inputs import SEPARATOR
from tfseq.data.catalogue import Catalogue
from tfseq.data.indices import UNKNOWN, indices_in
from tfseq.errors import InputError


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Raw ids, and how often each was clicked. An item's index is its place here.

    `sessions.vocabulary` fills it from a log, so that a model that is made from it takes all that the log has.
    """

    ids: pa.Array
    counts: np.ndarray  # [items] 0 for an item that only the catalogue has
    type_names: tuple[str, ...] = ()  # of the log's events, the commonest first, if it has several
    spans_visits: bool = False  # whether its histories are whole users', with real times
    catalogue: Catalogue | None = None  # it need not have a row for every item

    def __post_init__(self) -> None:
        object.__setattr__(self, "ids", pa.array(self.ids, pa.string()))
        object.__setattr__(self, "counts", np.asarray(self.counts, np.int64))
        if self.counts.shape != (len(self.ids),) or not self.counts.any() or self.counts.min() < 0:
            raise InputError("a vocabulary needs a count of 0 or more for each id, and at least one id with clicks")
        is_usable = pc.match_substring_regex(self.ids, f"^[^{SEPARATOR}]+$")
        if pc.count_distinct(self.ids.filter(is_usable)).as_py() != len(self.ids):
            raise InputError("a vocabulary's ids must be distinct, not empty, and free of tabs")

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def digest(self) -> str:
        """Equal for vocabularies that number the same ids alike."""
        return hashlib.sha256(SEPARATOR.join(self.ids.to_pylist()).encode()).hexdigest()

    def clicked(self) -> Self:
        """Without the items that have no clicks."""
        is_clicked = self.counts > 0
        if is_clicked.all():
            return self
        return replace(self, ids=self.ids.filter(is_clicked), counts=self.counts[is_clicked])

    def with_catalogue(self, catalogue: Catalogue | None) -> Self:
        """The clicked items, then those that only `catalogue` has. It takes the place of any earlier one."""
        clicked = replace(self.clicked(), catalogue=catalogue)
        if catalogue is None:
            return clicked
        return clicked._followed_by(catalogue.ids, np.zeros(len(catalogue), np.int64))

    def with_those_of(self, other: "Vocabulary") -> Self:
        """These items, and those that were clicked only in `other`. Without a catalogue, it takes that of `other`."""
        theirs = other.clicked()
        both = self.clicked()._followed_by(theirs.ids, theirs.counts)
        return both.with_catalogue(other.catalogue if self.catalogue is None else self.catalogue)

    def _followed_by(self, ids: pa.Array, counts: np.ndarray) -> Self:
        is_missing = self.indices(ids) == UNKNOWN
        all_ids = pa.concat_arrays([self.ids, ids.filter(is_missing)])
        return replace(self, ids=all_ids, counts=np.append(self.counts, counts[is_missing]))

    def indices(self, ids: pa.Array | list[str]) -> np.ndarray:
        """The index of each raw id, or UNKNOWN."""
        return indices_in(self.ids, ids)
