"""The SavedModel: its signatures, and the manifest that says what it is."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf

from tfseq import metrics
from tfseq.data.write import atomically
from tfseq.errors import InputError
from tfseq.export.versions import read_manifest, write_manifest
from tfseq.ranking import Ranker, SequenceModel

# The features of a session's `tf.train.Example`: its raw ids, and how many of the last are targets.
ITEMS, PREDICTIONS = "items", "predictions"


def export_model(model: SequenceModel, folder: str | Path, about: Mapping[str, Any] | None = None) -> None:
    """Writes `model` to a new `folder` for TF Serving. `about` goes into its manifest."""
    folder = Path(folder)
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder}: this is not empty. Export to a new folder, such as the next version's.")
    ranker = Ranker(model)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def evaluate(examples: tf.Tensor) -> dict[str, tf.Tensor]:
        return _session_means(ranker, examples)

    signatures = {
        "serving_default": ranker.recommend_default,
        "recommend": ranker.recommend,
        "evaluate": evaluate,
    }
    # Only the weights that scoring reads: no optimiser, sampler or lane state.
    ranker.weights = list(ranker.recommend.get_concrete_function().variables)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    facts = {"items": len(model.vocabulary), "max_history": model.max_history}
    with atomically(folder) as draft:
        tf.saved_model.save(ranker, str(draft), signatures, options)
        write_manifest(draft, facts | dict(about or {}))


def load(folder: Path) -> Ranker:
    """The exported ranker. It has the same functions as a live one."""
    read_manifest(folder)
    return tf.saved_model.load(str(folder))


def _session_means(ranker: Ranker, examples: tf.Tensor) -> dict[str, tf.Tensor]:
    """For TFX's Evaluator: from serialized sessions to each one's mean figures [batch, 1]."""
    features = {
        ITEMS: tf.io.RaggedFeature(tf.string, row_splits_dtype=tf.int32),
        PREDICTIONS: tf.io.FixedLenFeature([], tf.int64),
    }
    parsed = tf.io.parse_example(examples, features)
    lengths = parsed[ITEMS].row_lengths()
    context = lengths - tf.clip_by_value(tf.cast(parsed[PREDICTIONS], tf.int32), 0, lengths)
    replayed = ranker.replay(parsed[ITEMS].values, lengths, context, metrics.CUTOFF)
    gains = metrics.gains(replayed["rank"])
    gains["lift"] = gains["mrr"] - metrics.gains(replayed["popularity_rank"])["mrr"]
    return {
        name: tf.math.unsorted_segment_mean(gain, replayed["session"], tf.size(examples))[:, None]
        for name, gain in gains.items()
    }
