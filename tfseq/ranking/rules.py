"""Reads the input `rules`, and works out what `where`, `min`, `max` and `boost` do to each item's score.

A rule is a line of tab-joined fields: its verb, a column, a value, and for `boost` a factor.
Rows with the same text share one rule set, which is read and worked out once.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfseq.client.limits import BAD_INPUT, MAX_CAPS, MAX_RULE_BYTES, UNKNOWN_COLUMN
from tfseq.client.rules import BOOST, MAX, MAX_PER, MIN, WHERE
from tfseq.ops.uneven import count_rows, places_where
from tfseq.ranking.attributes import NO_COLUMN, NUMBERS, AttributeIndex, as_numbers, canonical
from tfseq.ranking.candidates import NO_SCORE
from tfseq.ranking.capping import Caps
from tfseq.ranking.read import split_lists

_FIELD = r"\t[^\t\n]*"
_LINE = rf"(({WHERE}|{MIN}|{MAX}){_FIELD}{_FIELD}|{MAX_PER}{_FIELD}\t0*[1-9]\d{{0,8}}\r?|{BOOST}{_FIELD * 3})?"
_GRAMMAR = rf"{_LINE}(\n{_LINE})*"
_MOST_FIELDS = 4
# A rule set's status is the last of these that any of its rules has.
_FAULTS = ("", BAD_INPUT, UNKNOWN_COLUMN)


class Matches(NamedTuple):
    """The rules `boost`, and the rules `where` that are no `Bounds`. Each names a run of the index's entries."""

    sets: tf.Tensor  # [rules] the rule set of each
    runs: tf.Tensor  # [rules, 3] the column of a `where`, or NO_COLUMN for a `boost`; the run's start; and its end
    weights: tf.Tensor  # [rules] 1, or the logarithm of a boost's factor


class Bounds(NamedTuple):
    """The rules `min` and `max`, and each `where` that comes down to one whole value. Comparing codes costs least."""

    sets: tf.Tensor  # [rules]
    ranges: tf.Tensor  # [rules, 3] the column, the lowest code that passes, and the one after the highest


class Rules(NamedTuple):
    """The rules of a request."""

    sets: tf.Tensor  # [rows] each row's rule set
    is_given: tf.Tensor  # [rows]
    faults: tf.Tensor  # [rows] the status of a row that cannot be answered, or ""
    caps: Caps
    matches: Matches
    bounds: Bounds

    def of_rows(self, rows: slice) -> "Rules":
        """For this run of the request's rows alone."""
        caps = Caps(self.caps.columns[rows], self.caps.limits[rows])
        return self._replace(sets=self.sets[rows], is_given=self.is_given[rows], faults=self.faults[rows], caps=caps)


def no_rules(texts: tf.Tensor) -> Rules:
    """What `read_rules` gives if all `texts` [rows] are empty."""
    no_caps = tf.zeros([tf.size(texts), 0], tf.int32)
    no_sets = tf.zeros([0], tf.int32)
    no_triples = tf.zeros([0, 3], tf.int32)
    return Rules(
        sets=tf.zeros_like(texts, tf.int32),
        is_given=tf.zeros_like(texts, tf.bool),
        faults=texts,
        caps=Caps(no_caps, no_caps),
        matches=Matches(no_sets, no_triples, tf.zeros([0])),
        bounds=Bounds(no_sets, no_triples),
    )


def read_rules(index: AttributeIndex, texts: tf.Tensor) -> Rules:
    """From each row's text [rows]. A row with a fault is left with no rules."""
    distinct, sets_of_rows = tf.unique(texts)
    set_count = tf.size(distinct)
    is_small = tf.strings.length(distinct) <= MAX_RULE_BYTES
    is_readable = is_small & tf.strings.regex_full_match(tf.where(is_small, distinct, ""), _GRAMMAR)
    sets, fields = _split(tf.where(is_readable, distinct, ""))
    verbs, names, _, _ = tf.unstack(fields, _MOST_FIELDS, axis=1)
    spelt = canonical(fields)
    _, canonical_names, values, _ = tf.unstack(spelt, _MOST_FIELDS, axis=1)
    _, _, numbers, factors = tf.unstack(as_numbers(spelt), _MOST_FIELDS, axis=1)
    columns = index.columns_named(names, canonical_names)
    kinds = tf.gather(index.kinds.value(), columns)

    is_where = verbs == WHERE
    is_min = verbs == MIN
    is_max = verbs == MAX
    is_bound = is_min | is_max
    is_cap = verbs == MAX_PER
    is_boost = verbs == BOOST
    lifts = tf.cast(tf.math.log(factors), tf.float32)

    is_bad_bound = is_bound & ((kinds != NUMBERS) | tf.math.is_nan(numbers))
    is_bad_boost = is_boost & ~tf.math.is_finite(lifts)
    is_bad = tf.cast(is_bad_bound | is_bad_boost, tf.int32)
    rule_faults = tf.where(columns == NO_COLUMN, _FAULTS.index(UNKNOWN_COLUMN), is_bad)
    cap_counts = tf.math.unsorted_segment_sum(tf.cast(is_cap, tf.int32), sets, set_count)
    set_faults = tf.cast(~is_readable | (cap_counts > MAX_CAPS), tf.int32)
    set_faults = tf.maximum(set_faults, tf.math.unsorted_segment_max(rule_faults, sets, set_count))
    is_sound = tf.gather(set_faults, sets) == 0

    first_codes, end_codes = index.codes_of(kinds, values, numbers)
    starts = index.entries_from(columns, first_codes)
    ends = index.entries_from(columns, end_codes)
    runs = tf.stack([tf.where(is_where, columns, NO_COLUMN), starts, ends], axis=1)
    matches = Matches(sets, runs, tf.where(is_where, 1.0, lifts))
    ranges = tf.stack([columns, tf.where(is_max, 0, first_codes), tf.where(is_min, tf.int32.max, end_codes)], axis=1)
    is_one_value = is_where & _is_alone(sets, columns, is_where) & ~tf.gather(index.has_parts.value(), columns)
    cap_sets, cap_columns, limits = _kept((sets, columns, numbers), is_sound & is_cap)
    caps = _caps_by_set(cap_sets, cap_columns, tf.cast(limits, tf.int32), set_count)
    return Rules(
        sets=sets_of_rows,
        is_given=texts != "",
        faults=tf.gather(_FAULTS, tf.gather(set_faults, sets_of_rows)),
        caps=caps.take(sets_of_rows),
        matches=Matches(*_kept(matches, is_sound & (is_where | is_boost) & ~is_one_value)),
        bounds=Bounds(*_kept((sets, ranges), is_sound & (is_bound | is_one_value))),
    )


def _split(texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """[rules] the text that each line is from, and [rules, 4] its fields."""
    sets, lines = split_lists(texts, skip_empty=True, separator="\n")
    places, fields, _ = tf.raw_ops.StringSplit(input=lines, delimiter="\t", skip_empty=False)
    shape = tf.stack([tf.size(lines, tf.int64), _MOST_FIELDS])
    return sets, tf.raw_ops.SparseToDense(
        sparse_indices=places, output_shape=shape, sparse_values=fields, default_value=""
    )


def _is_alone(sets: tf.Tensor, columns: tf.Tensor, is_where: tf.Tensor) -> tf.Tensor:
    """[rules] for each `where`, whether its set has no other on the same column."""
    keys = tf.stack([sets, tf.where(is_where, columns, NO_COLUMN)], axis=1)
    _, places, counts = tf.raw_ops.UniqueWithCountsV2(x=keys, axis=np.array([0]))
    return tf.gather(counts, places) == 1


def _kept(parts: tuple[tf.Tensor, ...], is_kept: tf.Tensor) -> list[tf.Tensor]:
    places = places_where(is_kept)
    return [tf.gather(part, places) for part in parts]


def _caps_by_set(sets: tf.Tensor, columns: tf.Tensor, limits: tf.Tensor, set_count: tf.Tensor) -> Caps:
    """[sets, most caps]. The filling caps the empty column, where no two items share a value."""
    counts = count_rows(sets, set_count)
    cells = tf.stack([sets, tf.range(tf.size(sets)) - tf.gather(tf.cumsum(counts, exclusive=True), sets)], axis=1)
    shape = [set_count, tf.reduce_max(counts)]
    return Caps(tf.scatter_nd(cells, columns, shape), tf.maximum(tf.scatter_nd(cells, limits, shape), 1))


def score_offsets(index: AttributeIndex, rules: Rules) -> tf.Tensor:
    """What to add to each score: the logarithms of its boosts, or `NO_SCORE` to leave the item out.

    Returns:
        [rows, padded items], or only one row if all have the same rules.
    """

    def of_set(number: tf.Tensor) -> tf.Tensor:
        runs, weights = _kept((rules.matches.runs, rules.matches.weights), rules.matches.sets == number)
        [ranges] = _kept((rules.bounds.ranges,), rules.bounds.sets == number)
        lifts, is_matched = _matched(index, runs, weights)
        return tf.where(is_matched & _is_in_ranges(index, ranges), lifts, NO_SCORE)

    # One set at a time, so that the catalogue's size alone bounds the memory.
    numbers, places = tf.unique(rules.sets)
    offsets = tf.map_fn(of_set, numbers, fn_output_signature=tf.TensorSpec([None]), parallel_iterations=2)
    return tf.gather(offsets, tf.cond(tf.size(numbers) == 1, lambda: places[:1], lambda: places))


def _matched(index: AttributeIndex, runs: tf.Tensor, weights: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """[padded items] the sum of each item's boosts, and whether it has a wanted value in each column of `where`."""
    # A rule that is repeated costs no more.
    runs, places = tf.raw_ops.UniqueV2(x=runs, axis=np.array([0]))
    weights = tf.math.unsorted_segment_sum(weights, places, tf.shape(runs)[0])
    columns, starts, ends = tf.unstack(runs, 3, axis=1)
    # The weights are summed in layers: the first for the boosts, and then one for each column.
    layer_columns, layers = tf.unique(tf.concat([[NO_COLUMN], columns], 0))
    width = tf.shape(index.codes)[1]
    entries = tf.ragged.range(starts, ends, row_splits_dtype=tf.int32)
    # Counted from 1, as the runs are in `layers`.
    owners = tf.searchsorted(entries.row_splits, tf.range(tf.size(entries.values)), side="right")
    cells = tf.gather(layers * width, owners) + tf.gather(index.entry_items.value(), entries.values)
    sums = tf.math.unsorted_segment_sum(
        tf.gather(tf.pad(weights, [[1, 0]]), owners), cells, tf.size(layer_columns) * width
    )
    sums = tf.reshape(sums, [-1, width])
    return sums[0], tf.reduce_min(sums[1:], axis=0) > 0


def _is_in_ranges(index: AttributeIndex, ranges: tf.Tensor) -> tf.Tensor:
    """[padded items]. The code of an empty field is below every range."""
    columns, lows, ends = tf.unstack(ranges, 3, axis=1)
    columns, places = tf.unique(columns)
    lows = tf.math.unsorted_segment_max(lows, places, tf.size(columns))
    ends = tf.math.unsorted_segment_min(ends, places, tf.size(columns))
    codes = tf.gather(index.codes.value(), columns)
    # Arithmetic is vectorised, which comparisons are not.
    margins = tf.minimum(codes - lows[:, None], (ends - 1)[:, None] - codes)
    return tf.reduce_min(margins, axis=0) >= 0
