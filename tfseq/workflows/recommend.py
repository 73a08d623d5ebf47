"""Recommends for every session of a log, or finds the items that are like each item, or are bought with it."""

import collections
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf

from tfseq.client.events import type_field
from tfseq.client.inputs import SEPARATOR
from tfseq.client.rules import Boost, MaxPer, Where, join_rules, rule_list
from tfseq.config import Config
from tfseq.data.indices import UNKNOWN, indices_in
from tfseq.data.sessions import Sessions
from tfseq.data.times import MICROSECONDS
from tfseq.errors import InputError
from tfseq.evaluation.asking import ids_of
from tfseq.export import blocking
from tfseq.export.versions import find_model
from tfseq.ranking.candidates import NO_SCORE
from tfseq.ranking.ranker import Ranker
from tfseq.ranking.select import Answer
from tfseq.ranking.similar import SimilarityRanker
from tfseq.recommender import Recommender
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
TOGETHER_COLUMNS = pa.schema([("with", pa.string()), *list(COLUMNS)[1:-1]])


def checked_inputs(
    recommender: Recommender, goal: str | None, where: Where, max_per: MaxPer, boost: Boost
) -> tuple[str, str]:
    """The inputs `goal` and `rules` for these keywords of `recommend`. Raises if the model cannot obey them."""
    if goal or where or max_per or boost:
        recommender.recommend([], 0, goal=goal, where=where, max_per=max_per, boost=boost)
    return type_field(goal), join_rules(rule_list(where, max_per, boost))


def recommend_for_all(
    ranker: Ranker,
    histories: Iterable[tuple[pa.Array, Sessions]],
    k: int,
    exclude_seen: bool,
    goal: str = "",
    rules: str = "",
) -> Iterator[pa.RecordBatch]:
    """One row for each recommended item, from parts that each hold some names and their histories.

    Args:
        goal: from `checked_inputs`, as `rules` is.
    """

    def answer(names: pa.Array, joined: pa.Table) -> pa.RecordBatch:
        history, types, times = (tf.constant(column.to_pylist()) for column in joined.columns)
        unused = tf.fill(history.shape, "")
        exclude = history if exclude_seen else unused
        counts = tf.fill(history.shape, k)
        if hasattr(ranker, "recommend_with"):
            goals = tf.fill(history.shape, goal)
            texts = tf.fill(history.shape, rules)
            found = ranker.recommend_with(history, types, times, goals, exclude, unused, texts, counts)
        else:
            # An export by an older tfseq goes by the ids alone.
            found = ranker.recommend(history, exclude, unused, counts)
        progress.advance(len(names))
        return _as_rows(names, found, COLUMNS)

    progress = Progress("recommending", None)
    calls: collections.deque[Future[pa.RecordBatch]] = collections.deque()
    with ThreadPoolExecutor(_CALLS_AT_ONCE) as threads:
        for names, sessions in histories:
            joined = _joined_events(sessions)
            for start in range(0, len(names), _ROWS_PER_CALL):
                rows = slice(start, start + _ROWS_PER_CALL)
                calls.append(threads.submit(answer, names[rows], joined[rows]))
                if len(calls) > _CALLS_AT_ONCE:
                    yield calls.popleft().result()
        yield from (call.result() for call in calls)


def _joined_events(sessions: Sessions) -> pa.Table:
    """Each session's inputs `history`, `types` and `times`."""

    def joined(fields: pa.Array) -> pa.Array:
        return pc.binary_join(pa.LargeListArray.from_arrays(sessions.offsets, fields), SEPARATOR)

    blanks = pa.repeat("", len(sessions))
    columns = {"history": pc.binary_join(sessions.to_lists(), SEPARATOR), "types": blanks, "times": blanks}
    if sessions.types is not None:
        names = pa.array([type_field(name) for name in sessions.type_names], pa.string())
        columns["types"] = joined(names.take(sessions.types))
    if sessions.times is not None and sessions.has_clock:
        columns["times"] = joined(pa.array(sessions.times / MICROSECONDS).cast(pa.string()))
    return pa.table(columns)


def _as_rows(names: pa.Array, found: Answer, schema: pa.Schema) -> pa.RecordBatch:
    """A row for each item that was `found`, with as many of `COLUMNS` as the `schema` has."""
    items, scores, status = (found[name].numpy() for name in ("items", "scores", "status"))
    rows, places = np.nonzero(scores > NO_SCORE)
    columns = [names.take(rows), places + 1, items[rows, places], scores[rows, places], status[rows]]
    return pa.record_batch(columns[: len(schema)], schema=schema)


def similar_items(config: Config, items: list[str], k: int) -> Iterator[pa.RecordBatch]:
    """The most like each of `items`, or each item of the live version. Blocked and expired ones are never offered."""
    recommender = Recommender.load(find_model(config.output))
    if "similar" in recommender.ranker.signatures:
        return _by_signature(recommender, "similar", items, k, SIMILAR_COLUMNS)
    return _by_item_vectors(config, items, k)


def _by_item_vectors(config: Config, items: list[str], k: int) -> Iterator[pa.RecordBatch]:
    """For an export without the signature: one of an older format, or of a user's own model."""
    run = Run(config.output)
    ids, vectors, is_offered = load_kept(config).item_vectors()
    asked = _asked_among(ids, items)
    is_offered &= indices_in(pa.array(list(blocking.read_block_list(run.block_list)), pa.string()), ids) == UNKNOWN
    ones = np.ones(len(asked), int)
    histories = [(asked, Sessions(ids, indices_in(ids, asked), ones, ones))]
    for batch in recommend_for_all(SimilarityRanker(ids, vectors, is_offered), histories, k, False):
        yield pa.record_batch(batch.columns[:-1], schema=SIMILAR_COLUMNS)


def bought_together(config: Config, items: list[str], k: int) -> Iterator[pa.RecordBatch]:
    """What is bought with each of `items`, or with each item of the live version."""
    recommender = Recommender.load(find_model(config.output))
    # This raises for a model that has seen no purchases.
    recommender.bought_together("", 0)
    return _by_signature(recommender, "bought_together", items, k, TOGETHER_COLUMNS)


def _by_signature(
    recommender: Recommender, signature: str, items: list[str], k: int, columns: pa.Schema
) -> Iterator[pa.RecordBatch]:
    asked = _asked_among(ids_of(recommender.ranker), items)
    for start in range(0, len(asked), _ROWS_PER_CALL):
        names = asked[start : start + _ROWS_PER_CALL]
        inputs = {"item": tf.constant(names.to_pylist()), "k": tf.fill([len(names)], k)}
        yield _as_rows(names, recommender.ranker.signatures[signature](**inputs), columns)


def _asked_among(ids: pa.Array, items: list[str]) -> pa.Array:
    """`items`, which must all be among `ids`; or without any, all of those."""
    asked = pa.array(items, pa.string()) if items else ids
    unknown = np.flatnonzero(indices_in(ids, asked) == UNKNOWN)
    if len(unknown):
        raise InputError(f"the live version does not know the item {items[unknown[0]][:60]!r}. Check its spelling.")
    return asked
