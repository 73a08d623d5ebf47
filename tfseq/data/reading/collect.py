"""Gathers the engine's ordered rows into flat arrays, without duplicates."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfseq.data.reading.copies import is_copy_in_coarse_log
from tfseq.data.sessions import Sessions

# If more of the next clicks have the time of the click before, times are coarse: equal rows may be separate clicks.
_MOST_TIES = 0.1


class Clicks(NamedTuple):
    sessions: Sessions  # with times
    names: pa.Array  # [sessions] the session's id, or its user's


def in_whole_keys(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """The same rows, divided only where the key changes."""
    waiting: list[pa.RecordBatch] = []
    for batch in filter(len, batches):
        cut = pc.index(batch["key"], batch["key"][-1]).as_py()
        if cut:
            yield pa.Table.from_batches([*waiting, batch[:cut]])
            waiting = []
        waiting.append(batch[cut:])
    if waiting:
        yield pa.Table.from_batches(waiting)


def collect(parts: Iterable[pa.Table], has_sequence: bool) -> Clicks:
    """From the rows of `ordering.in_order`, in parts of whole keys."""
    names, items, *arrays = zip(*map(_compact, parts), strict=True)
    lengths, times, types, is_copy = map(np.concatenate, arrays)
    encoded = pa.chunked_array(items).combine_chunks()
    sessions = Sessions(encoded.dictionary, encoded.indices.to_numpy(), lengths, np.ones_like(lengths), times)
    del items, arrays
    if is_copy.any():
        distinct = sessions.filter_events(~is_copy)
        ties = np.delete(np.diff(times[~is_copy]) == 0, distinct.offsets[1:-1] - 1)
        if not has_sequence and ties.sum() > _MOST_TIES * len(ties):
            is_kept = ~is_copy_in_coarse_log(sessions, times, types if len(types) else None)
            distinct = sessions.filter_events(is_kept)
        sessions = distinct
    return Clicks(sessions, pa.concat_arrays(names))


def _compact(rows: pa.Table) -> tuple[pa.Array, pa.DictionaryArray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Names, items, lengths, times, any types, and whether each event equals an earlier one."""
    keys = rows["key"].cast(pa.string()).combine_chunks()
    items = rows["item"].cast(pa.string()).combine_chunks().dictionary_encode()
    times = rows["time"].to_numpy().copy()
    is_start = np.append(True, pc.not_equal(keys[1:], keys[:-1]).to_numpy(zero_copy_only=False))
    if "is_cut" in rows.column_names:
        is_start |= rows["is_cut"].to_numpy()
    is_tied = ~is_start & (times == np.roll(times, 1))
    if "sequence" in rows.column_names:
        sequence = rows["sequence"].fill_null(-np.inf).to_numpy()
        is_tied &= sequence == np.roll(sequence, 1)
    tied = np.flatnonzero(is_tied | np.roll(is_tied, -1))
    moments = np.cumsum(~is_tied[tied]) * len(items.dictionary) + items.indices.to_numpy()[tied]
    is_copy = np.zeros(len(times), bool)
    is_copy[np.delete(tied, np.unique(moments, return_index=True)[1])] = True
    starts = np.flatnonzero(is_start)
    types = rows["type"].to_numpy().copy() if "type" in rows.column_names else np.empty(0, np.int32)
    return keys.take(starts), items, np.diff(starts, append=len(times)), times, types, is_copy
