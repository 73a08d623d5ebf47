"""What reads a session, click by click. Training and serving run the same `step` and `read_out`."""

import keras
import tensorflow as tf


class SequenceEncoder(keras.layers.Layer):
    """Keeps all that it knows of a session in a state: `state_width` numbers, which start as zeros.

    A subclass sets `state_width` by the end of `build`, and gives `step` and `read_out`. From those two this class
    makes `call`, which trains on lanes, and `replay`, which answers requests. docs/extending.md has an example.
    """

    state_width: int

    def step(self, inputs: tf.Tensor, state: tf.Tensor, training: bool = False) -> tf.Tensor:
        """The state [rows, state_width] after one more click in each row.

        Args:
            inputs: [rows, any] the clicks, as `project` returns them.
            state: [rows, state_width] before them.
        """
        raise NotImplementedError

    def read_out(self, states: tf.Tensor, training: bool = False) -> tf.Tensor:
        """[rows, units] what the next item is predicted from, for `states` [rows, state_width]."""
        return states

    def project(self, inputs: tf.Tensor) -> tf.Tensor:
        """Any work on `inputs` [clicks, input width] that needs no state, and so is done for all clicks at once."""
        return inputs

    def state_parts(self) -> list[int]:
        """The widths of the pieces in which a model stores a state."""
        return [self.state_width]

    def call(
        self, inputs: tf.Tensor, state: tf.Tensor, is_start: tf.Tensor, training: bool = False
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Follows sessions side by side, each in a lane.

        Args:
            inputs: [steps * lanes, input width], step by step.
            state: [lanes, state_width] before the first step.
            is_start: [steps, lanes] where a new session begins, from a state of zeros.

        Returns:
            The output after each click [steps * lanes, units], and the last state [lanes, state_width].
        """
        step_count = is_start.shape[0]
        states = []
        for step, projected in enumerate(tf.split(self.project(inputs), step_count)):
            state = tf.where(is_start[step, :, None], 0.0, state)
            state = self.step(projected, state, training=training)
            states.append(state)
        return self.read_out(tf.concat(states, 0), training=training), state

    def replay(self, inputs: tf.Tensor, first_states: tf.Tensor, counts: tf.Tensor) -> tf.Tensor:
        """The states after histories of uneven lengths, which are lined up to end together.

        Args:
            inputs: [clicks, input width], step by step. Each step has one for each of the first `counts[step]` rows.
            first_states: [rows, state_width], the longest history's first. A row starts from its own when it joins.
            counts: [steps], never falling.

        Returns:
            [rows, state_width]. A row without clicks keeps its first state.
        """
        step_count = tf.size(counts)
        rows_with_clicks = tf.reduce_max(tf.pad(counts, [[0, 1]]))
        joining_counts = counts - tf.pad(counts, [[1, 0]])[:-1]
        projected = _in_steps(self.project(inputs), counts)
        joining = _in_steps(first_states[:rows_with_clicks], joining_counts)

        def read_one_click(step: tf.Tensor, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            state = tf.concat([state, joining.read(step)], 0)
            return step + 1, tf.ensure_shape(self.step(projected.read(step), state), [None, self.state_width])

        _, last_states = tf.while_loop(
            lambda step, _: step < step_count,
            read_one_click,
            loop_vars=(0, tf.zeros([0, self.state_width])),
            shape_invariants=(tf.TensorShape([]), tf.TensorShape([None, self.state_width])),
        )
        return tf.concat([last_states, first_states[rows_with_clicks:]], 0)


def _in_steps(rows: tf.Tensor, counts: tf.Tensor) -> tf.TensorArray:
    """Runs of `rows`, with `counts[step]` in each."""
    runs = tf.TensorArray(tf.float32, tf.size(counts), infer_shape=False, element_shape=[None, rows.shape[1]])
    return runs.split(rows, counts)
