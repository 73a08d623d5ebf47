"""The paper's article vectors: gensim's doc2vec, in its bag-of-words form."""

from typing import Any

import keras
import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfseq.text.subwords import Subwords

_EPOCHS = 20
# Whitening stretches no direction as if it had less than this share of the largest variance.
_LEAST_VARIANCE_SHARE = 1e-4


@keras.saving.register_keras_serializable("tfseq")
class Doc2Vec(keras.layers.Layer):
    """Keeps as weights what gensim needs to place a new text, because gensim's own files are pickles.

    Args:
        subwords: the vocabulary, or its `to_text`.
        size: the width of a text's vector.
    """

    def __init__(self, subwords: Subwords | str, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if isinstance(subwords, str):
            subwords = Subwords.from_text(subwords)
        self.size = size
        self._subwords = subwords
        self.counts = self.add_weight((subwords.size,), "zeros", "int64", trainable=False, name="counts")
        self.outputs = self.add_weight((subwords.size, size), "zeros", trainable=False, name="outputs")
        self.mean = self.add_weight((size,), "zeros", trainable=False, name="mean")
        self.whitening = self.add_weight((size, size), "zeros", trainable=False, name="whitening")
        self.built = True

    def learn(self, texts: pa.Array, seed: int) -> np.ndarray:
        """Trains on `texts`, and gives their vectors."""
        from gensim.models.doc2vec import TaggedDocument

        documents = self._words(texts)
        self.counts.assign(np.bincount(self._subwords.tokens(texts).values, minlength=self._subwords.size))
        model = self._gensim_model(seed, len(documents))
        tagged = [TaggedDocument(words, [number]) for number, words in enumerate(documents)]
        model.train(tagged, total_examples=len(tagged), epochs=_EPOCHS)
        self.outputs.assign(model.syn1neg[[model.wv.key_to_index[word] for word in self._vocabulary()]])
        # Vectors of short texts all point one way. As they come, RARE needs many more epochs to tell them apart.
        vectors = model.dv.vectors[[bool(words) for words in documents]]
        variances, directions = np.linalg.eigh(np.cov(vectors.T, bias=True))
        self.mean.assign(vectors.mean(axis=0))
        self.whitening.assign(directions / np.sqrt(np.abs(variances) + _LEAST_VARIANCE_SHARE * variances.max() + 1e-12))
        return self._whitened(model.dv.vectors, documents)

    def call(self, texts: tf.Tensor) -> tf.Tensor:
        """As `infer`, for a tensor of strings. It runs gensim, so it cannot be exported."""
        vectors = tf.numpy_function(lambda texts: self.infer(pa.array(texts, pa.string())), [texts], tf.float32)
        return tf.ensure_shape(vectors, [None, self.size])

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"subwords": self._subwords.to_text(), "size": self.size}

    def infer(self, texts: pa.Array) -> np.ndarray:
        """[texts, size], after `learn`. A text without words gets zeros."""
        model = self._gensim_model(0, 1)
        model.syn1neg[[model.wv.key_to_index[word] for word in self._vocabulary()]] = self.outputs.numpy()
        documents = self._words(texts)
        return self._whitened(np.array([model.infer_vector(words) for words in documents]), documents)

    def _whitened(self, vectors: np.ndarray, documents: list[list[str]]) -> np.ndarray:
        has_words = np.array([bool(words) for words in documents])
        return (vectors - self.mean.numpy()) @ self.whitening.numpy() * has_words[:, None]

    def _vocabulary(self) -> list[str]:
        return list(map(str, range(self._subwords.size)))

    def _words(self, texts: pa.Array) -> list[list[str]]:
        return [list(map(str, tokens)) for tokens in self._subwords.tokens(texts).to_list()]

    def _gensim_model(self, seed: int, documents: int) -> Any:
        import gensim

        # One worker, because several make the result differ from run to run.
        model = gensim.models.Doc2Vec(
            vector_size=self.outputs.shape[1], dm=0, min_count=0, epochs=_EPOCHS, workers=1, seed=seed
        )
        model.dv.index_to_key = list(range(documents))
        model.build_vocab_from_freq(dict(zip(self._vocabulary(), (self.counts.numpy() + 1).tolist(), strict=True)))
        return model
