"""What the head is told of how often a candidate was clicked near the window's items."""

import numpy as np
import tensorflow as tf

from tfseq.data.indices import UNKNOWN
from tfseq.features.click_counts import PAIR_COLUMNS, ClickCounts
from tfseq.features.window import AGES, Places
from tfseq.ops.uneven import places_where
from tfseq.ops.variables import fixed

# The last click's pairs, the second last's, all weighted by recency, and all as a cosine.
_POOLS = ("last", "second", "recent", "mutual")
COLUMNS = (*(f"pair_{pool}_{name}" for pool in _POOLS for name in PAIR_COLUMNS), "pair_count")
# Shares are small. This brings them into the range in which a logarithm bends.
_SHARE_GAIN = 30
_PLACE_BITS = 32


class PairFeatures(tf.Module):
    """Gives `COLUMNS`. The work follows the windows' lengths, and not the number of candidates."""

    def __init__(self, counts: ClickCounts) -> None:
        super().__init__()
        self.roots = fixed(counts.roots)
        self.offsets = fixed(counts.offsets)
        self.neighbours = fixed(counts.neighbours)
        # In 16 bits, the pairs of a million items take 100 MB less.
        self.shares = fixed(tf.cast(counts.shares, tf.float16))

    def __call__(self, window: tf.Tensor, places: Places, items: tf.Tensor) -> tf.Tensor:
        """[rows, candidates, COLUMNS], for the `window`'s items [rows, WINDOW] and `items` [rows, candidates]."""
        cells = tf.where(window != UNKNOWN)  # [clicks, 2] each one's row and place
        clicks = tf.gather_nd(window, cells)
        pair_clicks, pairs = self._pairs_of(clicks)

        # A row and an item make a key. Those asked for come first, and so get the low numbers.
        item_count = self.roots.shape[0]
        rows = tf.range(tf.shape(items, tf.int64)[0])[:, None]
        asked_keys = tf.reshape(rows * item_count + tf.cast(items, tf.int64), [-1])
        neighbours = tf.cast(tf.gather(self.neighbours, pairs), tf.int64)
        pair_keys = tf.gather(cells[:, 0] * item_count, pair_clicks) + neighbours
        numbers = tf.unique(tf.concat([asked_keys, pair_keys], 0)).idx
        asked_numbers, pair_numbers = tf.split(numbers, [tf.size(asked_keys), tf.size(pair_keys)])
        asked_count = tf.maximum(tf.reduce_max(asked_numbers), 0) + 1

        found = places_where(pair_numbers < asked_count)
        found_clicks = tf.gather(pair_clicks, found)
        found_cells = tf.gather(cells, found_clicks)
        pooled = self._pooled(tf.gather(pairs, found), tf.gather(clicks, found_clicks), found_cells[:, 1])
        pooled = tf.concat([pooled, tf.gather_nd(places.is_newest, found_cells)[:, None]], axis=1)
        sums = tf.math.unsorted_segment_sum(pooled, tf.gather(pair_numbers, found), asked_count)
        return tf.gather(tf.math.log(1 + sums), tf.reshape(asked_numbers, tf.shape(items)))

    def _pairs_of(self, clicks: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """For every stored pair of each of `clicks`: that click's place, and the pair's."""
        # The click rides in the high bits of the pair's place, which is far quicker than a ragged tensor's row ids.
        marks = tf.range(tf.size(clicks, tf.int64)) * 2**_PLACE_BITS
        firsts = marks + tf.cast(tf.gather(self.offsets, clicks), tf.int64)
        ends = marks + tf.cast(tf.gather(self.offsets, clicks + 1), tf.int64)
        marked = tf.ragged.range(firsts, ends).values
        return tf.bitwise.right_shift(marked, _PLACE_BITS), tf.bitwise.bitwise_and(marked, 2**_PLACE_BITS - 1)

    def _pooled(self, pairs: tf.Tensor, clicks: tf.Tensor, window_places: tf.Tensor) -> tf.Tensor:
        """[pairs, pools * PAIR_COLUMNS] what each adds to its candidate, given its click and that click's place."""
        shares = _SHARE_GAIN * tf.cast(tf.gather(self.shares, pairs), tf.float32)
        ages = tf.gather(AGES, window_places)
        mutual = tf.gather(self.roots, clicks) / tf.gather(self.roots, tf.gather(self.neighbours, pairs))
        weights = tf.stack([tf.cast(ages == 0, tf.float32), tf.cast(ages == 1, tf.float32), 1 / (ages + 1), mutual], 1)
        # Products of matrices, because broadcasting along so short an axis is several times slower.
        spread_weights = np.repeat(np.eye(len(_POOLS), dtype=np.float32), len(PAIR_COLUMNS), axis=1)
        spread_shares = np.tile(np.eye(len(PAIR_COLUMNS), dtype=np.float32), len(_POOLS))
        return (weights @ spread_weights) * (shares @ spread_shares)
