"""A subword vocabulary learnt from the user's articles. It needs no spaces between words, so any language will do."""

import base64
import hashlib
import io
import unicodedata
from typing import Self

import numpy as np
import pyarrow as pa
import scipy.sparse as sparse
import tensorflow as tf
from tensorflow_text import SentencepieceTokenizer
from tensorflow_text.python.ops.sentencepiece_tokenizer import gen_sentencepiece_tokenizer

from tfseq.client.limits import READ_BYTES_OF_A_TEXT

MAX_TOKENS = 64
_MERGED_PIECES = 8000
# With less text for each, pieces grow into phrases that no other article holds.
_CHARACTERS_PER_PIECE = 150
_LEAST_MERGED_PIECES = 10
_SAMPLED_CHARACTERS = 5_000_000


class _NamedPieces(tf.saved_model.experimental.TrackableResource):
    """The stock tokeniser's pieces belong to a cached kernel, which `set_random_seed` and `clear_session` drop.

    Pieces with a name outlive that. TensorFlow Text has no public way to give them one, hence its raw op here, and
    the private attribute in `Subwords`.
    """

    def __init__(self, proto: bytes) -> None:
        super().__init__()
        self._proto = proto

    def _create_resource(self) -> tf.Tensor:
        name = hashlib.sha256(self._proto).hexdigest()
        return gen_sentencepiece_tokenizer.sentencepiece_op(model=self._proto, shared_name=name)


class Subwords:
    """SentencePiece's byte-pair pieces of case-folded text.

    Args:
        proto: the serialized SentencePiece model.
    """

    def __init__(self, proto: bytes) -> None:
        self.proto = proto
        self.tokenizer = SentencepieceTokenizer(proto)
        self.tokenizer._model_resource = _NamedPieces(proto)
        self.size = int(self.tokenizer.vocab_size())

    @classmethod
    def learn(cls, texts: pa.Array) -> Self:
        import sentencepiece

        sentences = [text for text in texts.to_pylist() if text]
        # The full stop leaves something to learn if no article has any text.
        sentences = [".", *sentences[:: 1 + sum(map(len, sentences)) // _SAMPLED_CHARACTERS]]
        everything = unicodedata.normalize("NFKC", "".join(sentences))
        merged_pieces = min(_MERGED_PIECES, _LEAST_MERGED_PIECES + len(everything) // _CHARACTERS_PER_PIECE)
        proto = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(sentences),
            model_writer=proto,
            model_type="bpe",
            vocab_size=merged_pieces + len(set(everything.casefold())),
            hard_vocab_limit=False,
            normalization_rule_name="nmt_nfkc_cf",
            num_threads=1,
            minloglevel=2,
        )
        return cls(proto.getvalue())

    def to_text(self) -> str:
        """For a Keras config."""
        return base64.b64encode(self.proto).decode()

    @classmethod
    def from_text(cls, text: str) -> Self:
        return cls(base64.b64decode(text))

    def tokens(self, texts: tf.Tensor | pa.Array) -> tf.RaggedTensor:
        """[texts, at most MAX_TOKENS]. Any bytes will do."""
        if isinstance(texts, pa.Array):
            texts = tf.constant(texts.to_pylist(), tf.string)
        return self.tokenizer.tokenize(tf.strings.substr(texts, 0, READ_BYTES_OF_A_TEXT))[:, :MAX_TOKENS]

    def latent_vectors(self, texts: pa.Array, width: int) -> np.ndarray:
        """[size, width] latent semantic analysis, so that training starts from which pieces go together."""
        from scipy.sparse.linalg import svds

        tokens = self.tokens(texts)
        rows = tokens.value_rowids().numpy()
        pieces = tokens.values.numpy()
        counts = sparse.csr_array((np.ones(len(rows), np.float32), (rows, pieces)), (len(texts), self.size))
        rarity = np.log((len(texts) + 2) / (counts.sign().sum(axis=0) + 1)).astype(np.float32)
        weighted = counts * rarity
        weighted = sparse.csr_array(weighted * (weighted.power(2).sum(axis=1)[:, None] + 1e-9) ** -0.5)
        # The faint noise keeps the solver going where the texts span fewer directions than are asked for.
        noise = sparse.eye_array(len(texts) + width + 1, self.size + width + 1, dtype=np.float32)
        noise = noise * np.linspace(1e-3, 2e-3, noise.shape[1], dtype=np.float32)
        weighted.resize(noise.shape)
        _, _, directions = svds(weighted + noise, width, rng=0, return_singular_vectors="vh")
        return directions.T[: self.size] * rarity[:, None]
