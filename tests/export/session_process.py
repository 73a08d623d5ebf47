"""Runs an export as TF Serving does, in a process that knows nothing of tfseq. Requests and replies are JSON lines."""

import json
import sys

import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401

with tf.compat.v1.Session(graph=tf.Graph()) as session:
    signatures = tf.compat.v1.saved_model.load(session, ["serve"], sys.argv[1]).signature_def
    assert "tfseq" not in sys.modules
    for line in sys.stdin:
        name, inputs = json.loads(line)
        signature = signatures[name]
        feeds = {
            signature.inputs[key].name: [value.encode("latin-1") if isinstance(value, str) else value for value in rows]
            for key, rows in inputs.items()
        }
        outputs = session.run({key: output.name for key, output in signature.outputs.items()}, feeds)
        reply = {key: np.asarray(value).tolist() for key, value in outputs.items()}
        print(json.dumps(reply, default=lambda value: value.decode("latin-1")), flush=True)
