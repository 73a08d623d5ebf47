"""Applies a request's rules. Each step is traced once, and is skipped where no row needs it."""

from collections.abc import Callable
from typing import Any

import pyarrow as pa
import tensorflow as tf

from tfseq.ops.chunks import in_chunks
from tfseq.ops.top_k import top_k
from tfseq.ranking import capping, select
from tfseq.ranking.attributes import AttributeIndex
from tfseq.ranking.candidates import NO_SCORE, Candidates, Pairs
from tfseq.ranking.capping import Caps, Ranking
from tfseq.ranking.filter import with_offsets
from tfseq.ranking.retrieve import rows_per_chunk
from tfseq.ranking.rules import Rules, no_rules, read_rules, score_offsets


class Rulebook(tf.Module):
    """The rules `where`, `boost` and `max_per` on one catalogue. `AttributeIndex` describes the arguments."""

    def __init__(self, table: pa.Table, item_count: int) -> None:
        super().__init__()
        index = AttributeIndex(table, item_count)
        self.index = index
        self._read = _traced_once(lambda texts: read_rules(index, texts))
        self._offsets = _traced_once(lambda rules: score_offsets(index, rules))
        self._capped = _traced_once(lambda ranking, caps, k: capping.capped(index.groups.value(), ranking, caps, k))

    def read(self, texts: tf.Tensor) -> Rules:
        """From the input `rules` [rows]."""
        return tf.cond(tf.reduce_any(texts != ""), lambda: self._read(texts), lambda: no_rules(texts))

    def offsets(self, rules: Rules) -> tf.Tensor:
        """What `score_offsets` gives, or nothing if no row has rules."""
        return tf.cond(tf.reduce_any(rules.is_given), lambda: self._offsets(rules), lambda: tf.zeros([0, 0]))

    def best(
        self,
        scores: tf.Tensor,
        size: tf.Variable | int,
        caps: Caps,
        k: tf.Tensor,
        count: tf.Tensor,
        rescore: Callable[[Candidates], Candidates] = lambda found: found,
    ) -> Candidates:
        """[rows, count] the best items that the `caps` leave. Only the first `k` [rows] are sure to be filled.

        Args:
            scores: [rows, padded size], with the offsets added.
            size: how many of those columns are items.
            rescore: gives the best their final scores. It may only lower those past the first `count`, all alike.
        """
        has_caps = tf.size(caps.columns) > 0
        depth = tf.minimum(count + tf.where(has_caps, capping.SPARE_ITEMS, 0), size)
        found = Candidates(*top_k(scores, depth, size))
        best = rescore(found)

        def capped() -> Candidates:
            lowering = found.scores[:, -1:] - best.scores[:, -1:]
            return self._capped(Ranking(best, scores, tf.convert_to_tensor(size), lowering), caps, k)

        return select.to_width(tf.cond(has_caps, capped, lambda: best), count)

    def best_of_pairs(
        self, pairs: Pairs, scores: tf.Tensor, rules: Rules, k: tf.Tensor, width: tf.Tensor
    ) -> Candidates:
        """As `select.best_of_pairs`, under the `rules`, of which there must be some. `k` [rows] is at most `width`."""
        size = tf.shape(self.index.groups)[1]

        def best_in_chunk(rows: slice) -> Candidates:
            own_rules = rules.of_rows(rows)
            offsets = self._offsets(own_rules)
            own_scores = scores[(rows.start <= pairs.rows) & (pairs.rows < rows.stop)]
            cells = tf.stack(pairs.of_rows(rows), axis=1)
            spread = tf.tensor_scatter_nd_update(tf.fill([tf.size(own_rules.sets), size], NO_SCORE), cells, own_scores)
            return self.best(with_offsets(spread, offsets), size, own_rules.caps, k[rows], width)

        parts = in_chunks(tf.size(k), rows_per_chunk(size), best_in_chunk, (tf.float32, tf.int32))
        return Candidates(*(tf.reshape(part, [tf.size(k), width]) for part in parts))


def _traced_once(function: Callable[..., Any]) -> Callable[..., Any]:
    """For tensors of the ranks that its first call has, and of any size."""
    traces: list[Any] = []

    def any_size(tensor: tf.Tensor) -> tf.TensorSpec:
        return tf.TensorSpec([None] * tensor.shape.rank, tensor.dtype)

    def call(*arguments: Any) -> Any:
        if not traces:
            # Inlined, its ops would cost a request some time even where they are skipped.
            traced = tf.function(function, autograph=False, experimental_attributes={"_noinline": True})
            traces.append(traced.get_concrete_function(*tf.nest.map_structure(any_size, arguments)))
        return traces[0](*arguments)

    return call
