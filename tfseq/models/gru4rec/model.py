"""GRU4Rec: Hidasi et al., ICLR 2016, and Hidasi and Karatzoglou, CIKM 2018."""

import math
from typing import Any, Self

import keras
import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfseq.client.inputs import SEPARATOR
from tfseq.data.log import Split
from tfseq.data.sessions import Sessions
from tfseq.data.vocabulary import UNKNOWN, Vocabulary
from tfseq.errors import InputError
from tfseq.layers.gru import SessionGRU, glorot_per_gate
from tfseq.layers.item_spaces import CosineSpace, DotSpace
from tfseq.layers.reranking_head import RerankingHead
from tfseq.layers.sampled_loss import SampledLoss
from tfseq.models.base import seeds_from
from tfseq.models.gru4rec import stages
from tfseq.models.gru4rec.lane_model import Batch, LaneModel, States
from tfseq.models.gru4rec.lanes import Lanes, lay_out
from tfseq.models.gru4rec.replayer import Replayer
from tfseq.ops import devices, precision
from tfseq.ops.noise import dropout
from tfseq.ranking.incremental import IncrementalRanker
from tfseq.ranking.reranking import RerankingRanker
from tfseq.recipes.gru4rec import GRU4RecSettings
from tfseq.training.fitting import CallersFit, Fit
from tfseq.training.optimizers import SparseAdagrad

_REPLAYED_SLICES = 10


@keras.saving.register_keras_serializable("tfseq")
class GRU4Rec(LaneModel):
    """Predicts the next click of a session. It comes compiled, with its recipe's loss and optimiser.

        model = GRU4Rec(sessions.vocabulary, units=128)
        model.fit(sessions)

    Args:
        vocabulary: the items that it can read and recommend.
        settings: `recipe`, and any other field of `GRU4RecSettings`.
    """

    def __init__(self, vocabulary: Vocabulary, name: str = "gru4rec", **settings: Any) -> None:
        chosen = GRU4RecSettings.parse(settings, "GRU4Rec")
        super().__init__(vocabulary, [(chosen.batch_size, units) for units in chosen.units], name=name)
        self.settings = chosen
        self._block_size: int | None = None
        seeds = seeds_from(chosen.seed)
        self.seed_generator = keras.random.SeedGenerator(seeds.getrandbits(31))

        first_units, last_units = chosen.units[0], chosen.units[-1]
        space = CosineSpace if chosen.scoring == "cosine" else DotSpace
        self.item_space = space(len(vocabulary), last_units, seeds.getrandbits(31))
        self.input_table, input_width = None, None
        if chosen.input == "shared":
            input_width = last_units
        elif chosen.input == "separate":
            input_width = chosen.embedding_size or first_units
            self._add_input_table(input_width, gates=1)
        else:
            self._add_input_table(first_units, gates=3)
        self.gru_layers = [
            SessionGRU(units, width_below, chosen.dropout_hidden, seeds.getrandbits(31))
            for units, width_below in zip(chosen.units, (input_width, *chosen.units[:-1]), strict=True)
        ]
        self.sampled_loss = SampledLoss(vocabulary.counts, chosen, seeds.getrandbits(31))
        self.head = RerankingHead(vocabulary.ids, seeds.getrandbits(30)) if chosen.rerank else None
        self.built = True
        self.compile()

    def _add_input_table(self, width: int, gates: int) -> None:
        shape = (len(self.vocabulary), gates * width)
        self.input_table = self.add_weight(shape, "zeros", name="input_table")
        self.input_table.assign(glorot_per_gate(shape, gates, self.seed_generator))

    @property
    def max_history(self) -> int:
        return self.settings.max_history

    def usual_optimizer(self) -> keras.Optimizer:
        settings = self.settings
        return SparseAdagrad(settings.learning_rate, settings.momentum, settings.epsilon, settings.row_wise)

    def compile(self, optimizer: Any = None, loss: Any = None, *arguments: Any, **kwargs: Any) -> None:
        if loss or kwargs.get("metrics") or kwargs.get("weighted_metrics"):
            raise InputError("GRU4Rec has its own loss and metrics: choose the loss with GRU4Rec(loss=...)")
        super().compile(optimizer, None, *arguments, **kwargs)

    @devices.on_one_device
    def ranker(self) -> IncrementalRanker:
        if self.head is None or not self.head.is_adapted():
            return IncrementalRanker(Replayer(self))
        return RerankingRanker(Replayer(self), self.head)

    def fit(self, x: Any = None, *arguments: Any, **kwargs: Any) -> keras.callbacks.History:
        """Given sessions, trains every part of the recipe. Given `batches`, it is Keras' own, for the GRU alone."""
        if not isinstance(x, Sessions):
            return super().fit(x, *arguments, **kwargs)
        epochs = kwargs.pop("epochs", None)
        if arguments or (epochs is not None and epochs < 1):
            raise InputError("with sessions, name the other arguments of fit, and give 1 or more epochs: epochs=3")
        if isinstance(validation := kwargs.get("validation_data"), Sessions):
            kwargs["validation_data"] = self.batches(validation)
        stages.learn(self, x, epochs or self.settings.epochs, fit := CallersFit(self, **kwargs))
        return fit.history

    @classmethod
    def learn(cls, settings: dict[str, Any], train: Sessions, items: Vocabulary, fit: Fit) -> Self:
        model = cls(items, **settings)
        stages.learn(model, train, model.settings.epochs, fit)
        return model

    def learn_newest(self, split: Split, items: Vocabulary, fit: Fit) -> Self:
        model, (older, newest) = self.grown(items), split
        # Many passes over the slice alone would overfit it. A few, then one with older clicks, ranked later ones best.
        passes, replayed = math.ceil(self.settings.epochs / 4), _REPLAYED_SLICES * newest.target_count
        stages.take_in(model, newest, older.followed_by(newest), passes, 1, fit, replayed)
        return model

    def items_with(self, items: Vocabulary) -> Vocabulary:
        return items.with_those_of(self.vocabulary)

    def batches(self, sessions: Sessions) -> tf.data.Dataset:
        """`sessions` as `fit` and `evaluate` take them. One batch is a block of many updates."""
        return self.as_batches(self._lanes(sessions, None))

    def stage_batches(self, sessions: Sessions) -> tf.data.Dataset:
        """As `batches`, in blocks of the last stage's size if idle updates change nothing, which spares compiling."""
        can_idle = isinstance(self.optimizer, SparseAdagrad) and not self.optimizer.momentum
        lanes = self._lanes(sessions, self._block_size if can_idle else None)
        self._block_size = lanes.inputs.shape[1]
        return self.as_batches(lanes)

    def _lanes(self, sessions: Sessions, block_size: int | None) -> Lanes:
        settings, indexed = self.settings, sessions.indexed_by(self.vocabulary)
        return lay_out(indexed, settings.batch_size, settings.gradient_steps, settings.max_history, block_size)

    def grown(self, vocabulary: Vocabulary) -> Self:
        """A copy for another vocabulary, ready to train on. Items are matched by raw id; new ones start afresh."""
        with self.distribute_strategy.scope():
            model = type(self)(vocabulary, self.name, **self.settings.model_dump())
            model.take_weights_from(self, self.vocabulary.indices(vocabulary.ids))
        if model.head is not None and self.head is not None:
            model.head.set_weights(self.head.get_weights())
            model.head.count(self.head.counted.indexed_by(vocabulary))
        return model

    def train_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        with precision.mixed(self.settings.mixed_precision):
            return super().train_step(batch)

    def forward(self, update: Lanes, states: States, training: bool) -> tuple[tf.Tensor, tf.Tensor, States]:
        clicks, targets, _, is_scored = (tf.reshape(part, [-1]) for part in update)  # [steps * lanes]
        embedded = self.embed(clicks)
        if training and self.settings.dropout_embed:
            embedded = dropout(embedded, self.settings.dropout_embed, self.seed_generator)
        outputs, new_states = self.item_space.input_gain * embedded, []
        for layer, state in zip(self.gru_layers, states, strict=True):
            outputs = layer(outputs, state, update.is_start, training=training)
            new_states.append(outputs[-state.shape[0] :])
        queries = self.item_space.queries(outputs, embedded)
        loss = self.sampled_loss.total(queries, targets, is_scored, self.item_space.vectors, training)
        return loss, queries, new_states

    def embed(self, clicks: tf.Tensor) -> tf.Tensor:
        if self.input_table is None:
            return self.item_space.embed(clicks)
        return tf.gather(self.input_table.value, clicks)

    def item_matrix(self) -> tf.Tensor:
        return self.item_space.vectors(tf.range(len(self.vocabulary)))

    def item_vectors(self) -> tuple[pa.Array, np.ndarray, np.ndarray]:
        count = len(self.vocabulary)
        return self.vocabulary.ids, self.item_space.embed(tf.range(count)).numpy(), np.ones(count, bool)

    def encode(self, clicks: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
        return Replayer(self).encode(clicks, starts, ends)

    def call(self, histories: tf.Tensor) -> tf.Tensor:
        """The queries for `histories` [batch, clicks] of item indices, oldest first and padded with -1."""
        is_click = tf.not_equal(histories, UNKNOWN)
        lengths = tf.reduce_sum(tf.cast(is_click, tf.int32), axis=1)
        ends = tf.cumsum(lengths)
        return self.encode(histories[is_click], ends - tf.minimum(lengths, self.max_history), ends)

    def make_predict_function(self, force: bool = False) -> Any:
        # The shapes in `encode` follow the data, which XLA cannot compile.
        jit_compile, self.jit_compile = self.jit_compile, False
        try:
            return super().make_predict_function(force)
        finally:
            self.jit_compile = jit_compile

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "settings": self.settings.model_dump(mode="json"),
            # Strings, because Keras would walk a list element by element.
            "ids": SEPARATOR.join(self.vocabulary.ids.to_pylist()),
            "counts": SEPARATOR.join(map(str, self.vocabulary.counts.tolist())),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        vocabulary = Vocabulary(config["ids"].split(SEPARATOR), np.array(config["counts"].split(SEPARATOR), np.int64))
        return cls(vocabulary, config["name"], **cls.stored_settings(config, GRU4RecSettings))
