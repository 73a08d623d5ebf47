"""An export as TF Serving runs it: a graph in a session, with no Python objects rebuilt."""

from collections.abc import Container, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401 (an export may hold its ops)
from tensorflow.core.protobuf.config_pb2 import CallableOptions

VARIABLES = "variables/variables"
_KINDS = {tf.string.as_datatype_enum: object, tf.int32.as_datatype_enum: np.int32}


class SessionModel:
    """A loaded export. Close it to free its memory.

    Args:
        folder: the SavedModel.
        config: the session's options, such as its threads.
    """

    def __init__(self, folder: Path, config: tf.compat.v1.ConfigProto | None = None) -> None:
        self._callables: dict[str, Any] = {}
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

    def run(self, name: str, inputs: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """The outputs of the signature `name`. `inputs` has a value for each row under each input's name."""
        signature = self.signatures[name]
        keys = sorted(signature.outputs)
        if name not in self._callables:
            feed = [signature.inputs[key].name for key in sorted(signature.inputs)]
            fetch = [signature.outputs[key].name for key in keys]
            # The public `make_callable` looks up its feeds again on every call.
            self._callables[name] = self._session._make_callable_from_options(CallableOptions(feed=feed, fetch=fetch))
        feeds = (np.array(inputs[key], _KINDS[signature.inputs[key].dtype]) for key in sorted(signature.inputs))
        return dict(zip(keys, self._callables[name](*feeds), strict=True))

    def close(self) -> None:
        """Frees the graph and its variables. Nothing can be run after this."""
        self._callables = {}
        self._session.close()


def read_variables(folder: Path, leaving_out: Container[str] = ()) -> Iterator[tuple[str, Any]]:
    """An export's checkpoint, a key and its values at a time."""
    reader = tf.train.load_checkpoint(str(folder / VARIABLES))
    return ((key, reader.get_tensor(key)) for key in reader.get_variable_to_shape_map() if key not in leaving_out)
