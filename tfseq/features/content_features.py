"""What the head is told of a candidate's row in the catalogue, beside those of the window's items."""

import numpy as np
import tensorflow as tf

from tfseq.features.content import NO_LABEL, ContentShape, ItemContent
from tfseq.features.window import AGES, Places, means_by
from tfseq.ops.variables import fixed

_RECENCY_DECAY = 0.7
# The last click, the mean of all, and a mean that favours the recent ones.
_POOLS = ("last", "mean", "recent")


def content_columns(shape: ContentShape) -> list[str]:
    columns = [f"same_label_{slot}_{pool}" for slot in range(shape.slots) for pool in _POOLS]
    if shape.vector_width:
        columns += [f"content_likeness_{pool}" for pool in (*_POOLS, "most")]
    if shape.piece_count:
        columns += [f"shared_words_{pool}" for pool in _POOLS]
    columns += [f"number_{place}_{name}" for name in ("above", "apart") for place in range(shape.numbers)]
    columns += [f"label_{slot}_{name}" for name in ("clicks", "items") for slot in range(shape.slots)]
    return [*columns, *(f"number_{place}" for place in range(shape.numbers)), "is_cold"]


class ContentFeatures(tf.Module):
    """Gives `content_columns`.

    Args:
        clicks: [items] how often each was counted.
    """

    def __init__(self, content: ItemContent, clicks: np.ndarray) -> None:
        super().__init__()
        self.labels = fixed(content.labels) if content.labels.size else None
        self.vectors = fixed(tf.cast(content.vectors, tf.bfloat16)) if content.vectors.size else None
        self.numbers = fixed(content.numbers) if content.numbers.size else None
        self.pieces = fixed(content.pieces) if content.pieces.size else None
        self.piece_weights = fixed(content.piece_weights) if content.pieces.size else None
        self._piece_count = int(content.pieces.max(initial=0)) + 1
        of_labels = [
            np.where(labels == NO_LABEL, 0, np.log1p(np.bincount(labels, weights)[labels]))
            # Only clicked items count, so that a refresh with many new rows changes no other item's score.
            for weights in (clicks, clicks > 0)
            for labels in content.labels.T
        ]
        self.item_columns = fixed(np.column_stack([*of_labels, content.numbers, clicks == 0]).astype(np.float32))

    def __call__(self, window: tf.Tensor, places: Places, items: tf.Tensor) -> tf.Tensor:
        """[rows, candidates, columns], for the `window`'s items [rows, WINDOW] and `items` [rows, candidates]."""
        clicked = tf.maximum(window, 0)
        pools = means_by(places.is_click[:, None] * np.stack([AGES == 0, AGES**0, _RECENCY_DECAY**AGES]))
        parts = []
        if self.labels is not None:
            parts.append(self._same_labels(clicked, pools, items))
        if self.vectors is not None:
            parts.append(self._likeness(clicked, places, pools, items))
        if self.pieces is not None:
            parts.append(self._shared_words(clicked, pools, items))
        if self.numbers is not None:
            above = tf.gather(self.numbers, items) - pools[:, -1:] @ tf.gather(self.numbers, clicked)
            parts += [above, tf.abs(above)]
        return tf.concat([*parts, tf.gather(self.item_columns, items)], axis=2)

    def _same_labels(self, clicked: tf.Tensor, pools: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        """For each slot and pool, the share of the window that has the candidate's label."""
        clicked_labels = tf.gather(self.labels, clicked)
        # Two items without a label have nothing in common.
        clicked_labels = tf.where(clicked_labels == NO_LABEL, NO_LABEL - 1, clicked_labels)
        shares = []
        for own, theirs in zip(
            tf.unstack(tf.gather(self.labels, items), axis=2), tf.unstack(clicked_labels, axis=2), strict=True
        ):
            is_same = tf.cast(own[:, :, None] == theirs[:, None], tf.float32)  # [rows, candidates, WINDOW]
            shares.append(tf.matmul(is_same, pools, transpose_b=True))
        return tf.concat(shares, axis=2)

    def _likeness(self, clicked: tf.Tensor, places: Places, pools: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        own = tf.cast(tf.gather(self.vectors, items), tf.float32)
        theirs = tf.cast(tf.gather(self.vectors, clicked), tf.float32)
        cosines = tf.matmul(own, theirs, transpose_b=True) * places.is_click[:, None]  # [rows, candidates, WINDOW]
        return tf.concat([tf.matmul(cosines, pools, transpose_b=True), tf.reduce_max(cosines, 2, keepdims=True)], 2)

    def _shared_words(self, clicked: tf.Tensor, pools: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        """The TF-IDF cosine with each pool. The content's vectors blur the rare words that name a product line."""
        row_count = tf.shape(items)[0]
        row_starts = self._piece_count * tf.range(row_count)[:, None, None]
        # [rows, WINDOW, pieces, pools]
        weights = tf.gather(self.piece_weights, clicked)[..., None] * tf.transpose(pools, [0, 2, 1])[:, :, None]
        keys = row_starts + tf.gather(self.pieces, clicked)
        pooled = tf.math.unsorted_segment_sum(weights, keys, row_count * self._piece_count)
        found = tf.gather(pooled, row_starts + tf.gather(self.pieces, items))  # [rows, candidates, pieces, pools]
        cosines = tf.reduce_sum(found * tf.gather(self.piece_weights, items)[..., None], axis=2)
        return tf.sqrt(cosines)
