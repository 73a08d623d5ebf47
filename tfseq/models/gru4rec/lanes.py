"""Session-parallel batches: lays sessions out once, so that training needs no Python per step."""

import heapq
import math
from typing import NamedTuple

import numpy as np

from tfseq.data.sessions import Sessions, ranges
from tfseq.data.vocabulary import UNKNOWN
from tfseq.errors import InputError

# One compiled loop takes about this many clicks: enough to hide the call, few enough for callbacks.
CLICKS_PER_BLOCK = 16_384
# So many more calls cost less than compiling for another size.
_SPARE_BLOCKS = 50


class Lanes(NamedTuple):
    """Parallel arrays whose last axis is the lane. Laid out: [blocks, updates, gradient steps, lanes]."""

    inputs: np.ndarray
    targets: np.ndarray
    is_start: np.ndarray  # the lane's state is zeroed before this input
    is_scored: np.ndarray  # false in idle lanes, and where the target is context


def lay_out(
    sessions: Sessions, lanes: int, gradient_steps: int, max_history: int, block_size: int | None = None
) -> Lanes:
    """Deals the sessions, oldest first, each to the lane that falls free first.

    Unknown items are skipped. A session with over `max_history` targets is dealt in pieces of that
    size, so that no state outlives what serving replays and one robot cannot leave all other lanes idle.
    Blocks have `block_size` updates, and the last is filled with idle ones, unless that makes them too many.
    """
    known = sessions.filter_events(sessions.items != UNKNOWN)
    known = known.take(known.lengths > np.maximum(known.context, 1))
    if not len(known):
        raise InputError("no session has two clicks on items that the model knows, so there is no next click")
    piece_counts = -(-(known.lengths - 1) // max_history)
    piece_starts = ranges(np.zeros_like(piece_counts), piece_counts) * max_history
    piece_lengths = np.minimum(np.repeat(known.lengths - 1, piece_counts) - piece_starts, max_history)
    first_cells, steps = _deal(piece_lengths, lanes)

    updates = math.ceil(steps / gradient_steps)
    blocks = min(updates, math.ceil(steps * lanes / CLICKS_PER_BLOCK))
    if block_size is None or updates / block_size > _SPARE_BLOCKS + 2 * blocks:
        block_size = math.ceil(updates / blocks)
    shape = (math.ceil(updates / block_size), block_size, gradient_steps, lanes)
    laid_out = Lanes(*(np.zeros(math.prod(shape), kind) for kind in (np.int32, np.int32, bool, bool)))

    cells = ranges(first_cells // lanes, piece_lengths) * lanes + np.repeat(first_cells % lanes, piece_lengths)
    events = ranges(known.offsets[:-1], known.lengths - 1)
    is_target = np.zeros(len(known.items), bool)
    is_target[known.target_events()] = True
    laid_out.inputs[cells] = known.items[events]
    laid_out.targets[cells] = known.items[events + 1]
    laid_out.is_scored[cells] = is_target[events + 1]
    laid_out.is_start[first_cells] = True
    return Lanes(*(array.reshape(shape) for array in laid_out))


def _deal(lengths: np.ndarray, lanes: int) -> tuple[np.ndarray, int]:
    """Each piece's first cell, numbered `step * lanes + lane`, and the steps that all of them take."""
    free_cells = list(range(lanes))
    first_cells = [heapq.heapreplace(free_cells, free_cells[0] + span) for span in (lengths * lanes).tolist()]
    return np.array(first_cells), max(free_cells) // lanes
