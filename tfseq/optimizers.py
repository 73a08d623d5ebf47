"""GRU4Rec's optimiser."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf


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
        self._accumulators, self._velocities, self._leaders = [], [], []
        for variable in variables:
            shape, name = variable.shape, variable.name
            pooled = (shape[0], 1) if self.row_wise and is_table(variable) else shape
            self._accumulators.append(self.add_variable(pooled, name=f"{name}_accumulator"))
            self._leaders.append(self.add_variable(shape[:1], dtype="int32", name=f"{name}_leader"))
            if self.momentum:
                self._velocities.append(self.add_variable(shape, name=f"{name}_velocity"))

    def update_step(self, gradient: Any, variable: tf.Variable, learning_rate: tf.Tensor) -> None:
        index = self._get_variable_index(variable)
        learning_rate = tf.cast(learning_rate, variable.dtype)
        rows, is_leader = None, 1.0
        if isinstance(gradient, tf.IndexedSlices):
            rows = gradient.indices
            gradient, is_leader = _sum_repeats(gradient, self._leaders[index].value)

        def read(slot: tf.Variable) -> tf.Tensor:
            return slot if rows is None else tf.gather(slot, rows)

        def add(slot: tf.Variable, change: tf.Tensor) -> None:
            self.assign_add(slot, change if rows is None else tf.IndexedSlices(change, rows))

        # All reads come before any write, so that the writes can run side by side.
        accumulator = self._accumulators[index].value
        square = tf.square(gradient)
        if accumulator.shape != variable.shape:
            square = tf.reduce_mean(square, axis=1, keepdims=True)
        total = read(accumulator) + square
        step = gradient * (-learning_rate * tf.math.rsqrt(total + self.epsilon))
        if self.momentum:
            velocity = self._velocities[index].value
            previous = is_leader * read(velocity)
            step += self.momentum * previous
            add(velocity, step - previous)
        add(variable, step)
        if rows is None:
            accumulator.assign(total)
        else:
            # Of a repeated row's totals, the leader's is the largest.
            accumulator.scatter_max(tf.IndexedSlices(total, rows))

    def get_config(self) -> dict[str, Any]:
        own = {"momentum": self.momentum, "epsilon": self.epsilon, "row_wise": self.row_wise}
        return super().get_config() | own


def _sum_repeats(gradient: tf.IndexedSlices, leaders: tf.Variable) -> tuple[tf.Tensor, tf.Tensor]:
    """Sums the slices of each row into one of them, its leader, and leaves zeros in the others.

    `tf.unique` has no static shape and sorting is slow. Instead every slice writes its place into
    its row of `leaders`, and whichever write lands last has elected the leader.
    """
    count = tf.shape(gradient.indices)[0]
    places = tf.range(count)
    leaders.scatter_update(tf.IndexedSlices(places, gradient.indices))
    leader = tf.gather(leaders, gradient.indices)
    sums = tf.math.unsorted_segment_sum(gradient.values, leader, count)
    is_leader = tf.cast(leader == places, sums.dtype)
    return sums, tf.reshape(is_leader, [-1] + [1] * (sums.shape.rank - 1))
