"""Sessions as `tf.train.Example` records, one a session; and outcomes, for the Evaluator."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pydantic
import tensorflow as tf

from tfseq.config import Config
from tfseq.data.news import News
from tfseq.data.reading.news import load_catalogue
from tfseq.data.sessions import Sessions
from tfseq.evaluation import gate
from tfseq.evaluation.ranks import Ranks
from tfseq.workflows.steps.inputs import news_settings
from tfseq.workflows.steps.plan import Plan

TRAIN, VALIDATION, TEST = "train", "eval", "test"
ITEMS = "items"
PREDICTIONS = "predictions"  # how many of the last items are targets
PLACE = "place"  # in time order, which Beam does not keep
IS_TRAIN = "is_train"
TIMES = "times"
OUTCOMES = ("recall", "mrr", "ndcg", "lift")
PLAN = pydantic.TypeAdapter(Plan)

_EVENTS_PER_FILE = 500_000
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
    predictions, place = (features[name].int64_list.value for name in (PREDICTIONS, PLACE))
    lists = sessions.to_lists().cast(pa.large_list(pa.binary())).to_pylist()
    for row, (ids, given) in enumerate(zip(lists, sessions.context.tolist(), strict=True)):
        items[:], predictions[:], place[:] = ids, [len(ids) - given], [first_place + row]
        if sessions.times is not None:
            features[TIMES].int64_list.value[:] = sessions.times[slice(*sessions.offsets[row : row + 2])]
        yield example.SerializeToString()


def read_sessions(patterns: Sequence[str], config: Config, ids: pa.Array | None = None) -> Sessions | News:
    """From ExampleGen's files; or from Transform's, whose items are indices into `ids`."""
    names = {ITEMS: tf.string if ids is None else tf.int64} | dict.fromkeys((PREDICTIONS, PLACE, TIMES), tf.int64)
    features = {name: tf.io.RaggedFeature(kind) for name, kind in names.items()}
    records = tf.data.TFRecordDataset(tf.io.gfile.glob(list(patterns)), "GZIP").batch(16_384)
    parsed = (tf.io.parse_example(batch, features) for batch in records)
    parts = [(part[ITEMS].row_lengths(), *(part[name].values for name in names)) for part in parsed]
    lengths, items, predictions, places, times = (np.concatenate(part) for part in zip(*parts, strict=True))
    if ids is None:
        sessions = Sessions.from_clicks(pa.array(items, pa.string()), lengths, lengths - predictions)
    else:
        sessions = Sessions(ids, items.astype(np.int32), lengths, lengths - predictions)
    sessions = replace(sessions, times=times if len(times) else None).take(np.argsort(places))
    if not config.model.reads_news:
        return sessions
    articles, _ = load_catalogue(config.data.articles, config.data.vectors, config.data)
    return News.of(replace(sessions, users=np.arange(len(sessions))), articles, news_settings(config))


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
