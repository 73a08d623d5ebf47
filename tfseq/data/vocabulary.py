"""The items that a model knows."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfseq.client.inputs import SEPARATOR
from tfseq.errors import InputError

UNKNOWN = -1


def indices_in(known: pa.Array, ids: pa.Array | list[str]) -> np.ndarray:
    """The place of each of `ids` among the `known`, or UNKNOWN."""
    return pc.index_in(ids, known).fill_null(UNKNOWN).to_numpy()


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Raw ids, and how often each was clicked. An item's index is its place here."""

    ids: pa.Array
    counts: np.ndarray

    def __post_init__(self) -> None:
        object.__setattr__(self, "ids", pa.array(self.ids, pa.string()))
        object.__setattr__(self, "counts", np.asarray(self.counts, np.int64))
        if not len(self.ids) or self.counts.shape != (len(self.ids),) or self.counts.min() < 1:
            raise InputError("a vocabulary needs at least one id, and a count of 1 or more for each")
        is_usable = pc.match_substring_regex(self.ids, f"^[^{SEPARATOR}]+$")
        if pc.count_distinct(self.ids.filter(is_usable)).as_py() != len(self.ids):
            raise InputError("a vocabulary's ids must be distinct, not empty, and free of tabs")

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def digest(self) -> str:
        """Equal for vocabularies that number the same ids alike."""
        return hashlib.sha256(SEPARATOR.join(self.ids.to_pylist()).encode()).hexdigest()

    def with_those_of(self, other: "Vocabulary") -> "Vocabulary":
        """These items, then those that only `other` has."""
        is_missing = self.indices(other.ids) == UNKNOWN
        ids = pa.concat_arrays([self.ids, other.ids.filter(is_missing)])
        return Vocabulary(ids, np.append(self.counts, other.counts[is_missing]))

    def indices(self, ids: pa.Array) -> np.ndarray:
        """The index of each raw id, or UNKNOWN."""
        return indices_in(self.ids, ids)
