"""The next-click protocol: replay each session, and rank every true next item in the whole catalogue."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from tfseq import metrics
from tfseq.data.sessions import Sessions
from tfseq.errors import InputError
from tfseq.evaluation.ranks import Ranks
from tfseq.progress import Progress
from tfseq.ranking.ranker import Ranker

_EVENTS_PER_CALL = 16_384


def replay(rankers: Mapping[str, Ranker], sessions: Sessions, cutoff: int) -> Ranks:
    """Measures `rankers`, live or loaded from a SavedModel, beside the most clicked items that the first knows."""
    if not sessions.target_count:
        raise InputError("there is no next click to evaluate on: no session has two clicks")
    ids, progress = tf.constant(sessions.ids.to_pylist()), Progress("evaluating", len(rankers) * sessions.target_count)
    ranks, coverage = {}, {}
    for name, ranker in rankers.items():
        was_shown = np.zeros(ranker.ids.shape[0], bool)
        parts = []
        for part in sessions.parts(_EVENTS_PER_CALL):
            lengths, context = part.lengths.astype(np.int32), part.context.astype(np.int32)
            replayed = ranker.replay(tf.gather(ids, part.items), lengths, context, tf.constant(cutoff))
            parts.append([replayed["rank"], replayed["popularity_rank"]])
            was_shown[replayed["shown"].numpy()] = True
            progress.advance(part.target_count)
        ranks[name], popularity_ranks = np.concatenate(parts, axis=1)
        coverage[name] = float(was_shown.mean())
        ranks.setdefault("popularity", popularity_ranks)
        coverage.setdefault("popularity", min(cutoff / len(was_shown), 1.0))
    unseen = int((ranks["popularity"] == metrics.MISSED).sum())
    return Ranks("next-click", cutoff, "popularity", ranks, unseen, coverage)
