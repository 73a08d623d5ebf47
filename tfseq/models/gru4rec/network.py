"""GRU4Rec's layers, and how a click passes through them. Training and serving both take this one path:

item index -> `embed` -> `encoder_inputs` -> `sequence_encoder` -> `queries` -> times `item_matrix`

Types and pauses are added to the sequence encoder's inputs, and a goal bends its outputs.
"""

import random
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from tfseq.data.event_types import NO_TYPE
from tfseq.data.indices import UNKNOWN
from tfseq.data.sessions import Sessions
from tfseq.data.vocabulary import Vocabulary
from tfseq.errors import InputError
from tfseq.features.content import ContentShape, ItemContent
from tfseq.features.events import Events
from tfseq.features.session_features import Inputs
from tfseq.layers.content_encoder import ContentItemEncoder
from tfseq.layers.event_encoder import EventEncoder
from tfseq.layers.gru import GATES, SessionGRU, StackedGRU, glorot_per_gate
from tfseq.layers.item_encoders import CosineItemEncoder, DotItemEncoder, ItemEncoder
from tfseq.layers.sampled_loss import SampledLoss
from tfseq.layers.sequence_encoder import SequenceEncoder
from tfseq.models.base import next_seed, seeds_from
from tfseq.models.gru4rec.head import CountingHead
from tfseq.models.gru4rec.hiding import with_some_hidden
from tfseq.models.gru4rec.lane_model import Batch, LaneModel, Prediction, Update
from tfseq.models.gru4rec.lanes import Lanes, Layout, lay_out
from tfseq.models.gru4rec.newcomers import Newcomers
from tfseq.ops import precision
from tfseq.ops.noise import dropout
from tfseq.ops.uneven import line_up
from tfseq.recipes.gru4rec import GRU4RecSettings
from tfseq.text.content_reader import ContentReader
from tfseq.training.losses import RankingLoss
from tfseq.training.optimizers import SparseAdagrad

# The head adds small numbers to its seed, and must stay below 2**31.
_HEAD_SEED_BITS = 30

Embed = Callable[[tf.Tensor], tf.Tensor]


class SessionNetwork(LaneModel):
    """The part of `GRU4Rec` that Keras' own `fit` trains. `GRU4Rec` describes the arguments."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        settings: GRU4RecSettings,
        sequence_encoder: SequenceEncoder | None,
        content: ContentShape | None,
        name: str,
    ) -> None:
        super().__init__(vocabulary, name=name)
        self.settings = settings
        self.content_reader: ContentReader | None = None
        self.content_shape = content
        self.newcomers: Newcomers = {}
        self._item_content: ItemContent | None = None
        self._block_size: int | None = None
        seeds = seeds_from(settings.seed)
        self.seed_generator = keras.random.SeedGenerator(next_seed(seeds))

        # Stored models name their weights after `item_space`, `gru_layers` and `head`, in this order of making.
        self.item_space = self._new_item_encoder(content, next_seed(seeds))
        self.input_table = self._new_input_table()
        self.gru_layers = [] if sequence_encoder else self._new_gru_layers(seeds)
        self.sequence_encoder = sequence_encoder or StackedGRU(self.gru_layers)
        if sequence_encoder:
            self._build_users_encoder()
        self.add_lane_states(settings.batch_size, self.sequence_encoder.state_parts())
        self.sampled_loss = self._new_sampled_loss(next_seed(seeds))
        self.event_encoder = self._new_event_encoder()
        inputs = Inputs(len(vocabulary.type_names), vocabulary.spans_visits, content)
        self.head = CountingHead(vocabulary, inputs, seeds.getrandbits(_HEAD_SEED_BITS)) if settings.rerank else None
        self.built = True
        self.compile()

    def _new_item_encoder(self, content: ContentShape | None, seed: int) -> ItemEncoder:
        item_count = len(self.vocabulary)
        width = self.settings.units[-1]
        if content is not None:
            sizes = (content.slots, content.label_count, content.vector_width, content.piece_count)
            return ContentItemEncoder(item_count, width, *sizes, seed)
        kind = CosineItemEncoder if self.settings.scoring == "cosine" else DotItemEncoder
        return kind(item_count, width, seed)

    def _new_event_encoder(self) -> EventEncoder | None:
        vocabulary = self.vocabulary
        if not (vocabulary.type_names or vocabulary.spans_visits):
            return None
        input_width = self.embed(tf.zeros([1], tf.int32)).shape[1]
        return EventEncoder(len(vocabulary.type_names), input_width, self.item_space.width)

    def _new_input_table(self) -> keras.Variable | None:
        settings = self.settings
        if settings.input == "shared":
            return None
        # A 1-of-N click times the first layer's kernel is one row of that kernel.
        gates = GATES if settings.input == "one-hot" else 1
        shape = (len(self.vocabulary), gates * (settings.input_width or settings.units[0]))
        table = self.add_weight(shape, "zeros", name="input_table")
        table.assign(glorot_per_gate(shape, gates, self.seed_generator))
        return table

    def _new_gru_layers(self, seeds: random.Random) -> list[SessionGRU]:
        settings = self.settings
        widths_below = [settings.input_width, *settings.units[:-1]]
        return [
            SessionGRU(units, width_below, settings.dropout_hidden, next_seed(seeds))
            for units, width_below in zip(settings.units, widths_below, strict=True)
        ]

    def _build_users_encoder(self) -> None:
        """Runs it once, so that it and its layers have their weights before anything is compiled."""
        encoder = self.sequence_encoder
        if self.settings.input_width is None:
            raise InputError("an encoder of your own takes embeddings: set input to 'shared' or 'separate'")
        inputs = tf.zeros([1, self.settings.input_width])
        if not encoder.built:
            encoder.build(inputs.shape)
        outputs, _ = encoder(inputs, tf.zeros([1, encoder.state_width]), tf.ones([1, 1], tf.bool))
        if outputs.shape[1] != self.item_space.width:
            raise InputError(
                f"{type(encoder).__name__}.read_out gives {outputs.shape[1]} numbers a row, "
                f"and must give as many as the model has units: {self.item_space.width}"
            )

    def _new_sampled_loss(self, seed: int) -> SampledLoss:
        settings = self.settings
        is_softmax = settings.loss in ("cross-entropy", "tfrs-retrieval")
        layer = SampledLoss(
            item_count=len(self.vocabulary),
            sample_size=settings.n_sample,
            sample_alpha=settings.sample_alpha,
            in_batch_negatives=settings.in_batch_negatives,
            logq=settings.logq if is_softmax else 0.0,
            activation=settings.score_activation,
            adds_tfrs_loss=settings.loss == "tfrs-retrieval",
            seed=seed,
        )
        layer.sample_by(self.vocabulary.counts)
        return layer

    @property
    def max_history(self) -> int:
        """A history is answered from so many of its newest known ids."""
        return self.settings.max_history

    def read_content(self, reader: ContentReader) -> None:
        """Describes the items to the item encoder, from the vocabulary's catalogue."""
        assert isinstance(self.item_space, ContentItemEncoder) and self.vocabulary.catalogue is not None
        self.content_reader = reader
        self._item_content = reader.read(self.vocabulary.catalogue, self.vocabulary.ids)
        self.item_space.describe(self._item_content)

    def item_content(self) -> ItemContent | None:
        """What it sees of the catalogue, if it learns from one."""
        return self._item_content

    def usual_optimizer(self) -> keras.Optimizer:
        settings = self.settings
        return SparseAdagrad(settings.learning_rate, settings.momentum, settings.epsilon, settings.row_wise)

    def compile(self, optimizer: Any = None, loss: Any = None, *arguments: Any, **kwargs: Any) -> None:
        """As Keras' `compile`. What is left out is the recipe's.

        A `loss` and `metrics` get one-hot labels and logits, both [examples, 1 + negatives].
        """
        settings = self.settings
        if settings.loss != "tfrs-retrieval":
            loss = loss or RankingLoss(settings.loss, settings.bpreg, settings.elu_param)
        elif loss:
            raise InputError("the setting loss='tfrs-retrieval' is a loss already: leave out one of the two")
        # Idle lanes must not count, and only weighted metrics can leave them out.
        users_metrics = [*(kwargs.pop("metrics", None) or ()), *(kwargs.pop("weighted_metrics", None) or ())]
        super().compile(optimizer, loss, *arguments, weighted_metrics=users_metrics or None, **kwargs)
        if users_metrics:
            with self.distribute_strategy.scope():
                self.build_metrics(self.sampled_loss.score_count(settings.batch_size * settings.gradient_steps))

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
        settings = self.settings
        layout = Layout(settings.batch_size, settings.gradient_steps, settings.max_history, block_size)
        return lay_out(sessions, self.vocabulary, layout)

    def for_training(self, lanes: Lanes) -> Lanes:
        return with_some_hidden(lanes, self.optimizer.iterations, self.seed_generator) if lanes.details else lanes

    def embed(self, clicks: tf.Tensor) -> tf.Tensor:
        """The embeddings [clicks, input width] of item indices [clicks]."""
        if self.input_table is None:
            return self.item_space(clicks)[:, : self.item_space.width]
        return tf.gather(self.input_table.value, clicks)

    def encoder_inputs(self, embeddings: tf.Tensor) -> tf.Tensor:
        """What the sequence encoder reads for clicks with these `embeddings`. Both are [clicks, input width]."""
        return self.item_space.input_gain * embeddings

    def queries(self, outputs: tf.Tensor, last_embeddings: tf.Tensor) -> tf.Tensor:
        """[rows, query width], from the sequence encoder's `outputs` and the embeddings of the last clicks."""
        return self.item_space.queries(outputs, last_embeddings)

    def item_matrix(self) -> tf.Tensor:
        return self.item_space(tf.range(len(self.vocabulary)))

    def call(self, inputs: tf.Tensor | Update, training: bool = False) -> tf.Tensor | Prediction:
        """The queries [batch, query width] for histories [batch, clicks] of item indices.

        Histories come oldest first, padded with -1. `fit` and `evaluate` pass an `Update` instead.
        """
        if isinstance(inputs, Update):
            return self._predict_lanes(inputs, training)
        is_click = tf.not_equal(inputs, UNKNOWN)
        lengths = tf.reduce_sum(tf.cast(is_click, tf.int32), axis=1)
        ends = tf.cumsum(lengths)
        return self.encode(inputs[is_click], ends - tf.minimum(lengths, self.max_history), ends)

    def _predict_lanes(self, update: Update, training: bool) -> Prediction:
        examples = tf.nest.map_structure(lambda part: tf.reshape(part, [-1]), update.lanes)  # [steps * lanes]
        embeddings = self.embed(examples.inputs)
        if training and self.settings.dropout_embed:
            embeddings = dropout(embeddings, self.settings.dropout_embed, self.seed_generator)
        details = examples.details
        events = Events(examples.inputs, details.get("types"), details.get("pauses"))
        inputs = self._inputs_of(events, embeddings)
        outputs, state = self.sequence_encoder(inputs, update.state, update.lanes.is_start, training=training)
        queries = self.queries_for(details.get("goals"), outputs, events, embeddings)
        scores = self.sampled_loss(
            queries, examples.targets, examples.is_scored, item_vectors=self.item_space, training=training
        )
        return Prediction(scores, queries, state)

    def _inputs_of(self, events: Events, embeddings: tf.Tensor) -> tf.Tensor:
        inputs = self.encoder_inputs(embeddings)
        if self.event_encoder is None:
            return inputs
        return inputs + self.event_encoder(events.types, events.pauses)

    def queries_for(
        self, goals: tf.Tensor, outputs: tf.Tensor, last_events: Events, last_embeddings: tf.Tensor
    ) -> tf.Tensor:
        """As `queries`, for the type [rows] that each row wants predicted."""
        if self.event_encoder is not None:
            outputs, last_embeddings = self.event_encoder.towards(goals, outputs, last_events.types, last_embeddings)
        return self.queries(outputs, last_embeddings)

    def encode(self, clicks: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
        """The query [histories, query width] after each history `clicks[start:end]`; zeros if that is empty."""
        has_clicks = ends > starts
        first_states = tf.zeros([tf.size(ends), self.sequence_encoder.state_width])
        states = self.advance(first_states, Events.of_clicks(clicks), starts, ends, self.embed)
        # Item 0 stands in for the last click of an empty history.
        last = Events.of_clicks(tf.gather(tf.pad(clicks, [[1, 0]]), tf.where(has_clicks, ends, 0)))
        goals = tf.fill(tf.shape(ends), NO_TYPE)
        queries = self.queries_for(goals, self.sequence_encoder.read_out(states), last, self.embed(last.items))
        return tf.where(has_clicks[:, None], queries, 0.0)

    def advance(self, states: tf.Tensor, events: Events, starts: tf.Tensor, ends: tf.Tensor, embed: Embed) -> tf.Tensor:
        """Each row of `states` [histories, state width] after its `events[start:end]`.

        Args:
            embed: the method `embed`, or a quicker equal of it.
        """
        lined_up = line_up(starts, ends)
        events = events.take(lined_up.places)
        inputs = self._inputs_of(events, embed(events.items))
        last_states = self.sequence_encoder.replay(inputs, tf.gather(states, lined_up.order), lined_up.counts)
        return tf.gather(last_states, tf.math.invert_permutation(lined_up.order))

    def train_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        with precision.mixed(self.settings.mixed_precision):
            return super().train_step(batch)

    def make_predict_function(self, force: bool = False) -> Any:
        # The shapes in `encode` follow the data, which XLA cannot compile.
        jit_compile = self.jit_compile
        self.jit_compile = False
        try:
            return super().make_predict_function(force)
        finally:
            self.jit_compile = jit_compile
