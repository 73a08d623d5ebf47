"""An export as TF Serving runs it: a graph in a session, with no Python objects rebuilt."""

from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401 (an export may hold its ops)

VARIABLES = "variables/variables"


class SessionModel:
    def __init__(self, folder: Path, config: tf.compat.v1.ConfigProto | None = None) -> None:
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=config)
        try:
            with self._session.graph.as_default():
                graph = tf.compat.v1.saved_model.load(self._session, ["serve"], str(folder))
        except BaseException:
            self.close()
            raise
        # Copies, so that the rest of the graph's proto can be freed.
        self.signatures = {
            name: type(part).FromString(part.SerializeToString()) for name, part in graph.signature_def.items()
        }
        self._callables: dict[str, Any] = {}

    def run(self, name: str, inputs: Mapping[str, Any]) -> dict[str, np.ndarray]:
        signature = self.signatures[name]
        if name not in self._callables:
            fetches = {key: output.name for key, output in signature.outputs.items()}
            feeds = [signature.inputs[key].name for key in sorted(signature.inputs)]
            self._callables[name] = self._session.make_callable(fetches, feeds)
        return self._callables[name](*(inputs[key] for key in sorted(inputs)))

    def close(self) -> None:
        self._session.close()


def read_variables(folder: Path, leaving_out: Container[str] = ()) -> dict[str, Any]:
    """An export's checkpoint, by key."""
    reader = tf.train.load_checkpoint(str(folder / VARIABLES))
    return {key: reader.get_tensor(key) for key in reader.get_variable_to_shape_map() if key not in leaving_out}
