import pytest
import tensorflow as tf

from tfseq import RARE, GRU4Rec


@pytest.mark.parametrize("kind", ["gru4rec", "rare"])
@pytest.mark.slow
def test_mixed_precision_narrows_the_products_of_training_alone(shop, news, kind):
    losses, narrowed = {}, {}
    for is_mixed in (False, True):
        settings = {"units": 8, "seed": 0, "mixed_precision": is_mixed}
        if kind == "rare":
            model = RARE(news.train, history_length=2, **settings)
            batches = model.batches(news.train).take(3)
        else:
            model = GRU4Rec(shop.train.vocabulary, n_sample=16, gradient_steps=1, **settings)
            batches = model.batches(shop.train)
        losses[is_mixed] = model.fit(batches, shuffle=False, verbose=0).history["loss"][0]
        tested = tf.function(model.test_step, autograph=False).get_concrete_function(next(iter(batches)))
        narrowed[is_mixed] = "DT_BFLOAT16" in str(tested.graph.as_graph_def())
        assert {weight.dtype for weight in model.trainable_weights} == {"float32"}
    assert losses[True] == pytest.approx(losses[False], rel=0.01)
    assert losses[True] != losses[False]
    assert not narrowed[True]
