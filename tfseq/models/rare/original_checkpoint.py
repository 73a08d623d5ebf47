"""Imports the HDF5 checkpoints that the original RARE code writes."""

import json
from pathlib import Path
from typing import Any

import h5py

from tfseq.data.news import News
from tfseq.errors import InputError
from tfseq.models.rare.model import RARE

_CELLS = {"LSTM": "lstm", "GRU": "gru", "SimpleRNN": "rnn"}


def import_rare_checkpoint(path: str | Path, news: News | None = None) -> RARE:
    """The checkpoint's model, with its weights and a fresh optimiser. Nothing in the file is executed.

    Args:
        news: with the article vectors that the checkpoint was trained on, so that the model can be exported.
    """
    try:
        with h5py.File(path, "r") as file:
            return _rebuild(json.loads(file.attrs["model_config"])["config"], file["model_weights"], news)
    except InputError:
        raise
    except (OSError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as a checkpoint of the original RARE code ({error}).") from error


def _rebuild(graph: dict[str, Any], stored: h5py.Group, news: News | None) -> RARE:
    """Walks back from the output: the layers' names are numbered as Keras saw fit, but the wiring is fixed."""
    layers = {layer["name"]: layer for layer in graph["layers"]}

    def inputs_of(layer: dict[str, Any]) -> list[dict[str, Any]]:
        return [layers[name] for name, *_ in layer["inbound_nodes"][0]]

    def tower_ending_in(layer: dict[str, Any]) -> list[dict[str, Any]]:
        return [*tower_ending_in(inputs_of(layer)[0]), layer] if layer["class_name"] == "Dense" else []

    output = layers[graph["output_layers"][0][0]]
    [product] = inputs_of(output)
    user_tower, article_tower = map(tower_ending_in, inputs_of(product))
    attention, generic = inputs_of(inputs_of(user_tower[0])[0])
    [specific] = inputs_of(attention)
    [history] = inputs_of(generic)
    _, history_length, vector_size = history["config"]["batch_input_shape"]
    model = RARE(
        news,
        recipe="original",
        text="vectors",
        cell=_CELLS[generic["class_name"]],
        units=generic["config"]["units"],
        history_length=history_length,
        vector_size=vector_size,
        tower_units=[layer["config"]["units"] for layer in user_tower],
    )
    ours: list[Any] = [model.specific_encoder, model.attention, model.generic_encoder, model.output_layer]
    theirs = [specific, attention, generic, output, *user_tower, *article_tower]
    for layer, original in zip(ours + model.user_tower + model.article_tower, theirs, strict=True):
        group = stored[original["name"]]
        layer.set_weights([group[name][()] for name in group.attrs["weight_names"]])
    return model
