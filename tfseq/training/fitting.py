"""A model learns in stages, each one call of Keras' `fit`. Whoever trains it says how those calls are made."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfseq.errors import InputError


class Stage(NamedTuple):
    """What one call of Keras' `fit` needs."""

    model: keras.Model
    batches: tf.data.Dataset
    clicks: int  # in one epoch
    epochs: int
    callbacks: Sequence[keras.callbacks.Callback] = ()
    validation_data: tf.data.Dataset | None = None

    def run(self, *callbacks: keras.callbacks.Callback, **options: Any) -> keras.callbacks.History:
        """Calls `fit`, with these `callbacks` after the stage's own. `options` are further arguments of `fit`."""
        usual = {"epochs": self.epochs, "verbose": 0, "validation_data": self.validation_data}
        return self.model.fit(self.batches, callbacks=[*self.callbacks, *callbacks], **usual | options, shuffle=False)


class Fit:
    """Runs each stage that a model hands to it. A subclass adds checkpoints, or a caller's options."""

    # While this is true, stages are passed over and the weights mean nothing: a later stage will restore them.
    is_replaying = False

    def __call__(self, stage: Stage) -> None:
        stage.run()


class CallersFit(Fit):
    """Gives each stage the arguments of one call of `model.fit`, and keeps one history of them all.

    Args:
        model: the one that `history` belongs to.
        callbacks: added to each stage's own.
        shuffle: taken as in Keras, and ignored: the batches have their own order.
        options: further arguments of Keras' `fit`.
    """

    def __init__(self, model: keras.Model, callbacks: Any = None, shuffle: bool = False, **options: Any) -> None:
        if options.get("initial_epoch"):
            raise InputError("with sessions, fit takes no initial_epoch: pass model.batches(sessions)")
        self._callbacks = callbacks or ()
        self._options = {"verbose": "auto"} | options
        self.history = keras.callbacks.History()
        self.history.set_model(model)
        self.history.on_train_begin()

    def __call__(self, stage: Stage) -> None:
        done = len(self.history.epoch)
        own = stage.run(*self._callbacks, **self._options | {"initial_epoch": done, "epochs": done + stage.epochs})
        for place, epoch in enumerate(own.epoch):
            logs = {name: values[place] for name, values in own.history.items() if place < len(values)}
            self.history.on_epoch_end(epoch, logs)
