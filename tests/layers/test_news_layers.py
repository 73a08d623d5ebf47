"""RARE's layers, each on its own."""

import keras
import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf

from tfseq.data.catalogue import Catalogue
from tfseq.features.news_counters import COLUMNS
from tfseq.layers.attention import ContextAttention
from tfseq.layers.popularity_head import PopularityHead
from tfseq.layers.recurrent import RNN
from tfseq.text.doc2vec import Doc2Vec
from tfseq.text.encoder import ArticleEncoder
from tfseq.text.subwords import Subwords

STEPS = np.random.default_rng(0).normal(size=(2, 4, 3)).astype(np.float32)
MASK = np.array([[False, False, True, True], [True] * 4])
TEXTS = pa.array(["snow on the isle", "the isle in snow", "a goal for the keeper", ""])


def rebuilt(layer):
    """From its config, with its weights."""
    copy = keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(layer))
    copy.set_weights(layer.get_weights())
    assert copy.name == layer.name
    return copy


def old_gate(x):
    return tf.clip_by_value(0.2 * x + 0.5, 0, 1)


@pytest.mark.parametrize(
    ("kind", "stock"),
    [
        ("lstm", lambda: keras.layers.LSTM(5, recurrent_activation=old_gate, return_sequences=True)),
        ("gru", lambda: keras.layers.GRU(5, recurrent_activation=old_gate, reset_after=False, return_sequences=True)),
        ("rnn", lambda: keras.layers.SimpleRNN(5, return_sequences=True)),
    ],
)
def test_an_rnn_gives_the_states_of_keras_own(kind, stock):
    ours = rebuilt(RNN(kind, 5, 3, return_sequences=True, name="mine"))
    theirs = stock()
    theirs.build(STEPS.shape)
    theirs.set_weights(ours.get_weights())
    np.testing.assert_allclose(ours(STEPS), theirs(STEPS), atol=1e-6)


def test_an_rnn_passes_over_the_padding_in_front():
    rnn = RNN("lstm", 5, 3)
    np.testing.assert_allclose(rnn(STEPS, mask=MASK)[:1], rnn(STEPS[:1, 2:]), atol=1e-6)


def test_attention_without_a_preference_is_the_mean_of_the_unmasked_steps():
    attention = ContextAttention(seed=0)
    attention(STEPS)
    attention.context.assign(np.zeros(3))
    means = [STEPS[0, 2:].mean(axis=0), STEPS[1].mean(axis=0)]
    np.testing.assert_allclose(rebuilt(attention)(STEPS, mask=MASK), means, atol=1e-6)


def test_the_popularity_head_scores_each_candidate_on_its_own_whatever_is_unknown():
    head = PopularityHead(units=8, similarities=3, reader_width=2)
    counters = np.random.default_rng(0).exponential(50, (2, 4, len(COLUMNS))).astype(np.float32)
    head.adapt(counters)
    counters[:, 0] = np.nan
    reader = head.from_reader(np.eye(2, dtype=np.float32))
    scores = head(counters, STEPS, reader).numpy()
    singly = np.hstack([head(counters[:, [place]], STEPS[:, [place]], reader) for place in range(4)])
    np.testing.assert_allclose(scores, singly, atol=1e-5, equal_nan=False)
    assert len(np.unique(scores)) == scores.size


def test_the_popularity_head_is_rebuilt_from_its_config():
    head = PopularityHead(units=8, similarities=3, reader_width=2, name="mine")
    inputs = np.ones((2, 4, len(COLUMNS)), np.float32), STEPS, np.ones((2, 8), np.float32)
    np.testing.assert_array_equal(rebuilt(head)(*inputs), head(*inputs))


def test_an_articles_vector_is_the_sum_of_its_subwords_at_length_one():
    undated = np.full(4, np.inf)
    articles = Catalogue(pa.array(list("abcd")), TEXTS, pa.array([""] * 4), undated, undated)
    encoder, _ = ArticleEncoder.learn(articles, "subwords", vector_size=4)
    sums = np.array(
        [encoder.embeddings.numpy()[row].sum(axis=0) for row in encoder.subwords.tokens(TEXTS[:3]).to_list()]
    )
    vectors = rebuilt(encoder)(encoder.content(articles)).numpy()
    np.testing.assert_allclose(vectors[:3], sums / np.linalg.norm(sums, axis=1, keepdims=True), atol=1e-5)
    assert not vectors[3].any()


def test_doc2vec_places_texts_and_gives_an_empty_one_zeros():
    layer = Doc2Vec(Subwords.learn(TEXTS), size=2, name="mine")
    layer.learn(TEXTS, seed=0)
    vectors = rebuilt(layer)(tf.constant(TEXTS.to_pylist())).numpy()
    np.testing.assert_allclose(vectors, layer.infer(TEXTS), rtol=1e-5)
    assert vectors.any(axis=1).tolist() == [True, True, True, False]
