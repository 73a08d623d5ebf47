"""A scorer whose scores are a table, with a made-up catalogue. Its answers can be worked out by hand."""

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfseq.export.saved_model import export_model
from tfseq.ops.uneven import newest
from tfseq.ops.variables import growing
from tfseq.ranking.ranker import Ranker

ITEMS = 3000
SHELF = 2900
SHORTLIST = 32
IDS = [f"i{number}" for number in range(ITEMS)]
BRANDS = ["Acme", "Børg", "two\twords\nboost", "42", "=x", "yes"]
RANDOM = np.random.default_rng(0)
# Three rows of scores, of which `encode` chooses one. Below, category follows the first one's order.
ROUGH, POPULARITY = RANDOM.permutation(4 * ITEMS).reshape(4, ITEMS)[[[0, 1, 2], [3, 3, 3]]] / 512
# Rescoring moves an item by up to ten places, and lowers all.
PLACES = np.argsort(np.argsort(ROUGH)) + RANDOM.uniform(0, 10, ROUGH.shape)
FINE = np.take_along_axis(np.sort(ROUGH), np.argsort(np.argsort(PLACES)), axis=1) - 1


def made_up_rows():
    rows = []
    for place in np.argsort(np.argsort(-ROUGH[0])):
        top, leaf = ("shoes", "boots") if place < 2500 else (f"top{place // 100}", f"leaf{place // 20}")
        row = {
            "category": [f"{top}/{leaf}", top, leaf, leaf],
            "brand": [BRANDS[RANDOM.integers(len(BRANDS))]],
            "price": RANDOM.integers(-4, 80) / 2,
            "in_stock": [["Y", "N"][RANDOM.integers(2)]],
        }
        rows.append({name: None if name != "category" and RANDOM.random() < 0.02 else row[name] for name in row})
    return rows


ROWS = made_up_rows()


class TableRanker(Ranker):
    def __init__(self, rows=ROWS):
        attributes = None if rows is None else pa.Table.from_pylist(rows)
        super().__init__(
            pa.array(IDS),
            POPULARITY[0],
            1,
            shelf_size=SHELF,
            shortlist=SHORTLIST,
            attributes=attributes,
            type_names=["view", "cart"],
            likeness=self.shelf_scores,
        )
        self.rough = growing(ROUGH.astype(np.float32))
        self.fine = growing(FINE.astype(np.float32))

    def ranker(self):
        return self

    def serving_signatures(self):
        signatures = super().serving_signatures()
        signatures["bought_together"] = signatures.pop("similar")
        return signatures

    def encode(self, history, details):
        """The last event's item, type and second, and the goal, all count."""
        seconds = tf.cast(tf.where(tf.math.is_nan(details.times), np.float64(0), details.times) % 3, tf.int32)
        sums = history.pairs.items + details.types + seconds
        return (newest(sums, *history.spans(), 1, filler=0)[:, 0] + details.goals) % 3

    def shelf_scores(self, encoded):
        return tf.gather(self.rough, encoded % 3)[:, : self.shelf_size]

    def list_scores(self, encoded, items):
        return tf.gather(tf.gather(self.fine, encoded), items, batch_dims=1)


def table_export(once):
    return once("rules_export", lambda folder: export_model(TableRanker(), folder))
