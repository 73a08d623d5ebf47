"""Similar items for an export that lacks the signature `similar`. It needs only the model's `item_vectors`."""

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfseq.ops.top_k import pad_columns
from tfseq.ops.uneven import newest
from tfseq.ops.variables import fixed
from tfseq.ranking.details import Details
from tfseq.ranking.ranker import Ranker
from tfseq.ranking.read import IdLists


class SimilarityRanker(Ranker):
    """Ranks the offered items by the cosine between their vector and that of a history's last item.

    Args:
        vectors: [items, width].
        is_offered: [items].
    """

    def __init__(self, ids: pa.Array, vectors: np.ndarray, is_offered: np.ndarray) -> None:
        offered_first = np.argsort(~is_offered, kind="stable")
        offered = int(is_offered.sum())
        super().__init__(ids.take(offered_first), np.zeros(len(ids)), max_history=1, shelf_size=offered, repeats=False)
        self.vectors = fixed(tf.math.l2_normalize(vectors[offered_first], axis=1))
        self.columns = fixed(pad_columns(tf.transpose(self.vectors[:offered])))

    def encode(self, history: IdLists, details: Details) -> tf.Tensor:
        last_items = newest(history.pairs.items, *history.spans(), count=1, filler=0)[:, 0]
        return tf.gather(self.vectors, last_items)

    def shelf_scores(self, encoded: tf.Tensor) -> tf.Tensor:
        return tf.matmul(encoded, self.columns)

    def list_scores(self, encoded: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        return tf.linalg.matvec(tf.gather(self.vectors, items), encoded)
