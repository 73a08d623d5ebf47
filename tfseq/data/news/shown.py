"""What readers were shown and passed over when they chose a read."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tfseq.data.indices import UNKNOWN, indices_in
from tfseq.data.sessions import Sessions, offsets_of, ranges, scrambled


@dataclass(frozen=True, eq=False, repr=False)
class Shown:
    """One list for each of some reads. A read is known by its article and time, since readers lose their keys."""

    read_ids: pa.Array  # [lists] raw
    read_times: np.ndarray  # [lists] microseconds
    lengths: np.ndarray  # [lists]
    passed_ids: pa.Array  # raw, end to end

    def lists_of(self, reads: Sessions, places: np.ndarray) -> np.ndarray:
        """[places] the number of each read's list, or UNKNOWN."""
        assert reads.times is not None
        keys = timed_keys(indices_in(reads.ids, self.read_ids), self.read_times)
        order = np.argsort(keys)
        asked = timed_keys(reads.items[places], reads.times[places])
        found = order[np.minimum(np.searchsorted(keys, asked, sorter=order), len(keys) - 1)]
        return np.where(keys[found] == asked, found, UNKNOWN)

    def passed(self, lists: np.ndarray, ids: pa.Array, width: int, random: np.random.Generator) -> np.ndarray:
        """[lists, width] as many as fit of each list's articles, as indices into `ids`, with UNKNOWN behind."""
        lengths = self.lengths[lists]
        articles = indices_in(ids, self.passed_ids)[ranges(offsets_of(self.lengths)[lists], lengths)]
        rows = np.repeat(np.arange(len(lists)), lengths)
        shuffled = articles[np.lexsort((random.random(len(rows)), rows))]
        columns = ranges(np.zeros_like(lengths), lengths)
        fits = columns < width
        passed = np.full((len(lists), width), UNKNOWN)
        passed[rows[fits], columns[fits]] = shuffled[fits]
        return passed


def timed_keys(articles: np.ndarray, times: np.ndarray) -> np.ndarray:
    """A number for each read, which only one of the same article at the same time shares."""
    return scrambled(scrambled(articles) + times.astype(np.uint64))
