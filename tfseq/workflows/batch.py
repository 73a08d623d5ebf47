"""Recommends what comes next for every session of a log."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf

from tfseq.answers import SEPARATOR
from tfseq.data.log import Log
from tfseq.progress import Progress
from tfseq.ranking.ranker import NO_SCORE, Ranker

_ROWS_PER_CALL = 512
COLUMNS = pa.schema(
    {
        "session": pa.string(),
        "rank": pa.int32(),
        "item": pa.string(),
        "score": pa.float32(),
        "status": pa.string(),
    }
)


def recommend_for_log(ranker: Ranker, log: Log, k: int, exclude_seen: bool) -> Iterator[pa.RecordBatch]:
    """One row for each recommended item. Where a log has users, each one's newest session counts."""
    numbered = pa.table({"name": log.names, "place": np.arange(len(log.names))})
    newest = np.sort(numbered.group_by("name").aggregate([("place", "max")])["place_max"].to_numpy())
    histories, names = (
        pc.binary_join(log.all_sessions.take(newest).to_lists(), SEPARATOR),
        log.names.take(newest),
    )
    progress, size = Progress("recommending", len(names)), _ROWS_PER_CALL
    for start in range(0, len(names), size):
        history = tf.constant(histories[start : start + size].to_pylist())
        unused = tf.fill(history.shape, "")
        answer = ranker.recommend(history, history if exclude_seen else unused, unused, tf.fill(history.shape, k))
        items, scores, status = (answer[name].numpy() for name in ("items", "scores", "status"))
        rows, places = np.nonzero(scores > NO_SCORE)
        columns = [
            names.take(start + rows),
            places + 1,
            items[rows, places],
            scores[rows, places],
            status[rows],
        ]
        yield pa.record_batch(columns, schema=COLUMNS)
        progress.advance(len(history))
