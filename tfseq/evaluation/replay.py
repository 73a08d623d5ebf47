"""The next-click protocol: replay each session, and rank every true next item in the whole catalogue."""

import numpy as np
import tensorflow as tf

from tfseq import metrics
from tfseq.data.sessions import Sessions
from tfseq.errors import InputError
from tfseq.evaluation.figures import Evaluation, Figures
from tfseq.progress import Progress
from tfseq.ranking import MISSED, Ranker

_EVENTS_PER_CALL = 16_384


def evaluate(ranker: Ranker, sessions: Sessions, cutoff: int = metrics.CUTOFF) -> Evaluation:
    """Measures `ranker`, live or loaded from a SavedModel, beside the most clicked items that it knows."""
    if not sessions.target_count:
        raise InputError("there is no next click to evaluate on: no session has two clicks")
    ids = tf.constant(sessions.ids.to_pylist())
    was_shown = np.zeros(ranker.ids.shape[0], bool)
    ranks, popularity_ranks = [], []
    progress = Progress("evaluating", sessions.target_count)
    for part in sessions.parts(_EVENTS_PER_CALL):
        lengths, context = part.lengths.astype(np.int32), part.context.astype(np.int32)
        replayed = ranker.replay(tf.gather(ids, part.items), lengths, context, tf.constant(cutoff))
        ranks.append(replayed["rank"])
        popularity_ranks.append(replayed["popularity_rank"])
        was_shown[replayed["shown"].numpy()] = True
        progress.advance(part.target_count)

    def figures(parts: list[tf.Tensor], shown_count: int) -> Figures:
        gains = metrics.gains(tf.concat(parts, 0), cutoff)
        means = {name: float(np.mean(gain, dtype=np.float64)) for name, gain in gains.items()}
        return means | {"coverage": shown_count / len(was_shown)}

    return Evaluation(
        cutoff=cutoff,
        predictions=sessions.target_count,
        unseen_targets=int((np.concatenate(ranks) == MISSED).sum()),
        figures={
            "model": figures(ranks, int(was_shown.sum())),
            "popularity": figures(popularity_ranks, min(cutoff, len(was_shown))),
        },
    )
