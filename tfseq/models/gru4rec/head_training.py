"""Fits the re-ranking head on sessions that neither the GRU nor the counts have seen."""

import copy
import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfseq.data.sessions import Sessions
from tfseq.data.vocabulary import UNKNOWN
from tfseq.features.session_features import COLUMNS, SESSION_WIDTH, Features, Session, SessionFeatures
from tfseq.layers.reranking_head import RerankingHead
from tfseq.models.base import without_autotune
from tfseq.ops import devices
from tfseq.ranking.reranking import RerankingRanker

LEAST_CLICKS = 500
MOST_CLICKS = 150_000
_BATCH = 96
_EPOCHS = 3
_LEARNING_RATE = 0.006
_CLICKS_PER_CALL = 4096


class _Listwise(keras.Model):
    def __init__(self, head: RerankingHead) -> None:
        super().__init__(name="listwise")
        self.head, self.built = head, True

    def call(self, features: Features) -> tf.Tensor:
        return self.head(Features(*features))


def fit_head(head: RerankingHead, ranker: Callable[[], RerankingRanker], unseen: Sessions, seed: int) -> None:
    """A softmax over each target's shortlist. Too few targets leave the head as it is."""
    if not len(head.counted):
        return
    # As for a served model, items that it has never counted are unknown.
    unseen = unseen.filter_events((unseen.items != UNKNOWN) & (head.counts().clicks[unseen.items] > 0))
    targets = unseen.target_events()
    targets = targets[unseen.positions[targets] > 0][-MOST_CLICKS:]
    if len(targets) < LEAST_CLICKS:
        return
    scorer = ranker()
    examples = _examples(scorer, unseen, targets)
    if len(examples[-1]) < _BATCH:
        return
    batches = _batches(scorer.features, examples, seed)
    del scorer  # the batches have a copy of all that they need of it
    # A head that goes on learning needs smaller steps.
    rate = _LEARNING_RATE / (3 if head.is_adapted() else 1)
    if not head.is_adapted():
        head.adapt(Features(np.concatenate([lists for (lists, _), _ in batches.take(8)]), None))
    head.trainable = True
    try:
        model = _Listwise(head)
        optimizer = keras.optimizers.AdamW(keras.optimizers.schedules.PolynomialDecay(rate, len(batches), 0.0), 0.1)
        model.compile(optimizer, keras.losses.SparseCategoricalCrossentropy(from_logits=True), jit_compile=True)
        model.fit(batches, shuffle=False, verbose=0)
    finally:
        head.trainable = False


@devices.on_host()
def _batches(features: SessionFeatures, examples: list[Any], seed: int) -> tf.data.Dataset:
    """All the epochs, end to end: the features of `_BATCH` shortlists, and each target's place in its own."""
    # The scorer's variables may be on a card. A copy is made on the host.
    features = copy.deepcopy(features)
    tensors = [tf.constant(part) for part in examples]
    count, shortlist = examples[2].shape

    def describe(rows: tf.Tensor) -> tuple[tuple[tf.Tensor, tf.Tensor], tf.Tensor]:
        query, window, candidates, places = (tf.gather(part, rows) for part in tensors)
        lists, about = features(Session(query, window), candidates)
        shape = [_BATCH, 1 + shortlist, len(COLUMNS)]
        return (tf.ensure_shape(lists, shape), tf.ensure_shape(about, [_BATCH, SESSION_WIDTH])), places

    random = np.random.default_rng(seed)
    order = np.concatenate([random.permutation(count) for _ in range(_EPOCHS)])
    steps = len(order) // _BATCH
    batches = tf.data.Dataset.from_tensor_slices(order[: steps * _BATCH].reshape(steps, _BATCH)).map(describe, 2)
    return without_autotune(batches.prefetch(4))


def _examples(ranker: RerankingRanker, sessions: Sessions, targets: np.ndarray) -> list[Any]:
    """The query, window, shortlist and place in it of each target that makes its shortlist."""
    parts, clicks, shortlists = [], tf.constant(sessions.items, tf.int32), ranker.shortlister()
    for ends in np.array_split(targets.astype(np.int32), math.ceil(len(targets) / _CLICKS_PER_CALL)):
        session, lists = shortlists(clicks, (ends - sessions.positions[ends]).astype(np.int32), ends)
        rows, places = np.nonzero(lists.numpy() == sessions.items[ends, None])
        parts.append([*(part.numpy()[rows] for part in (*session, lists)), places])
    return [np.concatenate(part) for part in zip(*parts, strict=True)]
