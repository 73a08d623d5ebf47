"""GRU4Rec as a Keras user would change it: losses, penalties, metrics, subclasses and encoders."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy.special import log_softmax

from tfseq import GRU4Rec, InputError, Recommender, SequenceEncoder, Sessions

# One update, with one of its four lanes idle.
PLAIN = {"recipe": "paper-2018", "units": 8, "batch_size": 4, "n_sample": 0, "dropout_embed": 0, "logq": 0, "seed": 0}
THREE = Sessions.from_lists([["a", "b"], ["c", "d"], ["e", "f"]])


def scores_of(model):
    """[lane, lane's target], from the serving path."""
    answers = Recommender(model).recommend_many([[item] for item in "ace"])
    return np.array([[answer.scores[answer.items.index(target)] for target in "bdf"] for answer in answers])


def first_logs(model):
    history = model.fit(model.batches(THREE), shuffle=False, verbose=0).history
    return {name: values[0] for name, values in history.items()}


def test_a_users_loss_and_metrics_get_the_scores_of_the_busy_lanes(tmp_path):
    model = GRU4Rec(THREE.vocabulary, **PLAIN)
    scores = scores_of(model)
    model.compile(loss=keras.losses.CategoricalHinge(), metrics=[keras.metrics.CategoricalAccuracy("on_top")])
    logs = first_logs(model)
    best_negatives = np.where(np.eye(3), 0, scores).max(axis=1)
    assert logs["loss"] == pytest.approx(np.mean(np.maximum(best_negatives - np.diag(scores) + 1, 0)), rel=1e-4)
    assert logs["on_top"] == pytest.approx(np.mean(scores.argmax(axis=1) == np.arange(3)))
    model.save(tmp_path / "model.keras")
    assert isinstance(keras.saving.load_model(tmp_path / "model.keras").loss, keras.losses.CategoricalHinge)


def test_compute_loss_add_loss_and_regularisers_count_and_train():
    class Penalised(GRU4Rec):
        def queries(self, outputs, last_embeddings):
            self.add_loss(tf.constant(100.0))
            return super().queries(outputs, last_embeddings)

        def compute_loss(self, x=None, y=None, y_pred=None, sample_weight=None):
            return 2 * super().compute_loss(x, y, y_pred, sample_weight)

    model = Penalised(THREE.vocabulary, **PLAIN)
    kernel = model.gru_layers[0].gate_kernel
    kernel.regularizer = keras.regularizers.L2(3.0)
    before = kernel.numpy()
    cross_entropy = -np.diag(log_softmax(scores_of(model), axis=1)).mean()
    assert first_logs(model)["loss"] == pytest.approx(2 * (cross_entropy + 100 + 3 * np.sum(before**2)), rel=1e-5)
    # From a state of zeros, nothing but the regulariser moves this kernel. Adagrad's first step is the rate.
    is_large = np.abs(before) > 0.01
    np.testing.assert_allclose((before - kernel.numpy())[is_large], 0.1 * np.sign(before[is_large]), atol=1e-3)


def test_a_subclass_exports_the_network_that_it_trains(tmp_path):
    class Bent(GRU4Rec):
        def embed(self, clicks):
            return 5 * super().embed(clicks)

        def encoder_inputs(self, embeddings):
            return tf.sin(embeddings)

        def queries(self, outputs, last_embeddings):
            return super().queries(outputs - last_embeddings, last_embeddings)

    model = Bent(THREE.vocabulary, **PLAIN)
    model.export(tmp_path / "1")
    served = Recommender.load(tmp_path).recommend_many([[item] for item in "ace"], candidates=list("bdf"))
    scores = np.array([[answer.scores[answer.items.index(target)] for target in "bdf"] for answer in served])
    assert np.abs(scores - scores_of(GRU4Rec(THREE.vocabulary, **PLAIN))).max() > 0.1
    assert first_logs(model)["loss"] == pytest.approx(-np.diag(log_softmax(scores, axis=1)).mean(), rel=1e-4)


def test_only_a_saved_model_can_be_exported(trained, tmp_path):
    with pytest.raises(InputError, match="tf_saved_model"):
        trained.export(tmp_path / "model.onnx", format="onnx")


def test_fit_tells_of_items_that_it_cannot_learn():
    model = GRU4Rec(THREE.vocabulary, **PLAIN)
    later = Sessions.from_lists([["a", "new", "b"], ["newer", "c", "d"]])
    with pytest.warns(UserWarning, match="2 items .* not in the model's vocabulary"):
        model.fit(model.batches(later), epochs=0, shuffle=False)
    with pytest.warns(UserWarning, match="2 items"):
        model.fit(later, epochs=1, verbose=0)


class TooNarrow(SequenceEncoder):
    state_width = 3

    def build(self, input_shape):
        pass

    def step(self, inputs, state, training=False):
        return state + inputs[:, :3]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sequence_encoder": TooNarrow()}, "gives 3 numbers a row"),
        ({"sequence_encoder": TooNarrow(), "input": "one-hot"}, "takes embeddings"),
        ({"encoder": "no_such_module.Encoder"}, "cannot be imported"),
        ({"encoder": "pathlib.Path"}, "subclass of SequenceEncoder"),
        ({"encoder": "tfseq.layers.gru.SessionGRU", "encoder_arguments": {"unit": 3}}, "do not suit"),
    ],
)
def test_an_encoder_that_does_not_fit_is_refused_by_name(arguments, message):
    with pytest.raises(InputError, match=message):
        GRU4Rec(THREE.vocabulary, **PLAIN | arguments)
