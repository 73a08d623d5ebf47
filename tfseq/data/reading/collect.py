"""Gathers the engine's ordered rows into flat arrays, without duplicates."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfseq.data.reading.copies import deed_numbers, is_copy_in_coarse_log
from tfseq.data.reading.events import Events
from tfseq.data.sessions import Sessions

# If more of the next clicks have the time of the click before, times are coarse: equal rows may be separate clicks.
_MOST_TIES = 0.1
_NOBODY = -1


class Clicks(NamedTuple):
    sessions: Sessions  # with times, and any types and users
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


class _Part(NamedTuple):
    """Some whole sessions. A column that the rows lack is empty."""

    names: pa.Array  # [sessions]
    items: pa.DictionaryArray  # [events]
    lengths: np.ndarray  # [sessions]
    persons: np.ndarray  # [sessions] or _NOBODY
    times: np.ndarray  # [events]
    types: np.ndarray  # [events] places in `Events.type_names`
    is_copy: np.ndarray  # [events] whether it equals an earlier one


def collect(parts: Iterable[pa.Table], events: Events, by_reader: bool) -> Clicks:
    """From the rows of `ordering.in_order`, in parts of whole keys. A reader's clicks have no types."""
    type_names = tuple(events.type_names.values())
    deeds = np.zeros(len(type_names), int) if by_reader else deed_numbers(type_names)
    names, items, *arrays = zip(*(_compact(rows, list(events.type_names), deeds) for rows in parts), strict=True)
    lengths, persons, times, types, is_copy = map(np.concatenate, arrays)
    encoded = pa.chunked_array(items).combine_chunks()
    sessions = Sessions(encoded.dictionary, encoded.indices.to_numpy(), lengths, np.ones_like(lengths), times)
    del items, arrays
    if len(types) and not by_reader:
        sessions = replace(sessions, types=types, type_names=type_names)
    if len(persons):
        sessions = replace(sessions, users=np.where(persons == _NOBODY, -1 - np.arange(len(persons)), persons))
    if is_copy.any():
        distinct = sessions.filter_events(~is_copy)
        ties = np.delete(np.diff(times[~is_copy]) == 0, distinct.offsets[1:-1] - 1)
        if "order" not in events.columns and ties.sum() > _MOST_TIES * len(ties):
            # A click and a watch of one day are no single moment.
            types_tell = len(events.types) > 1 and not events.is_in_whole_days
            is_kept = ~is_copy_in_coarse_log(sessions, times, types if types_tell else None, deeds)
            distinct = sessions.filter_events(is_kept)
        sessions = distinct
    return Clicks(sessions, pa.concat_arrays(names))


def _compact(rows: pa.Table, type_numbers: list[int], deeds: np.ndarray) -> _Part:
    keys = rows["key"].cast(pa.string()).combine_chunks()
    items = rows["item"].cast(pa.string()).combine_chunks().dictionary_encode()
    times = rows["time"].to_numpy().copy()
    types = np.empty(0, np.int32)
    if "type" in rows.column_names:
        types = pc.index_in(rows["type"], pa.array(type_numbers, pa.int32())).to_numpy()
    is_start = np.append(True, pc.not_equal(keys[1:], keys[:-1]).to_numpy(zero_copy_only=False))
    if "is_cut" in rows.column_names:
        is_start |= rows["is_cut"].to_numpy()
    is_tied = ~is_start & (times == np.roll(times, 1))
    if "sequence" in rows.column_names:
        sequence = rows["sequence"].fill_null(-np.inf).to_numpy()
        is_tied &= sequence == np.roll(sequence, 1)
    tied = np.flatnonzero(is_tied | np.roll(is_tied, -1))
    moments = np.cumsum(~is_tied[tied]) * len(items.dictionary) + items.indices.to_numpy()[tied]
    if len(types):
        moments = moments * (deeds.max() + 1) + deeds[types[tied]]
    is_copy = np.zeros(len(times), bool)
    is_copy[np.delete(tied, np.unique(moments, return_index=True)[1])] = True
    starts = np.flatnonzero(is_start)
    persons = np.empty(0, np.int64)
    if "person" in rows.column_names:
        # One event with a user is enough: the visitor may have logged in on the way.
        persons = np.maximum.reduceat(rows["person"].fill_null(_NOBODY).to_numpy(), starts)
    return _Part(keys.take(starts), items, np.diff(starts, append=len(times)), persons, times, types, is_copy)
