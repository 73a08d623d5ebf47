"""Sessions as `tf.train.Example` records, one a session."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfseq.data.sessions import Sessions
from tfseq.export.saved_model import ITEMS, PREDICTIONS

TRAIN, VALIDATION, TEST = "train", "eval", "test"
PLACE = "place"  # in time order, which Beam does not keep
IS_TRAIN = "is_train"

_EVENTS_PER_FILE = 500_000


def write_split(sessions: Sessions, split: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    options = tf.io.TFRecordOptions("GZIP", compression_level=1)
    first_place = 0
    for number, part in enumerate(sessions.parts(_EVENTS_PER_FILE)):
        with tf.io.TFRecordWriter(str(folder / f"sessions-{number:05}.gz"), options) as writer:
            for record in serialize(part, split == TRAIN, first_place):
                writer.write(record)
        first_place += len(part)


def serialize(sessions: Sessions, is_train: bool, first_place: int = 0) -> Iterator[bytes]:
    # One message is refilled: building a new one for each session takes several times as long.
    example = tf.train.Example()
    features = example.features.feature
    features[IS_TRAIN].int64_list.value.append(int(is_train))
    items = features[ITEMS].bytes_list.value
    predictions, place = (features[name].int64_list.value for name in (PREDICTIONS, PLACE))
    lists = sessions.to_lists().cast(pa.large_list(pa.binary())).to_pylist()
    for number, (ids, given) in enumerate(zip(lists, sessions.context.tolist(), strict=True), first_place):
        items[:], predictions[:], place[:] = ids, [len(ids) - given], [number]
        yield example.SerializeToString()


def read_raw(patterns: Sequence[str]) -> Sessions:
    """From ExampleGen's files."""
    ids, lengths, context, order = _read(patterns, tf.string)
    return Sessions.from_clicks(pa.array(ids, pa.string()), lengths, context).take(order)


def read_transformed(patterns: Sequence[str], ids: pa.Array) -> Sessions:
    """From Transform's files, whose items are indices into `ids`."""
    items, lengths, context, order = _read(patterns, tf.int64)
    return Sessions(ids, items.astype(np.int32), lengths, context).take(order)


def _read(patterns: Sequence[str], kind: tf.DType) -> tuple[np.ndarray, ...]:
    number = tf.io.FixedLenFeature([], tf.int64)
    features = {ITEMS: tf.io.RaggedFeature(kind), PREDICTIONS: number, PLACE: number}
    records = tf.data.TFRecordDataset(tf.io.gfile.glob(list(patterns)), "GZIP").batch(16_384)
    parsed = (tf.io.parse_example(batch, features) for batch in records)
    parts = [(part[ITEMS].values, part[ITEMS].row_lengths(), part[PREDICTIONS], part[PLACE]) for part in parsed]
    items, lengths, predictions, places = (np.concatenate(column) for column in zip(*parts, strict=True))
    return items, lengths, lengths - predictions, np.argsort(places)
