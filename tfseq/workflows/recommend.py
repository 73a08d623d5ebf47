"""Recommends for every session of a log, or finds the items that are like each item."""

import collections
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf

from tfseq.client.inputs import SEPARATOR
from tfseq.config import Config
from tfseq.data.sessions import Sessions
from tfseq.data.vocabulary import UNKNOWN, indices_in
from tfseq.errors import InputError
from tfseq.export import blocking
from tfseq.ranking.candidates import NO_SCORE
from tfseq.ranking.ranker import Ranker
from tfseq.ranking.similar import SimilarityRanker
from tfseq.support.progress import Progress
from tfseq.workflows.store.layout import Run
from tfseq.workflows.store.models import load_kept

_ROWS_PER_CALL = 512
# Much of a call runs on one core, so a second call fills the other.
_CALLS_AT_ONCE = 2
COLUMNS = pa.schema(
    {"session": pa.string(), "rank": pa.int32(), "item": pa.string(), "score": pa.float32(), "status": pa.string()}
)
SIMILAR_COLUMNS = pa.schema([("like", pa.string()), *list(COLUMNS)[1:-1]])


def recommend_for_all(
    ranker: Ranker, histories: Iterable[tuple[pa.Array, Sessions]], k: int, exclude_seen: bool
) -> Iterator[pa.RecordBatch]:
    """One row for each recommended item, from parts that each hold some names and their histories."""

    def answer(names: pa.Array, joined: pa.Array) -> pa.RecordBatch:
        history = tf.constant(joined.to_pylist())
        unused = tf.fill(history.shape, "")
        found = ranker.recommend(history, history if exclude_seen else unused, unused, tf.fill(history.shape, k))
        items, scores, status = (found[name].numpy() for name in ("items", "scores", "status"))
        rows, places = np.nonzero(scores > NO_SCORE)
        columns = [names.take(rows), places + 1, items[rows, places], scores[rows, places], status[rows]]
        progress.advance(len(names))
        return pa.record_batch(columns, schema=COLUMNS)

    progress = Progress("recommending", None)
    calls: collections.deque[Future[pa.RecordBatch]] = collections.deque()
    with ThreadPoolExecutor(_CALLS_AT_ONCE) as threads:
        for names, sessions in histories:
            joined = pc.binary_join(sessions.to_lists(), SEPARATOR)
            for start in range(0, len(names), _ROWS_PER_CALL):
                rows = slice(start, start + _ROWS_PER_CALL)
                calls.append(threads.submit(answer, names[rows], joined[rows]))
                if len(calls) > _CALLS_AT_ONCE:
                    yield calls.popleft().result()
        yield from (call.result() for call in calls)


def similar_items(config: Config, items: list[str], k: int) -> Iterator[pa.RecordBatch]:
    """The most like each of `items`, or each item of the live version. Blocked and expired ones are never offered."""
    run = Run(config.output)
    ids, vectors, is_offered = load_kept(config).item_vectors()
    asked = pa.array(items, pa.string()) if items else ids
    for place in np.flatnonzero((places := indices_in(ids, asked)) == UNKNOWN)[:1]:
        raise InputError(f"the live version does not know the item {items[place][:60]!r}. Check its spelling.")
    is_offered &= indices_in(pa.array(list(blocking.read_block_list(run.block_list)), pa.string()), ids) == UNKNOWN
    ones = np.ones(len(asked), int)
    histories = [(asked, Sessions(ids, places, ones, ones))]
    for batch in recommend_for_all(SimilarityRanker(ids, vectors, is_offered), histories, k, False):
        yield pa.record_batch(batch.columns[:-1], schema=SIMILAR_COLUMNS)
