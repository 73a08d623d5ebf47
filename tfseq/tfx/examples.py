"""Sessions as `tf.train.Example` records, one a session or user; and outcomes, for the Evaluator."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pydantic
import tensorflow as tf

from tfseq.data.sessions import Sessions
from tfseq.evaluation import gate
from tfseq.evaluation.ranks import Ranks
from tfseq.workflows.steps.plan import Plan

TRAIN = "train"
VALIDATION = "eval"
TEST = "test"
ITEMS = "items"
PREDICTIONS = "predictions"  # how many of the last items are targets
PLACE = "place"  # in time order, which Beam does not keep
IS_TRAIN = "is_train"
TIMES = "times"  # of each item, in microseconds; absent for news that has no time across readers
TYPES = "types"  # of each item, by name; absent if the log has none
VISITS = "visits"  # of each item, counted within its user's history; absent unless the records are such histories
BASKETS = "baskets"  # of each item, equal for the lines of one; absent if the log has none
OUTCOMES = ("recall", "mrr", "ndcg", "lift")
PLAN = pydantic.TypeAdapter(Plan)

_EVENTS_PER_FILE = 500_000
_RECORDS_PER_BATCH = 16_384
_GZIP = tf.io.TFRecordOptions("GZIP", compression_level=1)


def write_split(sessions: Sessions, split: str, folder: str) -> None:
    tf.io.gfile.makedirs(folder)
    first_place = 0
    for number, part in enumerate(sessions.parts(_EVENTS_PER_FILE)):
        with tf.io.TFRecordWriter(f"{folder}/sessions-{number:05}.gz", _GZIP) as writer:
            for record in _serialize(part, split == TRAIN, first_place):
                writer.write(record)
        first_place += len(part)


def _serialize(sessions: Sessions, is_train: bool, first_place: int) -> Iterator[bytes]:
    # One message is refilled: building a new one for each session takes several times as long.
    example = tf.train.Example()
    features = example.features.feature
    features[IS_TRAIN].int64_list.value.append(int(is_train))
    items = features[ITEMS].bytes_list.value
    predictions = features[PREDICTIONS].int64_list.value
    place = features[PLACE].int64_list.value
    lists = sessions.to_lists().cast(pa.large_list(pa.binary())).to_pylist()
    columns = [
        (features[name].int64_list.value, _lists_of(sessions, pa.array(values)))
        for name, values in sessions.columns([TIMES, VISITS, BASKETS]).items()
    ]
    if sessions.types is not None:
        types = pa.array(sessions.type_names, pa.binary()).take(sessions.types)
        columns.append((features[TYPES].bytes_list.value, _lists_of(sessions, types)))
    for row, (ids, given) in enumerate(zip(lists, sessions.context.tolist(), strict=True)):
        items[:] = ids
        predictions[:] = [len(ids) - given]
        place[:] = [first_place + row]
        for feature, values in columns:
            feature[:] = values[row]
        yield example.SerializeToString()


def _lists_of(sessions: Sessions, values: pa.Array) -> list[list]:
    """Each session's part of `values` [events]."""
    return pa.LargeListArray.from_arrays(sessions.offsets, values).to_pylist()


def read_sessions(patterns: Sequence[str], ids: pa.Array | None = None) -> Sessions:
    """From ExampleGen's files; or from Transform's, whose items are indices into `ids`."""
    lengths, values = _read_features(patterns, tf.string if ids is None else tf.int64)
    context = lengths - values[PREDICTIONS]
    if ids is None:
        sessions = Sessions.from_clicks(pa.array(values[ITEMS], pa.string()), lengths, context)
    else:
        sessions = Sessions(ids, values[ITEMS].astype(np.int32), lengths, context)
    if len(values[TIMES]):
        sessions = replace(sessions, times=values[TIMES])
    if len(values[VISITS]):
        sessions = replace(sessions, visits=values[VISITS].astype(np.int32))
    if len(values[BASKETS]):
        sessions = replace(sessions, baskets=values[BASKETS].astype(np.int32))
    if len(values[TYPES]):
        types = pa.array(values[TYPES], pa.string()).dictionary_encode()
        sessions = replace(sessions, types=types.indices.to_numpy(), type_names=tuple(types.dictionary.to_pylist()))
    return sessions.take(np.argsort(values[PLACE]))


def _read_features(patterns: Sequence[str], item_type: tf.DType) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """How many items each record has, and each feature's values of all records, end to end."""
    types = {ITEMS: item_type, TYPES: tf.string} | dict.fromkeys((PREDICTIONS, PLACE, TIMES, VISITS, BASKETS), tf.int64)
    features = {name: tf.io.RaggedFeature(kind) for name, kind in types.items()}
    records = tf.data.TFRecordDataset(tf.io.gfile.glob(list(patterns)), "GZIP").batch(_RECORDS_PER_BATCH)
    parts = [tf.io.parse_example(batch, features) for batch in records]
    lengths = np.concatenate([part[ITEMS].row_lengths() for part in parts])
    return lengths, {name: np.concatenate([part[name].values for part in parts]) for name in features}


def write_outcomes(ranks: Ranks, folder: str) -> None:
    """For the Evaluator: what the judged model gained on each target, with equal outcomes counted in one example."""
    gains = ranks.gains("model")
    gains["lift"] = gate.lead_over_baseline(ranks) + gate.lift_allowance(ranks)
    outcomes, counts = np.unique(np.stack([gains[name] for name in OUTCOMES], 1), axis=0, return_counts=True)
    tf.io.gfile.makedirs(folder)
    with tf.io.TFRecordWriter(f"{folder}/outcomes.gz", _GZIP) as writer:
        for row in np.c_[outcomes, counts]:
            example = tf.train.Example()
            for name, value in zip((*OUTCOMES, PREDICTIONS), row, strict=True):
                example.features.feature[name].float_list.value.append(value)
            writer.write(example.SerializeToString())
