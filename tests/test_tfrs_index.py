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
