"""Stage 1: from a request's tab-joined ids to item indices."""

from typing import NamedTuple, TypeAlias

import tensorflow as tf

from tfseq.client.inputs import MAX_K, SEPARATOR
from tfseq.data.indices import UNKNOWN
from tfseq.ops.uneven import count_rows, places_where
from tfseq.ranking.candidates import Pairs

STRINGS = tf.TensorSpec([None], tf.string)
NUMBERS = tf.TensorSpec([None], tf.int32)

IndexTable: TypeAlias = tf.lookup.experimental.MutableHashTable


class IdLists(NamedTuple):
    """A list of ids for each row, such as its history, without those that the model does not know."""

    pairs: Pairs  # in the order given
    places: tf.Tensor  # [pairs] among all the ids that were given
    known: tf.Tensor  # [rows] how many of them each row has
    given: tf.Tensor  # [rows] how many ids it gave

    def spans(self) -> tuple[tf.Tensor, tf.Tensor]:
        """[rows] where each row's items start among the pairs, and where they end."""
        ends = tf.cumsum(self.known)
        return ends - self.known, ends


def read_lists(table: IndexTable, lists: tf.Tensor) -> IdLists:
    """Looks up the ids of tab-joined `lists` [rows]. Empty fields count for nothing."""
    rows, ids = split_lists(lists, skip_empty=True)
    items = indices_of(table, ids)
    places = places_where(items != UNKNOWN)
    pairs = Pairs(rows, items).take(places)
    return IdLists(pairs, places, count_rows(pairs.rows, tf.size(lists)), count_rows(rows, tf.size(lists)))


def indices_of(table: IndexTable, ids: tf.Tensor) -> tf.Tensor:
    """The index of each of `ids`, or UNKNOWN."""
    # The table's own methods would pin their ops to the device that it was made on.
    found = tf.raw_ops.LookupTableFindV2(table_handle=table.resource_handle, keys=ids, default_value=UNKNOWN)
    return tf.ensure_shape(found, [None])


def split_lists(lists: tf.Tensor, skip_empty: bool, separator: str = SEPARATOR) -> tuple[tf.Tensor, tf.Tensor]:
    """The row [fields] and the text [fields] of each field. An empty string has no fields.

    Args:
        lists: [rows] joined fields.
        skip_empty: whether empty fields are left out.
        separator: the character between two fields.
    """
    places, fields, _ = tf.raw_ops.StringSplit(input=lists, delimiter=separator, skip_empty=skip_empty)
    return tf.cast(places[:, 0], tf.int32), fields


def read_k(k: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each row's `k` within its limits, and the largest of them."""
    k = tf.clip_by_value(k, 0, MAX_K)
    # The maximum of an empty batch is the lowest integer.
    return k, tf.maximum(tf.reduce_max(k), 0)


def history_status(history: IdLists, is_empty: tf.Tensor) -> tf.Tensor:
    """[rows] the `status` of an answer. `is_empty` is true where it has no click to go by."""
    without_clicks = tf.where(history.given == 0, "empty_history", "unknown_history")
    with_clicks = tf.where(history.known == history.given, "ok", "skipped_unknown")
    return tf.where(is_empty, without_clicks, with_clicks)
