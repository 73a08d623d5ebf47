"""The catalogue's columns, laid out for rules. All of it lies in variables, so the graph holds no value and no size."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf

from tfseq.client.rules import as_field
from tfseq.data.indices import UNKNOWN
from tfseq.ops.top_k import padded_size
from tfseq.ops.variables import growing
from tfseq.ranking.read import IndexTable, indices_of

# The kinds of column. Flags are labels that all say yes or no, and are kept as the numbers 1 and 0.
LABELS = 0
NUMBERS = 1
FLAGS = 2
# This column is empty, and stands for every name that the catalogue lacks.
NO_COLUMN = 0

# In the spelling of `canonical`.
_YES = ("yes", "y", "t", "1")
_NO = ("no", "n", "f", "0")
_NUMBER = r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?|inf)"
# TensorFlow raises on a longer one.
_MOST_NUMBER_BYTES = 31
# An entry's key is its column times this, plus its value's code.
_KEYS_PER_COLUMN = 2**32


def canonical(texts: tf.Tensor) -> tf.Tensor:
    """One spelling for those that mean the same, such as `Boots` and `boots`, `42.0` and `42`, or `true` and `yes`."""
    texts = tf.strings.strip(tf.strings.lower(texts, encoding="utf-8"))
    texts = tf.strings.regex_replace(texts, r"^(-?\d+)\.0*$", r"\1")
    texts = tf.strings.regex_replace(texts, "^true$", "yes")
    return tf.strings.regex_replace(texts, "^false$", "no")


def as_numbers(texts: tf.Tensor) -> tf.Tensor:
    """The float64 of each canonical text, or NaN."""
    is_number = tf.strings.regex_full_match(texts, _NUMBER) & (tf.strings.length(texts) <= _MOST_NUMBER_BYTES)
    return tf.strings.to_number(tf.where(is_number, texts, "nan"), tf.float64)


class _Column(NamedTuple):
    """A column's entries: each says that an item has a value. An item's first entry is its whole value."""

    kind: int
    items: np.ndarray  # [entries] ascending
    distinct: np.ndarray  # its values: canonical labels, or numbers
    places: np.ndarray  # [entries] among `distinct`


class AttributeIndex(tf.Module):
    """Finds the items that have a value. Each value has a code; the codes of numbers are in the numbers' order.

    Args:
        table: a row for each item. A column holds float64, or lists of labels whose first is the whole value.
        item_count: how many items there are.

    Attributes:
        kinds: [columns].
        has_parts: [columns] whether any item has further values beside its whole one.
        entry_items: [entries] by column, and then by code.
        codes: [columns, padded items] of each item's whole value, or UNKNOWN.
        groups: [columns, padded items] the first item with the same whole value. An empty field is alone in its group.
    """

    def __init__(self, table: pa.Table, item_count: int) -> None:
        super().__init__()
        columns = [_number_column(np.empty(0)), *(_column(values.combine_chunks()) for values in table.columns)]
        numbers = np.unique(np.concatenate([column.distinct for column in columns if column.kind != LABELS]))
        label_codes: dict[bytes, int] = {}
        codes = np.full((len(columns), padded_size(item_count)), UNKNOWN, np.int32)
        keys = []
        items = []
        has_parts = []
        for place, column in enumerate(columns):
            if column.kind == LABELS:
                own_codes = [label_codes.setdefault(label, len(label_codes)) for label in column.distinct]
                entry_codes = np.array(own_codes, np.int64)[column.places]
            else:
                entry_codes = np.searchsorted(numbers, column.distinct)[column.places]
            filled, first_entries = np.unique(column.items, return_index=True)
            has_parts.append(len(filled) < len(column.items))
            codes[place, filled] = entry_codes[first_entries]
            sorted_codes, sorted_items = np.divmod(np.unique(entry_codes * item_count + column.items), item_count)
            keys.append(place * _KEYS_PER_COLUMN + sorted_codes)
            items.append(sorted_items.astype(np.int32))

        self.kinds = growing([column.kind for column in columns])
        self.has_parts = growing(has_parts)
        self.entry_items = growing(np.concatenate(items))
        self.codes = tf.Variable(codes, trainable=False, shape=[None, None])
        self.groups = tf.Variable(np.stack([_groups(own) for own in codes]), trainable=False, shape=[None, None])
        self._entry_keys = growing(np.concatenate(keys))
        self._numbers = growing(numbers)
        self._label_codes = _table(label_codes)
        exact_names = {as_field(name).encode(): place for place, name in enumerate(table.column_names, start=1)}
        loose_names = dict(zip(_canonical_labels(table.column_names), range(1, len(columns)), strict=True))
        self._column_places = _table(loose_names | exact_names)

    def columns_named(self, names: tf.Tensor, canonical_names: tf.Tensor) -> tf.Tensor:
        """Each name's column, or `NO_COLUMN`. Its exact spelling decides only between columns that differ in that."""
        exact = indices_of(self._column_places, names)
        loose = indices_of(self._column_places, canonical_names)
        return tf.where(exact == UNKNOWN, tf.maximum(loose, NO_COLUMN), exact)

    def codes_of(self, kinds: tf.Tensor, texts: tf.Tensor, numbers: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Where the codes that equal each value start, and where they end: at the same place, if no item has it.

        Args:
            kinds: [values] of their columns.
            texts: [values] canonical.
            numbers: [values] what `as_numbers` makes of them.
        """
        # No item has an infinite number.
        numbers = tf.where(tf.math.is_nan(numbers), np.float64(np.inf), numbers)
        numbers = tf.where(tf.strings.regex_full_match(texts, "|".join(_YES)), np.float64(1), numbers)
        numbers = tf.where(tf.strings.regex_full_match(texts, "|".join(_NO)), np.float64(0), numbers)
        starts = _places_in(self._numbers, numbers, tf.raw_ops.LowerBound)
        ends = _places_in(self._numbers, numbers, tf.raw_ops.UpperBound)
        labels = indices_of(self._label_codes, texts)
        is_label = kinds == LABELS
        return tf.where(is_label, tf.maximum(labels, 0), starts), tf.where(is_label, labels + 1, ends)

    def entries_from(self, columns: tf.Tensor, codes: tf.Tensor) -> tf.Tensor:
        """The place in `entry_items` of each column's first entry with that code or a higher one."""
        keys = tf.cast(columns, tf.int64) * _KEYS_PER_COLUMN + tf.cast(codes, tf.int64)
        return _places_in(self._entry_keys, keys, tf.raw_ops.LowerBound)


def _places_in(ascending: tf.Variable, values: tf.Tensor, search: type) -> tf.Tensor:
    # `tf.searchsorted` cannot reshape an empty list.
    return search(sorted_inputs=ascending.value()[None], values=values[None])[0]


def _column(values: pa.Array) -> _Column:
    if pa.types.is_floating(values.type):
        return _number_column(values.to_numpy(zero_copy_only=False))
    encoded = pc.list_flatten(values).fill_null("").dictionary_encode()
    labels = _canonical_labels(encoded.dictionary.to_pylist())
    places = encoded.indices.to_numpy()
    is_filled = (labels != b"")[places]
    items = pc.list_parent_indices(values).to_numpy()[is_filled]
    if {label.decode() for label in labels} <= {"", *_YES, *_NO}:
        flags = np.array([label.decode() in _YES for label in labels], np.float64)
        return _Column(FLAGS, items, flags, places[is_filled])
    return _Column(LABELS, items, labels, places[is_filled])


def _number_column(values: np.ndarray) -> _Column:
    items = np.flatnonzero(np.isfinite(values))
    return _Column(NUMBERS, items, *np.unique(values[items], return_inverse=True))


def _canonical_labels(labels: list[str]) -> np.ndarray:
    """As bytes, by the very steps that a request's labels go through."""
    return canonical(tf.constant([as_field(label) for label in labels], tf.string)).numpy()


def _groups(codes: np.ndarray) -> np.ndarray:
    _, first_items, places = np.unique(codes, return_index=True, return_inverse=True)
    return np.where(codes == UNKNOWN, np.arange(len(codes)), first_items[places]).astype(np.int32)


def _table(numbers: dict[bytes, int]) -> IndexTable:
    table = IndexTable(tf.string, tf.int32, UNKNOWN)
    table.insert(tf.constant(list(numbers), tf.string), tf.constant(list(numbers.values()), tf.int32))
    return table
