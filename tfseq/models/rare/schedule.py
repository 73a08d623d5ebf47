"""How RARE learns: its optimiser, and which reads each stage of training takes."""

import math
from typing import TYPE_CHECKING

import keras
import numpy as np

from tfseq.data.news import News
from tfseq.models.rare.batches import LEAST_STEPS
from tfseq.models.rare.negatives import trainable_reads
from tfseq.recipes.rare import RARESettings
from tfseq.training.fitting import Stage

if TYPE_CHECKING:
    from tfseq.models.rare.model import RARE

# The weights are averaged over one of so many parts of an epoch.
_AVERAGED_PARTS = 5
# The recipe `original` holds one of so many reads out, and stops after so many epochs that are no better on them.
_READS_PER_HELD_READ = 5
_PATIENCE = 2
# A later stage also takes the newest of so many parts of the reads.
_REPLAYED_PARTS = 5


def usual_optimizer(settings: RARESettings, read_count: int) -> keras.Optimizer:
    if settings.recipe == "original":  # Keras 2.0's defaults
        return keras.optimizers.Adadelta(settings.learning_rate, rho=0.95, epsilon=1e-8)
    # Averaging the weights does what a falling rate would, and needs no planned end.
    steps = max(min(read_count, settings.max_reads) / settings.batch_size, LEAST_STEPS)
    averaged_steps = steps / _AVERAGED_PARTS
    return keras.optimizers.Adam(settings.learning_rate, use_ema=True, ema_momentum=1 - 1 / averaged_steps)


def whole_stage(model: "RARE", news: News, epochs: int) -> Stage:
    """The recipe's training on the targets of `news`."""
    reads = trainable_reads(news, model.settings.max_reads)
    if model.settings.recipe == "default":
        return Stage(model, model.batches(news, reads), len(reads), epochs)
    shuffled = np.random.default_rng(model.layout_seed).permutation(reads)
    held, kept = np.split(shuffled, [math.ceil(len(reads) / _READS_PER_HELD_READ)])
    stop = keras.callbacks.EarlyStopping(patience=_PATIENCE, restore_best_weights=True)
    return Stage(model, model.batches(news, kept), len(kept), epochs, [stop], model.batches(news, held))


def newest_stage(model: "RARE", news: News) -> Stage:
    """One more epoch, on the targets of `news`, which are the newest of the reads that `model` keeps."""
    limit = model.settings.max_reads
    # The targets may be one read a reader, too few to go on with alone.
    recent = trainable_reads(model.news, min(limit, len(news.reads.items)) // _REPLAYED_PARTS + 1)
    reads = np.union1d(trainable_reads(news, limit), recent)
    return Stage(model, model.batches(model.news, reads), len(reads), 1)
