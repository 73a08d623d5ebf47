"""GRU4Rec's optimiser."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tfseq.ops.devices import INDEX_TYPE


def is_table(variable: keras.Variable) -> bool:
    """Whether it has a row for each item. Such weights, and their optimiser slots, have "table" in their name."""
    return "table" in variable.name


@keras.saving.register_keras_serializable("tfseq")
class SparseAdagrad(keras.optimizers.Optimizer):
    """Adagrad with momentum that, given `tf.IndexedSlices`, touches only the rows named.

        accumulator += gradient ** 2          # starts at 0
        velocity = momentum * velocity + learning_rate * gradient / sqrt(accumulator + epsilon)
        variable -= velocity

    Gradients of a repeated row are summed first. All shapes are static, so it compiles under XLA.

    Args:
        row_wise: tables keep one accumulator a row, fed by its mean square. See `is_table`.
    """

    def __init__(
        self,
        learning_rate: float | keras.optimizers.schedules.LearningRateSchedule = 0.05,
        momentum: float = 0.0,
        epsilon: float = 1e-6,
        row_wise: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.momentum = momentum
        self.epsilon = epsilon
        self.row_wise = row_wise

    def build(self, variables: Sequence[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        self._accumulators = []
        self._velocities = []
        self._leaders = []
        for variable in variables:
            shape = variable.shape
            name = variable.name
            pooled = (shape[0], 1) if self.row_wise and is_table(variable) else shape
            self._accumulators.append(self.add_variable(pooled, name=f"{name}_accumulator"))
            self._leaders.append(self.add_variable(shape[:1], dtype=INDEX_TYPE, name=f"{name}_leader"))
            if self.momentum:
                self._velocities.append(self.add_variable(shape, name=f"{name}_velocity"))

    def update_step(self, gradient: Any, variable: tf.Variable, learning_rate: tf.Tensor) -> None:
        index = self._get_variable_index(variable)
        learning_rate = tf.cast(learning_rate, variable.dtype)
        rows = (
            _Rows(gradient, self._leaders[index].value) if isinstance(gradient, tf.IndexedSlices) else _Whole(gradient)
        )

        accumulator = self._accumulators[index].value
        square = tf.square(rows.from_leaders(rows.gradient))
        if accumulator.shape != variable.shape:
            square = tf.reduce_mean(square, axis=1, keepdims=True)
        total = rows.read(accumulator) + square
        self.assign(accumulator, rows.placed(total))
        step = rows.gradient * (-learning_rate * tf.math.rsqrt(total + self.epsilon))
        if self.momentum:
            velocity = self._velocities[index].value
            step += self.momentum * rows.is_leader * rows.read(velocity)
            self.assign(velocity, rows.placed(rows.from_leaders(step)))
        self.assign_add(variable, rows.placed(step))

    def get_config(self) -> dict[str, Any]:
        own = {"momentum": self.momentum, "epsilon": self.epsilon, "row_wise": self.row_wise}
        return super().get_config() | own


class _Rows:
    """The rows that a sparse gradient names. Of a repeated row's slices, one leads: it gets their sum, the rest 0.

    `tf.unique` has no static shape and sorting is slow. Instead every slice writes its place into
    its row of `leaders`, and whichever write lands last has elected the leader.
    """

    def __init__(self, gradient: tf.IndexedSlices, leaders: tf.Variable) -> None:
        self._rows = gradient.indices
        count = tf.shape(self._rows)[0]
        leaders.scatter_update(self.placed(tf.cast(tf.range(count), leaders.dtype)))
        self._leader = tf.cast(self.read(leaders), tf.int32)
        self.gradient = tf.math.unsorted_segment_sum(gradient.values, self._leader, count)
        is_leader = tf.cast(self._leader == tf.range(count), self.gradient.dtype)
        self.is_leader = tf.reshape(is_leader, [-1] + [1] * (self.gradient.shape.rank - 1))

    def read(self, variable: tf.Variable) -> tf.Tensor:
        return tf.gather(variable, self._rows)

    def from_leaders(self, values: tf.Tensor) -> tf.Tensor:
        """Equal for all slices of a row, so that it does not matter which of their writes lands last."""
        return tf.gather(values, self._leader)

    def placed(self, values: tf.Tensor) -> tf.IndexedSlices:
        return tf.IndexedSlices(values, self._rows)


class _Whole:
    """As `_Rows`, for a dense gradient."""

    is_leader = 1.0
    read = from_leaders = placed = staticmethod(tf.convert_to_tensor)

    def __init__(self, gradient: tf.Tensor) -> None:
        self.gradient = gradient
