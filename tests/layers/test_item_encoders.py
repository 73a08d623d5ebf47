import keras
import numpy as np
import pytest

from tfseq.layers.item_encoders import CosineItemEncoder, DotItemEncoder

RANDOM = np.random.default_rng(0)
OUTPUTS, LAST_CLICKS = RANDOM.normal(size=(2, 3, 4)).astype("float32")


def test_a_dot_score_is_the_product_plus_the_items_bias():
    layer = DotItemEncoder(5, 4)
    layer.table.assign(RANDOM.normal(size=layer.table.shape))
    table = layer.table.numpy()
    scores = layer.queries(OUTPUTS, LAST_CLICKS).numpy() @ layer(np.arange(5)).numpy().T
    np.testing.assert_allclose(scores, OUTPUTS @ table[:, :4].T + table[:, 4], atol=1e-5)


def test_a_cosine_score_is_fourteen_cosines():
    layer = CosineItemEncoder(5, 4, seed=0)
    direction = (OUTPUTS @ layer.projection.numpy() + LAST_CLICKS)[0]
    item = layer.table.numpy()[2]
    score = layer.queries(OUTPUTS, LAST_CLICKS).numpy()[0] @ layer(np.array([2])).numpy()[0]
    assert score == pytest.approx(14 * direction @ item / np.linalg.norm(direction) / np.linalg.norm(item), abs=1e-4)


@pytest.mark.parametrize("kind", [DotItemEncoder, CosineItemEncoder])
def test_config_round_trip(kind):
    layer = kind(5, 4, seed=3)
    copy = keras.layers.deserialize(keras.layers.serialize(layer))
    np.testing.assert_array_equal(copy(np.arange(5)), layer(np.arange(5)))
