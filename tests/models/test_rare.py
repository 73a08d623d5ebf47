"""rare_original_cases.json holds outputs of the authors' code (Keras 2.0.8 on Theano) for seeded weights and inputs."""

import json
from pathlib import Path

import h5py
import keras
import numpy as np
import pytest

from tfseq import RARE, InputError, import_rare_checkpoint

CASES = json.loads((Path(__file__).parent / "rare_original_cases.json").read_text())
LABELS = np.array([1, 0, 0, 1, 0, 0, 1, 0], np.float32)[:, None]
SMALL = {"recipe": "original", "units": 8, "tower_units": [64, 32], "history_length": 3, "vector_size": 5}


def as_the_case_was_made(case):
    model = RARE(recipe="original", cell=case["cell"], tower_units=[128, 64, 32][: case["tower_layers"]])
    random = np.random.RandomState(case["seed"])
    encoders = [model.specific_encoder, model.attention, model.generic_encoder]
    for layer in [*encoders, *model.user_tower, *model.article_tower, model.output_layer]:
        gain = 1 if layer is model.output_layer else 1.5
        layer.set_weights([random.uniform(-1, 1, w.shape) * np.sqrt(3 / w.shape[0]) * gain for w in layer.weights])
    histories, candidates = random.uniform(-2, 2, (8, 12, 300)), random.uniform(-2, 2, (8, 1, 300))
    for row, history in enumerate(histories):
        history[:row] = 0
    return model, (histories.astype(np.float32), candidates.astype(np.float32))


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['cell']}-{case['tower_layers']}")
def test_predictions_and_training_match_the_authors_code(case):
    model, inputs = as_the_case_was_made(case)
    assert model.count_params() == case["parameters"]
    np.testing.assert_allclose(model(inputs)[:, 0], case["probabilities"], atol=1e-5, rtol=0)
    # Compiling takes most of the time, so one case stands for all.
    model.compile(run_eagerly=(case["cell"], case["tower_layers"]) != ("gru", 2))
    losses = model.fit(inputs, LABELS, batch_size=8, epochs=3, verbose=0).history["loss"]
    np.testing.assert_allclose(losses, case["adadelta_losses"], atol=1e-5, rtol=0)


def write_as_keras_2(model, path):
    """The original's checkpoint layout, for a one-layer GRU model. The towers' names are in no helpful order."""
    wiring = {
        "input_7": ("InputLayer", [], None, {"batch_input_shape": [None, 12, 300]}),
        "input_8": ("InputLayer", [], None, {"batch_input_shape": [None, 300]}),
        "gru_9": ("GRU", ["input_7"], model.specific_encoder, {"units": 128}),
        "gru_10": ("GRU", ["input_7"], model.generic_encoder, {"units": 128}),
        "attention_1": ("AttentionWithContext", ["gru_9"], model.attention, {}),
        "concatenate_1": ("Concatenate", ["attention_1", "gru_10"], None, {}),
        "dense_10": ("Dense", ["input_8"], model.article_tower[0], {"units": 128}),
        "dense_9": ("Dense", ["concatenate_1"], model.user_tower[0], {"units": 128}),
        "multiply_1": ("Multiply", ["dense_9", "dense_10"], None, {}),
        "dense_11": ("Dense", ["multiply_1"], model.output_layer, {"units": 1}),
    }
    layers = []
    with h5py.File(path, "w") as file:
        for name, (kind, sources, layer, config) in wiring.items():
            nodes = [[[source, 0, 0, {}] for source in sources]]
            layers.append({"name": name, "class_name": kind, "config": config, "inbound_nodes": nodes})
            weights = {f"{name}/{w.name}": w.numpy() for w in layer.weights} if layer else {}
            group = file.create_group(f"model_weights/{name}")
            group.update(weights)
            group.attrs["weight_names"] = np.array(list(weights), "S")
        file.attrs["model_config"] = json.dumps({"config": {"layers": layers, "output_layers": [["dense_11", 0, 0]]}})


def test_a_checkpoint_imports(tmp_path):
    [case] = [case for case in CASES if (case["cell"], case["tower_layers"]) == ("gru", 1)]
    model, inputs = as_the_case_was_made(case)
    write_as_keras_2(model, tmp_path / "rare.hdf5")
    imported = import_rare_checkpoint(tmp_path / "rare.hdf5")
    np.testing.assert_allclose(imported(inputs)[:, 0], case["probabilities"], atol=1e-5, rtol=0)


def test_other_files_are_no_checkpoints(tmp_path):
    (tmp_path / "text.hdf5").write_text("no")
    h5py.File(tmp_path / "empty.hdf5", "w").close()
    for name in ("text.hdf5", "empty.hdf5", "missing.hdf5"):
        with pytest.raises(InputError, match=name):
            import_rare_checkpoint(tmp_path / name)


@pytest.mark.parametrize("encoders", ["generic", "specific"])
def test_each_encoder_alone_learns_and_survives_saving(encoders, tmp_path):
    keras.utils.set_random_seed(0)
    topics = np.random.default_rng(0).integers(0, 5, 512)
    histories = np.repeat(np.eye(5, dtype=np.float32)[topics, None], 3, axis=1)
    inputs = histories, np.tile(np.eye(5, dtype=np.float32), (512, 1, 1))
    model = RARE(**SMALL, encoders=encoders)
    assert (model.attention is None, model.generic_encoder is None) == (encoders == "generic", encoders == "specific")
    model.compile(keras.optimizers.Adam(0.02))
    model.fit(inputs, np.eye(5)[topics], epochs=15, verbose=0)
    model.save(tmp_path / "rare.keras")
    loaded = keras.saving.load_model(tmp_path / "rare.keras")
    np.testing.assert_array_equal(np.argmax(loaded(inputs), axis=1), topics)
    assert int(loaded.optimizer.iterations) == 15 * 16


def test_candidates_are_scored_each_on_its_own_and_shapes_are_checked():
    model, random = RARE(**SMALL), np.random.default_rng(0)
    histories, candidates = random.normal(size=(2, 3, 5)), random.normal(size=(2, 4, 5))
    singly = np.hstack([model((histories, candidates[:, [place]])) for place in range(4)])
    np.testing.assert_allclose(model((histories, candidates)), singly, atol=1e-6)
    with pytest.raises(InputError, match=r"candidates \[batch, candidates, 5\]"):
        model((histories, candidates[:, 0]))
