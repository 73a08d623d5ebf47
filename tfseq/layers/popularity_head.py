"""Scores a candidate's freshness, popularity and what is being read next, together with the reader's interests."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfseq.features.news_counters import BASIC, COLUMNS, COUNTS_READS, FROM_LOG, MAX_AGE, READ_DECAYS
from tfseq.layers.candidate_head import CandidateHead

# The candidate's age is compared with each of these counters, in units of so many seconds.
_AGES_TO_COMPARE = {"last_age": 3600.0, "youngest_age": 600.0, "idle": 600.0, "since_visit": 1800.0}
_LEAST_SPREAD = 0.3
_MOST_AMOUNT = 1e12


def _floor_of(column: str) -> float:
    """Added under the column's logarithm: about the least amount that tells anything."""
    if column.startswith("reads"):
        return 0.01
    return 0.002 if column.endswith(("_last", "_mean")) else 1.0


_FLOORS = np.array([_floor_of(column) for column in COLUMNS], np.float32)
# One column of each group that a caller may leave out.
_GROUP_MEMBERS = [COLUMNS.index("reads"), COLUMNS.index("site_reads"), len(BASIC + FROM_LOG)]
# [COLUMNS, ages to compare] takes the candidate's age from each of those.
_DIFFERENCES = np.array(
    [[((name == other) - (name == "age")) / scale for other, scale in _AGES_TO_COMPARE.items()] for name in COLUMNS],
    np.float32,
)
_FEATURE_COLUMNS = [*range(len(COLUMNS)), *map(COLUMNS.index, _AGES_TO_COMPARE)]


@keras.saving.register_keras_serializable("tfseq")
class PopularityHead(CandidateHead):
    """Scores a candidate's counters and its similarities to the history.

    A counter that is NaN is not known. Training hides whole groups of them now and then, so the head does without.
    An article of known age that nobody has read counts as read once when it came out. A log without publication
    times has no other example of one.

    Args:
        units: of its first hidden layer.
        similarities: how many numbers say how alike a candidate and the history are.
        reader_width: of what `from_reader` takes.
        seed: of its first weights.
    """

    def __init__(self, units: int, similarities: int, reader_width: int, seed: int = 0, **kwargs: Any) -> None:
        count = len(_FEATURE_COLUMNS)
        super().__init__(units, count, count + len(_GROUP_MEMBERS) + similarities, reader_width, seed, **kwargs)
        self.units = units
        self.similarities = similarities
        self.reader_width = reader_width
        self.seed = seed

    def get_config(self) -> dict[str, Any]:
        own = {"units": self.units, "similarities": self.similarities, "reader_width": self.reader_width}
        return super().get_config() | own | {"seed": self.seed}

    def adapt(self, counters: np.ndarray) -> None:
        """Centres and scales its features by a sample of counters [..., COLUMNS]."""
        features, is_known = _features(tf.reshape(counters, [-1, len(COLUMNS)]))
        self._scale_to(np.ma.array(features.numpy(), mask=is_known.numpy() == 0), _LEAST_SPREAD)

    def call(self, counters: tf.Tensor, similarities: tf.Tensor, reader: tf.Tensor) -> tf.Tensor:
        """[rows, candidates], a score for each.

        Args:
            counters: [rows, candidates, COLUMNS], as `Counters` gives them.
            similarities: [rows, candidates, similarities].
            reader: [rows, units], the result of `from_reader`.
        """
        features, is_known = _features(tf.reshape(counters, [-1, len(COLUMNS)]))
        inputs = [
            (features - self.means) * self.scales * is_known,
            tf.gather(is_known, _GROUP_MEMBERS, axis=1),
            tf.reshape(similarities, [-1, similarities.shape[-1]]),
        ]
        return self._through(tf.concat(inputs, 1), reader, tf.shape(counters)[1])


def _features(counters: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Logarithms, then the candidate's age against the reader's last articles and visits; and which are known."""
    age = counters[:, COLUMNS.index("age"), None]
    reads = counters[:, COLUMNS.index("reads"), None]
    reads_ever = counters[:, COLUMNS.index("reads_ever"), None]
    is_unread = (tf.equal(reads_ever, 0.0) | (tf.math.is_nan(reads_ever) & tf.equal(reads, 0.0))) & (age < MAX_AGE)
    one_read = tf.pad(
        tf.exp(-tf.maximum(age, 0.0) / np.array(READ_DECAYS, np.float32)),
        [[0, 0], [1, len(COLUMNS) - 1 - len(READ_DECAYS)]],
    )
    counters += tf.where(is_unread, one_read, 0.0)
    is_known = tf.equal(counters, counters) & ~(tf.math.is_nan(reads) & COUNTS_READS)
    amounts = tf.clip_by_value(tf.where(is_known, counters, 0.0), 0.0, _MOST_AMOUNT)
    differences = amounts @ _DIFFERENCES
    squeezed = tf.sign(differences) * tf.math.log1p(tf.abs(differences))
    features = tf.concat([tf.math.log(amounts + _FLOORS), squeezed], 1)
    return features, tf.cast(is_known, tf.float32) @ np.eye(len(COLUMNS), dtype=np.float32)[:, _FEATURE_COLUMNS]
