"""Ends a training run on the mean of its last weights, which ranks better than any of them."""

from typing import Any

import keras


class WeightAverage(keras.callbacks.Callback):
    """Averages the trainable weights over the ends of the last `epochs` epochs.

    Keras' own moving average reads the whole item table at every update.
    """

    def __init__(self, epochs: int) -> None:
        super().__init__()
        self._epochs = epochs
        self.sums: list[Any] = []

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if epoch >= self.params["epochs"] - self._epochs:
            weights = self.model.trainable_weights
            sums = self.sums or [0 for _ in weights]
            self.sums = [weight + total for weight, total in zip(weights, sums, strict=True)]
        # Before the last epoch's other callbacks. A run that is stopped early keeps what its stopper chose.
        if epoch == self.params["epochs"] - 1:
            for weight, total in zip(self.model.trainable_weights, self.sums, strict=True):
                weight.assign(total / self._epochs)
