"""Wires the five stages into the signatures that every model has."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfseq.client.inputs import DEFAULT_K
from tfseq.client.limits import BAD_INPUT, MAX_CANDIDATES, UNKNOWN_COLUMN
from tfseq.data.indices import UNKNOWN
from tfseq.ops.chunks import in_chunks
from tfseq.ops.tiles import PAIRS_PER_CHUNK
from tfseq.ops.variables import fixed, growing
from tfseq.ranking import read, rescore, select
from tfseq.ranking.candidates import Candidates, Pairs, Queries
from tfseq.ranking.details import Details, no_details, read_details
from tfseq.ranking.filter import Filter, new_block_list
from tfseq.ranking.read import NUMBERS, STRINGS, IdLists
from tfseq.ranking.retrieve import ExactRetriever, Retriever
from tfseq.ranking.rulebook import Rulebook
from tfseq.ranking.rules import Rules
from tfseq.ranking.select import Answer


class Histories(NamedTuple):
    """A request's histories, once they are read and encoded."""

    queries: Queries
    clicks: Pairs  # their known ids
    status: tf.Tensor  # [rows]
    faults: tf.Tensor  # [rows] the status of a row that must get no items, or ""


class Ranker(tf.Module):
    """A model as it is now, ready to answer. Build a new one after further training.

    A subclass gives `encode` and `shelf_scores`, and `list_scores` or `pair_scores`. It must not keep the Keras model
    as an attribute: that would put it, with its optimiser, into the SavedModel.

    Args:
        ids: the items' raw ids.
        popularity: [items] their scores for a history with no known id.
        max_history: how many of a history's newest ids count.
        shelf_size: only the first so many of `ids` are recommended, unless a caller names others. If it is given,
            the graph holds no size, and serves a later catalogue too.
        repeats: whether an item of the history may be recommended.
        shortlist: if given, so many of the retrieved items are scored again by `list_scores`. The rest follow them.
        likeness: the cosines [rows, shelf size] of some item indices [rows]. With it there is a signature `similar`.
        type_names: the event types that the model knows, in lower case.
        attributes: the columns that rules can name, with a row for each of `ids`. `AttributeIndex` gives their form.
    """

    # A subclass sets this if its model has learnt from all of a user's visits, and not from single ones.
    spans_visits: tf.Variable | None = None

    def __init__(
        self,
        ids: pa.Array,
        popularity: np.ndarray,
        max_history: int,
        *,
        shelf_size: int | None = None,
        repeats: bool = True,
        shortlist: int | None = None,
        likeness: Callable[[tf.Tensor], tf.Tensor] | None = None,
        type_names: Sequence[str] = (),
        attributes: pa.Table | None = None,
    ) -> None:
        super().__init__()
        self._type_names = tuple(type_names)
        self.max_history = max_history
        self._repeats = repeats
        self._shortlist = shortlist
        self._likeness = likeness
        self._facts: dict[str, Any] = {
            "items": len(ids),
            "default_candidates": shelf_size or len(ids),
            "max_history": max_history,
        }
        self._facts["goals"] = list(type_names)
        self._facts["columns"] = [] if attributes is None else attributes.column_names
        self.holds_no_size = shelf_size is not None
        self.item_count = fixed(len(ids)) if self.holds_no_size else len(ids)
        self.shelf_size = fixed(shelf_size) if self.holds_no_size else len(ids)
        # Other code finds these two in an export by their names.
        per_item = growing if self.holds_no_size else fixed
        self.ids = per_item(ids.to_pylist())
        self.popularity = per_item(tf.cast(popularity, tf.float32))
        self.blocked = new_block_list()
        # A static table would write the ids into saved_model.pb; this one is saved with the variables.
        self.indices = read.IndexTable(tf.string, tf.int32, UNKNOWN)
        self.indices.insert(self.ids, tf.range(len(ids)))
        self.rulebook = None if attributes is None else Rulebook(attributes, len(ids))

    # What a subclass says of its model.

    def encode(self, history: IdLists, details: Details) -> Any:
        """Tensors [rows, ...] that stand for each row's history, which may have any length.

        Args:
            history: each row's known items, oldest first.
            details: the events' types and times, and each row's goal.
        """
        raise NotImplementedError

    def shelf_scores(self, encoded: Any) -> tf.Tensor:
        """The scores [rows, shelf size] of the whole shelf, from what `encode` returned. The exact retriever asks."""
        raise NotImplementedError

    def adjusted(self, scores: tf.Tensor) -> tf.Tensor:
        """The `scores` [rows, padded shelf size] that the best are taken from, after filters and boosts."""
        return scores

    def retriever(self) -> Retriever:
        """What finds candidates on the shelf."""
        return ExactRetriever(self.shelf_scores, self.popularity, self.shelf_size, self.adjusted)

    def list_scores(self, encoded: Any, items: tf.Tensor) -> tf.Tensor:
        """The final scores [rows, any] of the item indices `items` [rows, any], from what `encode` returned."""
        raise NotImplementedError

    def pair_scores(self, queries: Queries, pairs: Pairs) -> tf.Tensor:
        """[pairs] the final scores of items that a caller has named."""
        return rescore.score_pairs(self.list_scores, queries, pairs)

    def nameable(self, pairs: Pairs) -> Pairs:
        """Those of `pairs` that a caller can have scored."""
        return pairs

    # What an export holds.

    def serving_signatures(self) -> dict[str, Any]:
        """The export's functions, by name."""
        signatures = {
            "serving_default": self.recommend_default,
            "recommend": self.recommend,
            "recommend_with": self.recommend_with,
        }
        if self._likeness is not None:
            signatures["similar"] = tf.function(self._similar, input_signature=[STRINGS, NUMBERS], autograph=False)
        return signatures

    def facts(self) -> dict[str, Any]:
        """For the manifest."""
        return self._facts | {"spans_visits": self.spans_visits is not None}

    # The signatures. Each list of ids comes as one tab-joined string.

    @tf.function(input_signature=[STRINGS], autograph=False)
    def recommend_default(self, history: tf.Tensor) -> Answer:
        """As `recommend`, without filters and with 20 items a row."""
        histories = self.read_histories(history)
        allowed = self.filter_barring(None if self._repeats else histories.clicks)
        found = self._best_on_shelf(histories.queries, allowed, DEFAULT_K)
        return select.answer(self.ids, found, histories.status, DEFAULT_K)

    @tf.function(input_signature=[STRINGS, STRINGS, STRINGS, NUMBERS], autograph=False)
    def recommend(self, history: tf.Tensor, exclude: tf.Tensor, candidates: tf.Tensor, k: tf.Tensor) -> Answer:
        """The best items of each row: `items` and `scores` [rows, largest k], and `status` [rows].

        Args:
            history: [rows] tab-joined ids, oldest first.
            exclude: [rows] tab-joined ids that the row is never shown.
            candidates: [rows] tab-joined ids to choose from, or "" for the whole shelf.
            k: [rows] how many items each row wants.
        """
        nothing = tf.zeros_like(history)
        return self.recommend_with(history, nothing, nothing, nothing, exclude, candidates, nothing, k)

    @tf.function(input_signature=[*[STRINGS] * 7, NUMBERS], autograph=False)
    def recommend_with(
        self,
        history: tf.Tensor,
        types: tf.Tensor,
        times: tf.Tensor,
        goal: tf.Tensor,
        exclude: tf.Tensor,
        candidates: tf.Tensor,
        rules: tf.Tensor,
        k: tf.Tensor,
    ) -> Answer:
        """As `recommend`, with four more inputs. Each is [rows], and "" where a row has none.

        Args:
            types: the type of each event of the history, tab-joined.
            times: the time of each event, tab-joined.
            goal: the type of event to predict.
            rules: rules on the catalogue's columns, as `tfseq.client.rules.join_rules` writes them.
        """
        lists = read.read_lists(self.indices, history)
        details = read_details(lists, types, times, goal, self._type_names)
        return self.answer_for(self._encoded_histories(lists, details), exclude, candidates, rules, k)

    def _similar(self, item: tf.Tensor, k: tf.Tensor) -> Answer:
        """The `k` other items of the shelf that are most like each row's `item`. An unknown item gets none."""
        assert self._likeness is not None
        indices = read.indices_of(self.indices, item)
        is_unknown = indices == UNKNOWN
        k, width = read.read_k(tf.where(is_unknown, 0, k))
        asked = Pairs(tf.range(tf.size(item)), tf.maximum(indices, 0))
        retriever = ExactRetriever(self._likeness, self.popularity, self.shelf_size, self.adjusted)
        found = self.search(retriever, Queries(asked.items, is_unknown), self.filter_barring(asked), width)
        status = tf.where(is_unknown, "unknown_item", "ok")
        return select.answer(self.ids, select.first_k(select.to_width(found, width), k), status)

    # The stages, in their order.

    def read_histories(self, history: tf.Tensor) -> Histories:
        """From tab-joined histories [rows]."""
        lists = read.read_lists(self.indices, history)
        return self._encoded_histories(lists, no_details(lists))

    def _encoded_histories(self, lists: IdLists, details: Details) -> Histories:
        is_empty = lists.known == 0
        queries = Queries(self.encode(lists, details), is_empty)
        return Histories(queries, lists.pairs, read.history_status(lists, is_empty), details.faults)

    def filter_barring(self, barred: Pairs | None) -> Filter:
        """The block list, and these items for single rows."""
        return Filter(self.blocked, self.item_count, barred)

    def answer_for(
        self, histories: Histories, exclude: tf.Tensor, candidates: tf.Tensor, rules: tf.Tensor, k: tf.Tensor
    ) -> Answer:
        """All that `recommend` does once its histories are read."""
        k, width = read.read_k(k)
        barred = read.read_lists(self.indices, exclude).pairs
        allowed = self.filter_barring(barred if self._repeats else barred.followed_by(histories.clicks))
        named = read.read_lists(self.indices, candidates)
        is_within_limit = named.given <= MAX_CANDIDATES
        has_named = named.given > 0
        ruled = None if self.rulebook is None else self.rulebook.read(rules)
        faults = tf.where(rules == "", "", UNKNOWN_COLUMN) if ruled is None else ruled.faults
        faults = tf.where(histories.faults == "", faults, histories.faults)
        faults = tf.where(is_within_limit, faults, BAD_INPUT)
        is_sound = faults == ""
        k = tf.where(is_sound, k, 0)

        def among_named() -> Candidates:
            pairs = named.pairs.where(tf.gather(is_within_limit, named.pairs.rows))
            return self._best_of_named(histories.queries, allowed.among(self.nameable(pairs)), ruled, k, width)

        def on_shelf() -> Candidates:
            if ruled is None:
                return self._best_on_shelf(histories.queries, allowed, width)
            return self._best_by_rules(histories.queries, allowed, ruled, tf.where(has_named, 0, k), width)

        def nothing() -> Candidates:
            return Candidates.none(tf.size(k), width)

        found = select.either(
            has_named,
            tf.cond(tf.reduce_any(has_named), among_named, nothing),
            tf.cond(tf.reduce_all(has_named), nothing, on_shelf),
        )
        return select.answer(self.ids, select.first_k(found, k), tf.where(is_sound, histories.status, faults))

    def search(
        self, retriever: Retriever, queries: Queries, allowed: Filter, count: tf.Tensor | int, rescores: bool = False
    ) -> Candidates:
        """Retrieves `count` items for each row, or the whole shelf if that is smaller, a chunk of rows at a time.

        Args:
            retriever: finds each chunk's candidates.
            queries: what each row is ranked for.
            allowed: what each row may be shown.
            count: a scalar, the same for all rows.
            rescores: whether each chunk's shortlist is then scored again, while it is still in the cache.
        """
        count = tf.minimum(count, self.shelf_size)

        def search_chunk(rows: slice) -> Candidates:
            own_queries = queries.of_rows(rows)
            own_filter = allowed.of_rows(rows)
            found = retriever(own_queries, own_filter, count)
            return self._rescored(own_queries, own_filter, found) if rescores else found

        return _in_chunks(search_chunk, retriever, queries, count, rescores)

    def _rescored(self, queries: Queries, allowed: Filter, found: Candidates) -> Candidates:
        if self._shortlist is None:
            return found

        def final_scores(encoded: Any, items: tf.Tensor) -> tf.Tensor:
            return allowed.with_boosts(self.list_scores(encoded, items), items)

        return rescore.rescore_shortlist(final_scores, queries, found, self._shortlist)

    def _best_on_shelf(self, queries: Queries, allowed: Filter, width: tf.Tensor | int) -> Candidates:
        count = tf.maximum(self._shortlist or 0, width)
        found = self.search(self.retriever(), queries, allowed, count, rescores=self._shortlist is not None)
        return select.to_width(found, width)

    def _best_by_rules(
        self, queries: Queries, allowed: Filter, rules: Rules, k: tf.Tensor, width: tf.Tensor
    ) -> Candidates:
        """As `_best_on_shelf`, for a model that takes rules."""
        rulebook = self.rulebook
        assert rulebook is not None
        retriever = self.retriever()
        count = tf.minimum(tf.maximum(self._shortlist or 0, width), self.shelf_size)

        def search_chunk(rows: slice) -> Candidates:
            own_queries = queries.of_rows(rows)
            own_rules = rules.of_rows(rows)
            own_filter = allowed.of_rows(rows)._replace(offsets=rulebook.offsets(own_rules))
            scores = retriever.all_scores(own_queries, own_filter)
            rescored = functools.partial(self._rescored, own_queries, own_filter)
            return rulebook.best(scores, self.shelf_size, own_rules.caps, k[rows], count, rescored)

        found = _in_chunks(search_chunk, retriever, queries, count, rescores=self._shortlist is not None)
        return select.to_width(found, width)

    def _best_of_named(
        self, queries: Queries, pairs: Pairs, rules: Rules | None, k: tf.Tensor, width: tf.Tensor
    ) -> Candidates:
        is_by_popularity = tf.gather(queries.is_empty, pairs.rows)
        popularity = tf.gather(self.popularity.value(), pairs.items)
        scores = tf.where(is_by_popularity, popularity, self.pair_scores(queries, pairs))
        found = select.best_of_pairs(pairs, scores, tf.size(queries.is_empty), width)
        rulebook = self.rulebook
        if rulebook is None or rules is None:
            return found

        def by_rules() -> Candidates:
            return select.either(rules.is_given, rulebook.best_of_pairs(pairs, scores, rules, k, width), found)

        return tf.cond(tf.reduce_any(rules.is_given), by_rules, lambda: found)


def _in_chunks(
    search: Callable[[slice], Candidates], retriever: Retriever, queries: Queries, count: tf.Tensor, rescores: bool
) -> Candidates:
    """[rows, count] what `search` finds for each chunk of the rows."""
    rows_at_once = retriever.rows_at_once()
    if rescores:
        rows_at_once = tf.minimum(rows_at_once, 1 + PAIRS_PER_CHUNK // count)
    row_count = tf.size(queries.is_empty)
    parts = in_chunks(row_count, rows_at_once, search, (tf.float32, tf.int32))
    return Candidates(*(tf.reshape(part, [row_count, count]) for part in parts))
