"""A tiny encoder folder, against Keras' own attention and normalisation."""

import json
import shutil

import keras
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import safetensors.numpy

from tfseq import RARE, InputError, Recommender, read_news
from tfseq.config import load_config
from tfseq.text.pretrained import Pretrained

WORDS = ["[UNK]", "storm", "derby", "soup", "keeper", "final"]
WIDTH = 8
HEADS = 2
LAYER = "encoder.layer.0"


def tiny_weights(seed):
    random = np.random.default_rng(seed)
    shapes = {
        f"embeddings.{kind}_embeddings.weight": (rows, WIDTH)
        for kind, rows in {"word": len(WORDS), "position": 16, "token_type": 2}.items()
    }
    for name in ("self.query", "self.key", "self.value", "output.dense"):
        shapes |= {f"{LAYER}.attention.{name}.weight": (WIDTH, WIDTH), f"{LAYER}.attention.{name}.bias": WIDTH}
    for name, shape in {"intermediate": (12, WIDTH), "output": (WIDTH, 12)}.items():
        shapes |= {f"{LAYER}.{name}.dense.weight": shape, f"{LAYER}.{name}.dense.bias": shape[0]}
    for name in ("embeddings", f"{LAYER}.attention.output", f"{LAYER}.output"):
        shapes |= {f"{name}.LayerNorm.weight": WIDTH, f"{name}.LayerNorm.bias": WIDTH}
    return {name: random.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    folder = tmp_path / "Encoder"
    folder.mkdir()
    sizes = {"hidden_size": WIDTH, "num_hidden_layers": 1, "num_attention_heads": HEADS, "max_position_embeddings": 16}
    config = {"model_type": "bert", "hidden_act": "gelu", "layer_norm_eps": 1e-12, **sizes}
    (folder / "config.json").write_text(json.dumps(config))
    pieces = {"type": "WordLevel", "vocab": {word: number for number, word in enumerate(WORDS)}, "unk_token": "[UNK]"}
    tokenizer = {"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"}, "model": pieces}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    safetensors.numpy.save_file(tiny_weights(0), folder / "model.safetensors")
    return folder


def states_by_keras(text):
    weights = tiny_weights(0)

    def through(layer, name, states):
        layer.build(states.shape)
        layer.set_weights([weights[f"{name}.weight"].T, weights[f"{name}.bias"]])
        return layer(states)

    def normalised(name, states):
        return through(keras.layers.LayerNormalization(epsilon=1e-12), f"{name}.LayerNorm", states)

    tokens = [WORDS.index(word) for word in text.split()]
    rows = {"word": tokens, "position": range(len(tokens)), "token_type": 0}
    summed = sum(weights[f"embeddings.{kind}_embeddings.weight"][own] for kind, own in rows.items())
    states = normalised("embeddings", summed[None])
    attention = keras.layers.MultiHeadAttention(HEADS, WIDTH // HEADS)
    attention(states, states)
    parts = ("self.query", "self.key", "self.value", "output.dense")
    given = [weights[f"{LAYER}.attention.{part}.{kind}"].T for part in parts for kind in ("weight", "bias")]
    attention.set_weights([own.reshape(slot.shape) for own, slot in zip(given, attention.weights, strict=True)])
    states = normalised(f"{LAYER}.attention.output", states + attention(states, states))
    widened = through(keras.layers.Dense(12, "gelu"), f"{LAYER}.intermediate.dense", states)
    narrowed = through(keras.layers.Dense(WIDTH), f"{LAYER}.output.dense", widened)
    return normalised(f"{LAYER}.output", states + narrowed)[0].numpy()


def test_a_vector_is_the_mean_state_or_the_first_as_the_folder_says(folder):
    texts = ["keeper derby final", "soup", "storm soup keeper"]
    states = [states_by_keras(text) for text in texts]
    vectors = Pretrained.find(str(folder)).vectors(pa.array([*texts, "", "storm " * 99]))
    np.testing.assert_allclose(vectors[:3], [own.mean(axis=0) for own in states], atol=1e-4)
    assert vectors[3:].any(axis=1).tolist() == [False, True]

    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')
    vectors = Pretrained.find(str(folder)).vectors(pa.array(texts))
    np.testing.assert_allclose(vectors, [own[0] for own in states], atol=1e-4)


def test_known_texts_come_from_the_cache_and_new_ones_only_from_the_same_encoder(folder):
    encoder = Pretrained.find(str(folder))
    first = encoder.vectors(pa.array(["soup", "derby"]))
    safetensors.numpy.save_file(tiny_weights(1), folder / "model.safetensors")
    np.testing.assert_array_equal(encoder.vectors(pa.array(["derby", "soup"])), first[::-1])
    with pytest.raises(InputError, match="not the encoder that the model was trained with"):
        encoder.vectors(pa.array(["storm"]))
    assert not np.allclose(Pretrained.find(str(folder)).vectors(pa.array(["soup"])), first[:1])


def test_a_stored_model_makes_the_vectors_of_new_articles(folder, tmp_path):
    reads = pd.DataFrame({"user": 1, "item": ["a", "b"], "time": [1, 2]})
    articles = pd.DataFrame({"id": list("abcd"), "title": ["storm", "derby final", "soup", "derby final"]})
    RARE(read_news(reads, articles[:2]), text=str(folder), history_length=1, units=2).save(tmp_path / "m.keras")
    shutil.rmtree(tmp_path / "cache")
    model = keras.saving.load_model(tmp_path / "m.keras").informed_of(read_news(reads, articles))
    np.testing.assert_allclose(model.news.articles.vectors[2], states_by_keras("soup")[0], atol=1e-4)
    alike = Recommender(model).similar("b", k=1)
    assert (alike.items, alike.scores) == (["d"], [pytest.approx(1, abs=1e-4)])


def test_a_folder_lies_beside_the_config_and_what_is_no_encoder_is_refused(folder, tmp_path):
    file = tmp_path / "c.yaml"
    file.write_text("model: {type: rare, text: Encoder}\ndata: {events: e, articles: a}\noutput: run")
    assert load_config(file).model.text == str(folder)
    assert load_config(file, ["model.text=Doc2Vec"]).model.text == "doc2vec"
    with pytest.raises(InputError, match="must be one of subwords"):
        load_config(file, ["model.text=subword"])
    (folder / "config.json").write_text('{"model_type": "t5"}')
    with pytest.raises(InputError, match="takes a plain BERT"):
        Pretrained.find(str(folder))
    with pytest.raises(InputError, match="has the file config"):
        Pretrained.find(str(tmp_path / "nowhere"))
