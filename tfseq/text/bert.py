"""Runs a sentence encoder of the BERT kind from its files, in TensorFlow."""

import json
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfseq.errors import InputError
from tfseq.support.progress import Progress

CONFIG_FILE = "config.json"
TOKENIZER_FILE = "tokenizer.json"
WEIGHTS_FILE = "model.safetensors"
POOLING_FILE = "1_Pooling/config.json"
# A title and its lead fit, and the time grows with the length.
MAX_TOKENS = 64
_TEXTS_PER_BATCH = 32


class Bert:
    """Devlin et al., 2019, with the pooling of Reimers and Gurevych, 2019.

    Args:
        folder: as sentence-transformers saves a model. Without a file on pooling, the tokens' mean is taken.
    """

    def __init__(self, folder: Path) -> None:
        import safetensors.numpy
        import tokenizers

        self._config = read_config(folder)
        pooling = json.loads((folder / POOLING_FILE).read_text()) if (folder / POOLING_FILE).is_file() else {}
        self._takes_first_token = pooling.get("pooling_mode_cls_token", False)
        tokenizer = tokenizers.Tokenizer.from_file(folder / TOKENIZER_FILE)
        tokenizer.padding = None
        tokenizer.truncation = tokenizers.Truncation(min(MAX_TOKENS, self._config["max_position_embeddings"]))
        self._tokenizer = tokenizer.compile()
        try:
            weights = safetensors.numpy.load_file(folder / WEIGHTS_FILE)
        except (safetensors.SafetensorError, TypeError) as error:
            raise InputError(f"{folder / WEIGHTS_FILE}: it is cut short, or not float32 or float16: {error}") from error
        self._weights = {
            name.removeprefix("bert."): tf.constant(values.astype(np.float32, copy=False))
            for name, values in weights.items()
        }

    def encode(self, texts: list[str]) -> np.ndarray:
        """[texts, hidden size]"""
        tokens = [self._tokenizer.encode(text).ids for text in texts]
        lengths = np.array([len(own) for own in tokens])
        vectors = np.zeros((len(texts), self._config["hidden_size"]), np.float32)
        progress = Progress("encoding articles", len(texts))
        # Texts of one length go together, so there is no padding to mask.
        for length in np.unique(lengths[lengths > 0]):
            rows = np.flatnonzero(lengths == length)
            for start in range(0, len(rows), _TEXTS_PER_BATCH):
                batch = rows[start : start + _TEXTS_PER_BATCH]
                states = self._states(tf.constant([tokens[row] for row in batch]))
                vectors[batch] = states[:, 0] if self._takes_first_token else tf.reduce_mean(states, 1)
                progress.advance(len(batch))
        return vectors

    def _states(self, tokens: tf.Tensor) -> tf.Tensor:
        """From [texts, length] to [texts, length, hidden size]."""
        states = tf.gather(self._weights["embeddings.word_embeddings.weight"], tokens)
        states += self._weights["embeddings.position_embeddings.weight"][: tokens.shape[1]]
        states += self._weights["embeddings.token_type_embeddings.weight"][0]
        states = self._normalised("embeddings", states)
        for number in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            attended = self._dense(f"{layer}.attention.output.dense", self._attend(f"{layer}.attention.self", states))
            states = self._normalised(f"{layer}.attention.output", states + attended)
            widened = tf.nn.gelu(self._dense(f"{layer}.intermediate.dense", states))
            states = self._normalised(f"{layer}.output", states + self._dense(f"{layer}.output.dense", widened))
        return states

    def _attend(self, name: str, states: tf.Tensor) -> tf.Tensor:
        by_head = [*states.shape[:2], self._config["num_attention_heads"], -1]
        queries, keys, values = (
            tf.reshape(self._dense(f"{name}.{part}", states), by_head) for part in ("query", "key", "value")
        )
        scores = tf.einsum("tqhw,tkhw->thqk", queries, keys) / queries.shape[-1] ** 0.5
        return tf.reshape(tf.einsum("thqk,tkhw->tqhw", tf.nn.softmax(scores), values), states.shape)

    def _dense(self, name: str, states: tf.Tensor) -> tf.Tensor:
        # As one matrix: a batch of small products is several times slower.
        rows = tf.reshape(states, [-1, states.shape[-1]])
        products = tf.matmul(rows, self._weights[f"{name}.weight"], transpose_b=True)
        return tf.reshape(tf.nn.bias_add(products, self._weights[f"{name}.bias"]), [*states.shape[:2], -1])

    def _normalised(self, name: str, states: tf.Tensor) -> tf.Tensor:
        mean, variance = tf.nn.moments(states, -1, keepdims=True)
        standard = (states - mean) * tf.math.rsqrt(variance + self._config["layer_norm_eps"])
        return standard * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]


def read_config(folder: Path) -> dict:
    """Refuses a folder that `Bert` cannot run."""
    for name in (CONFIG_FILE, TOKENIZER_FILE, WEIGHTS_FILE):
        if not (folder / name).is_file():
            raise InputError(f"{folder}: a sentence encoder has the file {name}, and this has not. Check model.text.")
    try:
        config = json.loads((folder / CONFIG_FILE).read_bytes())
    except ValueError as error:
        raise InputError(f"{folder / CONFIG_FILE}: this is not JSON: {error}") from error
    kind = (config.get("model_type"), config.get("hidden_act"), config.get("position_embedding_type", "absolute"))
    if kind != ("bert", "gelu", "absolute"):
        raise InputError(
            f"{folder}: model.text takes a plain BERT, and this is {', '.join(map(str, kind))}. "
            "Choose another encoder, or make the vectors yourself and set data.vectors."
        )
    return config
