"""The scorer for items that are like another."""

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfseq.ops.top_k import pad_columns
from tfseq.ranking.ranker import Ranker, newest_clicks


class SimilarityRanker(Ranker):
    """Ranks the offered items by the cosine between their vector and that of a history's last item."""

    def __init__(self, ids: pa.Array, vectors: np.ndarray, is_offered: np.ndarray) -> None:
        order, offered = np.argsort(~is_offered, kind="stable"), int(is_offered.sum())
        super().__init__(ids.take(order), np.zeros(len(ids)), 1, offered, repeats=False)
        self.vectors = tf.Variable(tf.math.l2_normalize(vectors[order], axis=1), trainable=False)
        self.columns = tf.Variable(pad_columns(tf.transpose(self.vectors[:offered])), trainable=False)

    def _encode(self, clicks: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
        return tf.gather(self.vectors, tf.maximum(newest_clicks(clicks, starts, ends, 1)[:, 0], 0))

    def _shelf_scores(self, queries: tf.Tensor) -> tf.Tensor:
        return tf.matmul(queries, self.columns)

    def _list_scores(self, queries: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        return tf.linalg.matvec(tf.gather(self.vectors, items), queries)
