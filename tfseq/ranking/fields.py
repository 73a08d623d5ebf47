"""Reads lists that run beside another, with one field for each of its entries: ages, categories and the like."""

from typing import NamedTuple

import tensorflow as tf

from tfseq.client.inputs import SEPARATOR
from tfseq.ops.uneven import count_rows, places_where
from tfseq.ranking.read import split_lists

# TensorFlow raises on anything else, and on 32 characters or more.
_NUMBER = r"[-+]?(\d{1,15}(\.\d{0,9})?|\d{0,4}\.\d{1,20})([eE][-+]?\d{1,2})?"
_MOST_NUMBER = 1e12


class Fields(NamedTuple):
    """The fields of tab-joined lists, empty ones included, end to end."""

    rows: tf.Tensor  # [fields]
    texts: tf.Tensor  # [fields]
    counts: tf.Tensor  # [rows]
    is_within_limit: tf.Tensor  # [rows] a row that is not has no fields here


def read_fields(lists: tf.Tensor, limit: int) -> Fields:
    """Of `lists` [rows], each of which may have `limit` fields."""
    rows, texts = split_lists(lists, skip_empty=False)
    counts = count_rows(rows, tf.size(lists))
    is_within_limit = counts <= limit
    kept = places_where(tf.gather(is_within_limit, rows))
    return Fields(tf.gather(rows, kept), tf.gather(texts, kept), tf.where(is_within_limit, counts, 0), is_within_limit)


def texts_beside(lists: tf.Tensor, counts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """`counts` [rows] fields of each list, end to end; and [rows] whether it had that many or was empty.

    The fields of any other list, and of an empty one, are empty.
    """
    rows, fields = split_lists(lists, skip_empty=False)
    fits = count_rows(rows, tf.size(lists)) == counts
    is_given = tf.cast(tf.repeat(fits, counts), tf.int32)
    # Place 0 stands for a field that is not given.
    given = tf.concat([[""], fields[tf.gather(fits, rows)]], 0)
    return tf.gather(given, tf.cumsum(is_given) * is_given), fits | (lists == "")


def numbers_beside(lists: tf.Tensor, counts: tf.Tensor, blank: float) -> tuple[tf.Tensor, tf.Tensor]:
    """As `texts_beside`, as float64. An empty field becomes `blank`, and a negative number 0."""
    is_numeric = tf.strings.regex_full_match(lists, f"({_NUMBER})?({SEPARATOR}({_NUMBER})?)*")
    fields, fits = texts_beside(tf.where(is_numeric, lists, ""), counts)
    numbers = tf.strings.to_number(tf.where(fields == "", "0", fields), tf.float64)
    numbers = tf.clip_by_value(numbers, 0.0, _MOST_NUMBER)
    return tf.where(fields == "", tf.constant(blank, tf.float64), numbers), fits & is_numeric
