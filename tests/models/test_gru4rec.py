import os
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

from tfseq import GRU4Rec, InputError, Recommender, Sessions, Vocabulary
from tfseq.models.gru4rec import lanes

SMALL = {"units": 16, "batch_size": 16, "n_sample": 32}


def fit(model, sessions, **arguments):
    return model.fit(model.batches(sessions), shuffle=False, verbose=0, **arguments).history


@pytest.mark.parametrize(
    "settings",
    [
        {"recipe": "paper-2016", "n_sample": 0, "learning_rate": 0.2},
        {
            "recipe": "paper-2016",
            "loss": "bpr",
            "units": [16, 12],
            "learning_rate": 0.1,
            "dropout_hidden": 0.1,
        },
        {"recipe": "paper-2018", "loss": "top1-max", "input": "separate", "embedding_size": 10},
        {"recipe": "paper-2018", "loss": "bpr-max", "momentum": 0.3},
        {"recipe": "paper-2018", "loss": "tfrs-retrieval"},
        {"recipe": "paper-2018"},
        {"recipe": "default", "units": [20, 16]},
    ],
    ids=str,
)
def test_every_form_learns_and_serves_what_it_validates(shop, settings):
    model = GRU4Rec(shop.train.vocabulary, **SMALL | settings, seed=0)
    history = fit(model, shop.train, epochs=6, validation_data=model.batches(shop.validation), validation_freq=6)
    figures = Recommender(model).evaluate(shop.validation).figures
    assert figures["model"]["recall"] > 1.7 * figures["popularity"]["recall"]
    assert history["val_mrr"][-1] == pytest.approx(figures["model"]["mrr"], abs=1e-4)


def test_the_compiled_loop_equals_eager_steps_whatever_the_block_size(shop, monkeypatch):
    sessions = shop.train.take(np.arange(30))
    compiled, eager = (GRU4Rec(sessions.vocabulary, recipe="paper-2018", **SMALL, seed=0) for _ in range(2))
    assert compiled.jit_compile
    fit(compiled, sessions)
    monkeypatch.setattr(lanes, "CLICKS_PER_BLOCK", 1)
    eager.compile(run_eagerly=True)
    fit(eager, sessions)
    for one, other in zip(compiled.trainable_weights, eager.trainable_weights, strict=True):
        np.testing.assert_allclose(one, other, atol=2e-4)


@pytest.mark.slow
def test_seeds(shop):
    def table(global_seed, **settings):
        keras.utils.set_random_seed(global_seed)
        model = GRU4Rec(shop.train.vocabulary, **SMALL, gradient_steps=1, **settings)
        fit(model, shop.train.take(np.arange(50)))
        return model.item_space.table.numpy()

    first = table(1)
    np.testing.assert_array_equal(first, table(1))
    assert not np.allclose(first, table(2))
    np.testing.assert_array_equal(table(1, seed=5), table(2, seed=5))


def test_callbacks_early_stopping_and_tensorboard(shop, tmp_path):
    model = GRU4Rec(shop.train.vocabulary, recipe="paper-2018", **SMALL, seed=0)
    validation = model.batches(shop.validation)
    callbacks = [
        keras.callbacks.LearningRateScheduler(lambda epoch: 0.1 if epoch < 2 else 50.0),
        keras.callbacks.EarlyStopping("val_loss", patience=1, restore_best_weights=True),
        keras.callbacks.TensorBoard(str(tmp_path)),
        keras.callbacks.ModelCheckpoint(tmp_path / "best.keras", save_best_only=True),
    ]
    history = fit(model, shop.train, epochs=10, validation_data=validation, callbacks=callbacks)
    assert set(history) == {"loss", "learning_rate", "val_loss", "val_recall", "val_mrr", "val_ndcg"}
    assert len(history["loss"]) == 3
    for best in (model, keras.saving.load_model(tmp_path / "best.keras")):
        assert best.evaluate(validation, verbose=0)[0] == pytest.approx(history["val_loss"][1])
    [events] = (tmp_path / "validation").iterdir()
    tags = {value.tag for event in tf.compat.v1.train.summary_iterator(str(events)) for value in event.summary.value}
    assert {"epoch_loss", "epoch_mrr"} <= tags


def test_a_saved_model_trains_on_exactly_as_the_original(shop, tmp_path):
    # Keras does not save the state of random generators.
    model = GRU4Rec(shop.train.vocabulary, recipe="paper-2018", units=8, n_sample=0, dropout_embed=0, momentum=0.2)
    fit(model, shop.train)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert fit(loaded, shop.train) == fit(model, shop.train)
    assert Recommender(loaded).recommend(["maps-2"]) == Recommender(model).recommend(["maps-2"])


def test_a_keras_file_loads_in_a_fresh_process_that_keeps_its_tf_keras(shop, tmp_path):
    GRU4Rec(shop.train.vocabulary, recipe="paper-2018", loss="tfrs-retrieval").save(tmp_path / "model.keras")
    program = (
        "import sys, keras, tensorflow as tf, tfseq;"
        "print(keras.saving.load_model(sys.argv[1]).settings.loss, tf.keras.Model is keras.Model)"
    )
    environment = {name: value for name, value in os.environ.items() if name != "TF_USE_LEGACY_KERAS"}
    output = subprocess.check_output([sys.executable, "-c", program, tmp_path / "model.keras"], env=environment)
    assert output.split() == [b"tfrs-retrieval", b"True"]


def test_a_stock_optimizer_can_replace_ours(shop):
    model = GRU4Rec(shop.train.vocabulary, **SMALL, gradient_steps=1, seed=0)
    model.compile(optimizer=keras.optimizers.Adam(0.01))
    losses = fit(model, shop.train, epochs=3)["loss"]
    assert losses[-1] < 0.8 * losses[0]


def test_a_grown_model_keeps_its_items_by_id_and_its_optimiser(shop, trained):
    more = Sessions.from_lists([["new", "maps-2"]] * 500).followed_by(shop.train)
    grown = trained.grown(more.vocabulary)
    old_ids = trained.vocabulary.ids.to_pylist()
    before, after = (Recommender(model).recommend(["skis-1"], candidates=old_ids) for model in (trained, grown))
    assert after.items == before.items
    assert after.scores == pytest.approx(before.scores, abs=1e-5)
    assert int(grown.optimizer.iterations) == int(trained.optimizer.iterations)
    [accumulator] = [slot.numpy() for slot in grown.optimizer.variables if slot.name == "table_accumulator"]
    assert more.vocabulary.ids.filter(accumulator[:, 0] == 0).to_pylist() == ["new"]


def test_predict_gives_the_queries_of_padded_histories(trained):
    queries = trained.predict(np.array([[3, 5, -1], [-1, 3, 5], [5, -1, -1]], np.int32), verbose=0)
    best = trained.vocabulary.ids.take(np.argmax(queries @ trained.item_matrix().numpy().T, axis=1)).to_pylist()
    histories = [trained.vocabulary.ids.take(items).to_pylist() for items in ([3, 5], [3, 5], [5])]
    assert best == [Recommender(trained).recommend(history).items[0] for history in histories]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"unit": 3}, "Did you mean 'units'"),
        ({"recipe": "best"}, "paper-2016"),
        ({"n_sample": 0}, "no negatives"),
        ({"dropout_embed": 1}, "dropout_embed"),
        ({"recipe": "paper-2016", "scoring": "cosine"}, "needs input 'shared'"),
    ],
)
def test_wrong_settings_are_named(shop, settings, message):
    with pytest.raises(InputError, match=message):
        GRU4Rec(shop.train.vocabulary, **settings)


def test_foreign_batches_are_refused(shop):
    model = GRU4Rec(shop.train.vocabulary, **SMALL)
    with pytest.raises(InputError, match=r"model\.batches"):
        model.fit(np.zeros((4, 3)), np.zeros(4), verbose=0)


def test_weights_and_batches_of_another_vocabulary_are_refused(shop, tmp_path):
    vocabulary = shop.train.vocabulary
    model, twin = (GRU4Rec(vocabulary, **SMALL) for _ in range(2))
    other = GRU4Rec(Vocabulary(vocabulary.ids[::-1], vocabulary.counts[::-1]), **SMALL)
    model.save_weights(tmp_path / "model.weights.h5")
    twin.load_weights(tmp_path / "model.weights.h5")
    np.testing.assert_array_equal(twin.item_matrix(), model.item_matrix())
    with pytest.raises(ValueError, match="another vocabulary"):
        other.load_weights(tmp_path / "model.weights.h5")
    with pytest.raises(ValueError, match=r"model\.batches"):
        other.fit(model.batches(shop.train), shuffle=False, verbose=0)
