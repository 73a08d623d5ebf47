"""Requests that TF Serving replays before a version takes traffic, so that no caller waits for a first run."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from tfseq.client.inputs import DEFAULT_K, SEPARATOR
from tfseq.client.rules import join_rules, rule_list
from tfseq.ranking.ranker import Ranker

WARM_UP = "assets.extra/tf_serving_warmup_requests"
_ID_COUNT = 8
_ROW_COUNT = 3


def write_warm_up(model: Path, ranker: Ranker) -> None:
    """For each signature, a request of one row and one of three: plain, with no history, and with candidates."""
    ids = [item.decode() for item in ranker.ids.numpy()[-_ID_COUNT:]]
    history = SEPARATOR.join(ids[-1:])
    others = SEPARATOR.join(ids[:-1])
    rows: dict[str, list] = {name: [history, "", others] for name in ("history", "clicks")}
    rows |= {"candidates": ["", "", history], "texts": ["", "", "text"], "k": [DEFAULT_K] * _ROW_COUNT}
    rows["item"] = [ids[-1], "", ids[0]]
    rows |= _further_rows(ranker)
    (model / WARM_UP).parent.mkdir(exist_ok=True)
    with tf.io.TFRecordWriter(str(model / WARM_UP)) as writer:
        for name, signature in ranker.serving_signatures().items():
            for count in (1, _ROW_COUNT):
                log = prediction_log_pb2.PredictionLog()
                request = log.predict_log.request
                request.model_spec.signature_name = name
                for spec in signature.get_concrete_function().structured_input_signature[0]:
                    values = rows.get(spec.name, [""] * _ROW_COUNT)[:count]
                    request.inputs[spec.name].CopyFrom(tf.make_tensor_proto(values, spec.dtype))
                writer.write(log.SerializeToString())


def _further_rows(ranker: Ranker) -> dict[str, list]:
    """The third row also has a goal and rules, if the model takes any."""
    facts = ranker.facts()
    columns = facts["columns"][:1]
    rules = join_rules(rule_list(None, dict.fromkeys(columns, 1), {column: {"": 1} for column in columns}))
    return {"goal": ["", "", "".join(facts["goals"][:1])], "rules": ["", "", rules]}


def read_warm_up(model: Path) -> Iterator[tuple[str, dict[str, np.ndarray]]]:
    """Each request's signature and inputs."""
    for record in tf.data.TFRecordDataset(str(model / WARM_UP)).as_numpy_iterator():
        request = prediction_log_pb2.PredictionLog.FromString(record).predict_log.request
        yield request.model_spec.signature_name, {name: tf.make_ndarray(part) for name, part in request.inputs.items()}
