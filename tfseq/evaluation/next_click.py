"""The next-click protocol: ask for a list after each click of a session, and find the true next item in it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfseq.client.inputs import MAX_K, SEPARATOR
from tfseq.data.sessions import Sessions, offsets_of, ranges
from tfseq.data.vocabulary import UNKNOWN, indices_in
from tfseq.errors import InputError
from tfseq.evaluation.ranks import Ranks
from tfseq.ranking.candidates import NO_SCORE
from tfseq.ranking.ranker import Ranker
from tfseq.support.progress import Progress
from tfseq.training import metrics

NEW_ITEMS = "new to the session, history excluded"
_TARGETS_PER_CALL = 4096


def replay(rankers: Mapping[str, Ranker], sessions: Sessions, cutoff: int, excluding: bool = False) -> Ranks:
    """Measures `rankers`, live or loaded from a SavedModel, beside the most clicked items that the first knows.

    Args:
        excluding: also rank the targets that are new to their session with its history excluded, in a second pass.
    """
    if not sessions.target_count:
        raise InputError("there is no next click to evaluate on: no session has two clicks")
    targets = sessions.target_events()
    is_new = ~sessions.is_repeat()[targets]
    asked_again = int(is_new.sum()) if excluding else 0
    progress = Progress("evaluating", len(rankers) * (len(targets) + asked_again))
    ranks = _rank(rankers, sessions, targets, cutoff, False, progress)
    positions = sessions.positions[targets]
    popularity = ranks.ranks["popularity"]
    top_tenth = max(np.size(next(iter(rankers.values())).popularity) // 10, 1)
    is_known = popularity < metrics.MISSED
    slices = ranks.usual_slices(positions, popularity <= top_tenth, (top_tenth < popularity) & is_known)
    masks = {"repeats": ~is_new, "new to the session": is_new, "items that the model has not seen": ~is_known}
    if "live" in rankers:
        is_old = indices_in(pa.array(rankers["live"].ids.numpy(), pa.string()), sessions.ids) != UNKNOWN
        masks["items new since the live model"] = is_known & ~is_old[sessions.items[targets]]
    slices |= {title: ranks.where(mask) for title, mask in masks.items()}
    if excluding and is_new.any():
        slices[NEW_ITEMS] = _rank(rankers, sessions, targets[is_new], cutoff, True, progress)
    return replace(ranks, slices=slices)


def _rank(
    rankers: Mapping[str, Ranker],
    sessions: Sessions,
    targets: np.ndarray,
    cutoff: int,
    excluding: bool,
    progress: Progress,
) -> Ranks:
    ranks = {}
    coverage = {}
    for name, ranker in rankers.items():
        ids = pa.array(ranker.ids.numpy(), pa.string())
        indexed = sessions.indexed_by_ids(ids)
        ranks[name], shown = _ask(ranker, indexed, targets, cutoff, excluding, progress)
        coverage[name] = shown / len(ids)
        if "popularity" not in ranks:
            popularity = ranker.popularity.numpy()
            places = len(ids) - np.searchsorted(np.sort(popularity), popularity)
            # The extra last entry is the one that UNKNOWN looks up.
            ranks["popularity"] = np.append(places, metrics.MISSED)[indexed.items[targets]]
            coverage["popularity"] = min(cutoff / len(ids), 1.0)
    unseen = int((ranks["popularity"] == metrics.MISSED).sum())
    return Ranks("next-click", cutoff, "popularity", ranks, unseen, coverage)


def _ask(
    ranker: Ranker, sessions: Sessions, targets: np.ndarray, cutoff: int, excluding: bool, progress: Progress
) -> tuple[np.ndarray, int]:
    """[targets] their ranks, and how many distinct items were shown. `sessions` are indexed by the ranker's ids."""
    ids = ranker.ids.value()
    is_known = sessions.items != UNKNOWN
    known_clicks = sessions.items[is_known]
    known_before = offsets_of(is_known)
    parts = []
    shown = tf.constant([], tf.string)
    for events in np.split(targets, range(_TARGETS_PER_CALL, len(targets), _TARGETS_PER_CALL)):
        ends = known_before[events]
        starts = known_before[events - sessions.positions[events]]
        lengths = np.minimum(ends - starts, ranker.max_history)
        clicks = tf.RaggedTensor.from_row_lengths(
            tf.gather(ids, known_clicks[ranges(ends - lengths, lengths)]), lengths
        )
        history = tf.strings.reduce_join(clicks, 1, separator=SEPARATOR)
        nothing = tf.fill([len(events)], "")
        # One more than is shown, to tell whether the last place is tied.
        k = tf.fill([len(events)], min(cutoff + 1, MAX_K))
        answer = ranker.recommend(history, history if excluding else nothing, nothing, k)

        target_ids = tf.gather(ids, np.maximum(sessions.items[events], 0))
        is_target = (answer["items"] == target_ids[:, None]).numpy() & is_known[events, None]
        target_scores = np.max(answer["scores"], 1, initial=NO_SCORE, where=is_target)
        parts.append(np.where(target_scores > NO_SCORE, metrics.ranks(answer["scores"], target_scores), metrics.MISSED))
        shown = tf.unique(tf.concat([shown, tf.reshape(answer["items"][:, :cutoff], [-1])], 0)).y
        progress.advance(len(events))
    return np.concatenate(parts), int(np.count_nonzero(shown != ""))
