import numpy as np
import pytest
import tensorflow as tf

import tfseq


@pytest.mark.parametrize("kind", ["BruteForce", "Streaming"])
def test_a_tfrs_index_answers_as_the_model_does(trained, kind):
    histories = [["maps-3"], ["skis-4", "?", "boots-1"]]
    scores, items = tfseq.to_tfrs_index(trained, kind, k=5)(tf.constant(["\t".join(ids) for ids in histories]))
    expected = [tfseq.Recommender(trained).recommend(history, k=5) for history in histories]
    assert items.numpy().astype(str).tolist() == [answer.items for answer in expected]
    np.testing.assert_allclose(scores, [answer.scores for answer in expected], atol=1e-5)


def test_an_index_of_fewer_items_than_k_gives_them_all_and_can_be_saved(tmp_path):
    model = tfseq.GRU4Rec(tfseq.Sessions.from_lists([list("abc")]).vocabulary, units=4, seed=0)
    tf.saved_model.save(tfseq.to_tfrs_index(model), str(tmp_path))
    _, items = tf.saved_model.load(str(tmp_path))(tf.constant(["a\tb", "c"]))
    expected = tfseq.Recommender(model).recommend_many([["a", "b"], ["c"]])
    assert items.numpy().astype(str).tolist() == [answer.items for answer in expected]
