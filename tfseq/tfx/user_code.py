"""The functions that the stock Transform, Trainer and Evaluator components call."""

from dataclasses import replace
from typing import Any

import pyarrow as pa
import tensorflow as tf
import tensorflow_transform as tft
from tfx.components.trainer.fn_args_utils import FnArgs

from tfseq.config import Config
from tfseq.data.log import Split
from tfseq.data.sessions import Sessions
from tfseq.data.vocabulary import Vocabulary
from tfseq.support import remote
from tfseq.support.atomic import copy_folder
from tfseq.tfx import examples
from tfseq.workflows.steps.fit import fit_candidate
from tfseq.workflows.store.layout import with_local_output
from tfseq.workflows.tasks import task_of

_TRAIN_ITEMS = "train_items"
_ALL_ITEMS = "all_items"
# The text format drops ids that hold a line break.
_FORMAT = "tfrecord_gzip"


def preprocessing_fn(inputs: dict[str, Any]) -> dict[str, Any]:
    """Makes the judged model's vocabulary and the final one's, and turns ids into indices of the latter."""
    items = inputs[examples.ITEMS]
    is_train = tf.gather(inputs[examples.IS_TRAIN].values == 1, items.indices[:, 0])
    tft.vocabulary(items.values[is_train], vocab_filename=_TRAIN_ITEMS, file_format=_FORMAT)
    counted = items.values[is_train | ~_is_in_train_too(inputs)] if examples.VISITS in inputs else items.values
    all_items = tft.vocabulary(counted, vocab_filename=_ALL_ITEMS, file_format=_FORMAT)
    indices = tft.apply_vocabulary(items, all_items, file_format=_FORMAT)
    return {name: values for name, values in inputs.items() if name != examples.IS_TRAIN} | {examples.ITEMS: indices}


def _is_in_train_too(inputs: dict[str, Any]) -> tf.Tensor:
    """[items] of users' histories in the validation slice. A single earlier event is in no training history."""
    rows, positions = tf.unstack(inputs[examples.ITEMS].indices, 2, axis=1)
    lengths = tf.math.segment_sum(tf.ones_like(rows), rows)
    context = tf.gather(lengths - inputs[examples.PREDICTIONS].values, rows)
    return (positions < context) & (context > 1)


def run_fn(arguments: FnArgs) -> None:
    transformed = tft.TFTransformOutput(arguments.transform_graph_path)
    train_ids = pa.array(transformed.vocabulary_by_name(_TRAIN_ITEMS), pa.string())
    all_ids = pa.array(transformed.vocabulary_by_name(_ALL_ITEMS), pa.string())
    config = Config.model_validate(arguments.custom_config)
    task = task_of(config)
    split = Split(
        train=task.part_of(examples.read_sessions(arguments.train_files, all_ids)),
        validation=task.part_of(examples.read_sessions(arguments.eval_files, all_ids)),
    )
    plan = examples.PLAN.validate_python(arguments.hyperparameters)
    train_items = _counted(train_ids, split.train.as_sessions())
    all_items = _counted(all_ids, split.all_sessions())
    model_artifact = remote.located(arguments.serving_model_dir).parent
    with with_local_output(config) as settings, remote.mirrored(model_artifact) as folder:
        copy_folder(fit_candidate(settings, plan, split, train_items, all_items).folder, folder)


def _counted(ids: pa.Array, sessions: Sessions) -> Vocabulary:
    seen = sessions.vocabulary
    return replace(seen, ids=ids, counts=seen.counts[seen.indices(ids)])


def custom_eval_shared_model(**arguments: Any) -> None:
    """Has the Evaluator load no model: its examples already hold the judged export's outcomes."""
