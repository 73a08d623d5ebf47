"""A third model, added as docs/architecture.md says. It needs no XLA, so a whole run of it takes a few seconds."""

import contextlib
from typing import Literal
from unittest import mock

import keras
import numpy as np
import tensorflow as tf

from tfseq.data.vocabulary import Vocabulary
from tfseq.models.base import Model
from tfseq.models.registry import MODELS
from tfseq.ranking.sessions import SessionRanker
from tfseq.recipes import MODEL_SETTINGS, ModelSettings
from tfseq.training.fitting import Stage


class TransitionSettings(ModelSettings):
    recipes = {}  # noqa: RUF012 (the base class declares it)

    type: Literal["transitions"] = "transitions"
    epochs: int = 4
    max_clicks: int = 100_000


@keras.saving.register_keras_serializable("tests")
class Transitions(Model):
    """Recommends what has most often followed the last click."""

    max_history = 1

    def __init__(self, vocabulary, **settings):
        super().__init__()
        self.vocabulary = vocabulary
        self.settings = TransitionSettings(**settings)
        self.followers = self.add_weight((len(vocabulary), len(vocabulary)), "zeros", trainable=False)
        self.built = True
        self.compile(jit_compile=False)

    def usual_optimizer(self):
        return keras.optimizers.SGD()

    def train_step(self, steps):
        was_new = tf.gather_nd(self.followers.value, steps) == 0
        self.followers.assign(tf.tensor_scatter_nd_add(self.followers.value, steps, tf.ones(tf.shape(steps)[:1])))
        return {"loss": tf.reduce_mean(tf.cast(was_new, tf.float32))}

    def count(self, sessions, fit):
        sessions = sessions.indexed_by(self.vocabulary)
        targets = sessions.target_events()[-self.settings.max_clicks :]
        steps = np.c_[sessions.items[targets - 1], sessions.items[targets]]
        fit(Stage(self, tf.data.Dataset.from_tensors(steps), len(steps), self.settings.epochs))
        return self

    @classmethod
    def learn(cls, settings, train, items, fit):
        return cls(items, **settings).count(train, fit)

    def learn_newest(self, split, items, fit):
        grown = Transitions(items, **dict(self.settings))
        # A new item is UNKNOWN here, which looks up the row and the column of padding.
        places = self.vocabulary.indices(items.ids)
        grown.followers.assign(np.pad(self.followers.numpy(), (0, 1))[np.ix_(places, places)])
        return grown.count(split.validation, fit)

    def items_with(self, items):
        return items.with_those_of(self.vocabulary)

    def ranker(self):
        return SessionRanker(self)

    def encode(self, clicks, starts, ends):
        last = tf.gather(tf.pad(clicks, [[1, 0]]), ends)
        return tf.gather(self.followers.value, last)

    def item_scorer(self):
        tie_breaks = np.linspace(0.5, 0, len(self.vocabulary), dtype=np.float32)
        return lambda followers: followers + tie_breaks

    def get_config(self):
        ids = "\t".join(self.vocabulary.ids.to_pylist())
        counts = "\t".join(map(str, self.vocabulary.counts))
        return {"ids": ids, "counts": counts, "settings": dict(self.settings)}

    @classmethod
    def from_config(cls, config):
        return cls(
            Vocabulary(config["ids"].split("\t"), np.array(config["counts"].split("\t"), int)), **config["settings"]
        )


@contextlib.contextmanager
def registered():
    with (
        mock.patch.dict(MODEL_SETTINGS, transitions=TransitionSettings),
        mock.patch.dict(MODELS, transitions=Transitions),
    ):
        yield
