"""Session-parallel batches: lays sessions out once, so that training needs no Python per step."""

import heapq
import math
from typing import Any, NamedTuple

import numpy as np

from tfseq.data.indices import UNKNOWN
from tfseq.data.sessions import Sessions, ranges, scrambled
from tfseq.data.vocabulary import Vocabulary
from tfseq.errors import InputError
from tfseq.features.events import events_of, looking_ahead

# One compiled loop takes about this many clicks: enough to hide the call, few enough for callbacks.
CLICKS_PER_BLOCK = 16_384
# So many more calls cost less than compiling for another size.
_SPARE_BLOCKS = 50
# Of a user's history before its targets. A step costs as much whether or not it is scored.
_MOST_CONTEXT = 12
LOTS = 256


class Lanes(NamedTuple):
    """Parallel arrays whose last axis is the lane. Laid out: [blocks, updates, gradient steps, lanes]."""

    inputs: Any
    targets: Any
    is_start: Any  # the lane's state is zeroed before this input
    is_scored: Any  # false in idle lanes, and where the target is context
    details: dict[str, Any]  # those of `_details`, for a model that takes types or pauses


class Layout(NamedTuple):
    """The shape of a model's lanes."""

    lanes: int
    gradient_steps: int
    # A session with more targets is dealt in pieces of this size, so that no state outlives what serving replays,
    # and one robot cannot leave all other lanes idle.
    max_history: int
    # If given, blocks have so many updates, and the last is filled with idle ones, unless that makes too many.
    block_size: int | None = None


def lay_out(sessions: Sessions, vocabulary: Vocabulary, layout: Layout) -> Lanes:
    """Deals the sessions, oldest first, each to the lane that falls free first. Unknown items are skipped."""
    known = _trainable(sessions, vocabulary)
    step_counts = known.lengths - 1
    piece_counts = np.ceil(step_counts / layout.max_history).astype(np.int64)
    piece_starts = ranges(np.zeros_like(piece_counts), piece_counts) * layout.max_history
    piece_lengths = np.minimum(np.repeat(step_counts, piece_counts) - piece_starts, layout.max_history)
    first_cells, steps = _deal(piece_lengths, layout.lanes)
    first_steps, piece_lanes = np.divmod(first_cells, layout.lanes)
    cells = ranges(first_steps, piece_lengths) * layout.lanes + np.repeat(piece_lanes, piece_lengths)
    shape = _shape(steps, layout)

    def in_cells(values: np.ndarray, own_cells: np.ndarray = cells) -> np.ndarray:
        laid_out = np.zeros(math.prod(shape), values.dtype)
        laid_out[own_cells] = values
        return laid_out.reshape(shape)

    inputs = ranges(known.offsets[:-1], step_counts)
    items = known.items.astype(np.int32)
    is_target = known.positions >= known.context[known.owners]
    has_details = vocabulary.type_names or vocabulary.spans_visits
    details = _details(known, vocabulary, inputs) if has_details else {}
    return Lanes(
        inputs=in_cells(items[inputs]),
        targets=in_cells(items[inputs + 1]),
        is_start=in_cells(np.ones(len(first_cells), bool), first_cells),
        is_scored=in_cells(is_target[inputs + 1]),
        details={name: in_cells(values) for name, values in details.items()},
    )


def _trainable(sessions: Sessions, vocabulary: Vocabulary) -> Sessions:
    """Indexed by `vocabulary`, with only known items, and only the sessions that then have a next click."""
    indexed = sessions.indexed_by(vocabulary)
    if not vocabulary.spans_visits:
        indexed = indexed.by_visit()
    known = indexed.filter_events(indexed.items != UNKNOWN)
    if known.visits is not None:
        known = known.filter_events(known.positions >= known.context[known.owners] - _MOST_CONTEXT)
    known = known.take(known.has_next_click())
    if not len(known):
        raise InputError("no session has two clicks on items that the model knows, so there is no next click")
    return known


def _details(sessions: Sessions, vocabulary: Vocabulary, inputs: np.ndarray) -> dict[str, np.ndarray]:
    """Of the events at the places `inputs`, and of the targets that follow them."""
    events = events_of(sessions, vocabulary.type_names)
    opens_visit = sessions.opens_visit()
    ahead = looking_ahead(sessions, events.types, np.random.default_rng(0))[inputs + 1]
    return {
        "types": events.types[inputs],
        "pauses": events.pauses[inputs],
        "goals": events.types[inputs + 1],
        "targets_ahead": events.items[ahead],
        "goals_ahead": events.types[ahead],
        "opens_visit": opens_visit[inputs],
        "closes_visit": opens_visit[inputs + 1],
        # The same for all of a history, so that what training hides, it hides from all of it.
        "lots": (scrambled(sessions.owners[inputs]) % np.uint64(LOTS)).astype(np.int32),
    }


def _shape(steps: int, layout: Layout) -> tuple[int, int, int, int]:
    """[blocks, updates, gradient steps, lanes] with room for so many steps."""
    updates = math.ceil(steps / layout.gradient_steps)
    blocks = min(updates, math.ceil(steps * layout.lanes / CLICKS_PER_BLOCK))
    block_size = layout.block_size
    if block_size is None or updates / block_size > _SPARE_BLOCKS + 2 * blocks:
        block_size = math.ceil(updates / blocks)
    return math.ceil(updates / block_size), block_size, layout.gradient_steps, layout.lanes


def _deal(lengths: np.ndarray, lanes: int) -> tuple[np.ndarray, int]:
    """Each piece's first cell, numbered `step * lanes + lane`, and the steps that all of them take."""
    free_cells = list(range(lanes))
    first_cells = [heapq.heapreplace(free_cells, free_cells[0] + span) for span in (lengths * lanes).tolist()]
    return np.array(first_cells), max(free_cells) // lanes
