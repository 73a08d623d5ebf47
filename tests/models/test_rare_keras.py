"""RARE as a Keras user knows it."""

import keras
import numpy as np
import pytest

from tfseq import RARE, InputError, read_news

QUICK = {"history_length": 2, "units": 4, "popularity": False, "max_reads": 64, "seed": 0}


def test_fit_on_news_trains_the_recipe_and_takes_in_new_articles(site):
    reads = site[0].to_pandas()
    articles = site[1].to_pandas()
    cut = articles.published.median()
    old = read_news(reads[reads.timestamp < cut], articles[articles.published < cut])
    # The later file has lost the oldest articles.
    train, validation = read_news(reads[reads.timestamp >= cut], articles[10:]).split()
    model = RARE(old, **QUICK, epochs=3)
    model.compile(jit_compile=False)
    ended = []
    note_end = keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, _: ended.append(epoch))
    history = model.fit(train, validation_data=validation, callbacks=[note_end], verbose=0)
    assert ended == history.epoch == [0, 1, 2]
    assert history.history["loss"][-1] < history.history["loss"][0]
    assert len(history.history["val_loss"]) == 3
    assert set(model.news.ids.to_pylist()) == set(articles.article_id)
    assert model.news.target_count == old.target_count + train.target_count

    assert model.fit(train, epochs=1, verbose=0).epoch == [0]
    assert model.news.target_count == old.target_count + train.target_count
    with pytest.raises(InputError, match="1 or more epochs"):
        model.fit(train, epochs=0)


class Changed(RARE):
    def call(self, inputs, training=False):
        self.add_loss(keras.ops.convert_to_tensor(100.0))
        return super().call(inputs, training)

    def compute_loss(self, *arguments, **kwargs):
        return super().compute_loss(*arguments, **kwargs) + 1000


def test_a_users_losses_regularisers_and_metrics_count(news):
    model = Changed(news.train, **QUICK, contrast=0)
    kernel = model.generic_encoder.cell.kernel
    kernel.regularizer = keras.regularizers.L2(1.0)
    before = kernel.numpy()

    def ten(labels, chances):
        return 10 + 0 * chances[:, 0]

    def candidates(labels, chances):
        return keras.ops.sum(keras.ops.ones_like(chances), axis=1)

    model.compile(keras.optimizers.SGD(0.25), loss=ten, metrics=[candidates], jit_compile=False)
    logs = model.fit(model.batches(news.train).take(1), shuffle=False, verbose=0).history
    assert logs["loss"] == pytest.approx([1000 + 100 + 10 + np.square(before).sum()])
    assert logs["candidates"] == [1 + model.settings.negatives]
    np.testing.assert_allclose(kernel.numpy(), before / 2, atol=1e-6)
