"""RARE's batches. Each holds its distinct articles once, and has the shapes of every other."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfseq.data.indices import UNKNOWN
from tfseq.data.news import News
from tfseq.errors import InputError
from tfseq.features.news_counters import BASIC, COLUMNS, COUNTS_READS, FROM_LOG, MAX_AGE, WINDOW, Counters
from tfseq.models.base import without_autotune
from tfseq.models.rare.negatives import live_choices, shown_choices, uniform_choices
from tfseq.ops import devices
from tfseq.recipes.rare import RARESettings
from tfseq.text.encoder import Content

# How many of the counters' columns a read shows the model, and how often.
_SHOWN_COLUMNS = {len(BASIC): 0.12, len(BASIC + FROM_LOG): 0.28, len(COLUMNS): 0.6}
# The share of reads whose candidates are all shown as just out and unread, so that only their content tells them apart.
_SHOWN_AS_NEW = 0.15
# The shares of single candidates whose reads are shown as not known, and that are shown as unread and of no known age.
_READS_HIDDEN = 0.04
_SHOWN_AS_UNDATED = 0.02
# A read that came from a shown list is also learnt so many times against the rest of that list.
_SHOWN_LIST_REPEATS = 3
LEAST_STEPS = 150
_LEAST_BATCH = 16
_BATCHES_PER_PERIOD = 32
_PREFETCHED_BATCHES = 2
# A padded size is a multiple of this step, with a little to spare for the next stage.
_SIZE_STEP = 8
_SIZE_MARGIN = 1.02


class Batch(NamedTuple):
    content: Content  # of the distinct articles
    histories: tf.Tensor  # [reads, max history] places among those, with UNKNOWN in front
    rivals: tf.Tensor  # [distinct candidates] places among those
    candidates: tf.Tensor  # [reads, 1 + negatives] places among the rivals
    corrections: tf.Tensor  # the same shape
    counters: tf.Tensor  # [reads, 1 + negatives, COLUMNS or none]


class _Reads(NamedTuple):
    """What is drawn or looked up once for each read. Each part starts with the axis or axes of the reads."""

    history: Any  # [max history] articles, with UNKNOWN in front
    candidates: Any  # [1 + negatives] articles
    corrections: Any  # the same shape
    window: Any  # [WINDOW] the history that the counters take
    window_seconds: Any  # the same shape
    seconds: Any
    shown_columns: Any  # how many of the counters' columns the model sees
    is_shown_as_new: Any  # all of its candidates
    is_shown_as_undated: Any  # [1 + negatives]
    has_reads_hidden: Any  # the same shape


@dataclass
class PaddedSizes:
    """The sizes that batches are padded to. They only grow, so that a model's step is seldom compiled again."""

    articles: int = 0
    rivals: int = 0
    tokens: int = 0

    def grow_to(self, **needed: int) -> None:
        for name, size in needed.items():
            if size > getattr(self, name):
                setattr(self, name, _SIZE_STEP * math.ceil(_SIZE_MARGIN * size / _SIZE_STEP))


@devices.on_host()
def lay_out(
    news: News,
    reads: np.ndarray,
    content: Content,
    settings: RARESettings,
    sizes: PaddedSizes,
    seed: int,
    replicas: int = 1,
) -> tf.data.Dataset:
    """Pairs of a `Batch` and its labels. Negatives are drawn here; counters are looked up as batches are asked for.

    Args:
        reads: the places in `news` of the reads to learn from.
        content: of all the articles of `news`.
        sizes: grown here to hold every batch.
        replicas: each gets batches of its share of the batch size.
    """
    if not len(reads):
        raise InputError("no reader has read two articles, so there is no next read to learn from")
    random = np.random.default_rng(seed)
    listed = _listed_among(news, reads) if settings.recipe == "default" else reads[:0]
    rows = np.append(reads, np.repeat(listed, _SHOWN_LIST_REPEATS))
    dealt = _deal(news.clock.seconds[rows], settings, replicas, random)
    steps, size = dealt.shape
    drawn = _draw(news, rows[dealt.ravel()], dealt.ravel() >= len(reads), settings, random)
    by_step = _Reads(*(part.reshape(steps, size, *part.shape[1:]) for part in drawn))

    tokens = tf.RaggedTensor.from_value_rowids(content.tokens, content.owners, len(news.articles))
    _make_room(sizes, by_step, tokens.row_lengths().numpy())
    # These batches keep their sizes when later ones need more.
    sizes = replace(sizes)
    counters = Counters(news) if settings.popularity else None
    labels = tf.one_hot(tf.zeros([size], tf.int32), 1 + settings.negatives)
    # As variables: a data set copies the constants that it holds each time that it starts.
    held = [tf.Variable(part, trainable=False) for part in by_step]
    all_vectors = tf.Variable(content.vectors, trainable=False)

    def content_of(articles: tf.Tensor) -> Content:
        own_tokens = tf.gather(tokens, articles)
        articles = _padded(articles, sizes.articles, 0)
        return Content(
            categories=tf.gather(content.categories, articles),
            vectors=tf.gather(all_vectors, articles) if all_vectors.shape[1] else tf.zeros([sizes.articles, 0]),
            tokens=_padded(own_tokens.values, sizes.tokens, 0),
            owners=_padded(tf.cast(own_tokens.value_rowids(), tf.int32), sizes.tokens, UNKNOWN),
        )

    def counters_of(own: _Reads) -> tf.Tensor:
        if counters is None:
            return tf.zeros([*labels.shape, 0])
        is_new = own.is_shown_as_new[:, None]
        ages = tf.where(is_new, 0.0, counters.ages(own.candidates, own.seconds))
        ages = tf.where(own.is_shown_as_undated, MAX_AGE, ages)
        counted = tf.where(is_new | own.is_shown_as_undated, UNKNOWN, own.candidates)
        known = counters(own.window, counted, own.seconds, own.window_seconds if news.has_clock else None, ages)
        is_shown = tf.range(len(COLUMNS), dtype=tf.int64) < own.shown_columns[:, None, None]
        return tf.where(is_shown & ~(own.has_reads_hidden[..., None] & COUNTS_READS), known, np.nan)

    @tf.autograph.experimental.do_not_convert
    def batch_at(step: tf.Tensor) -> tuple[Batch, tf.Tensor]:
        own = _Reads(*(tf.gather(part, step) for part in held))
        articles, places = tf.unique(tf.reshape(tf.concat([tf.maximum(own.history, 0), own.candidates], 1), [-1]))
        places = tf.reshape(places, [size, settings.max_history + 1 + settings.negatives])
        rivals, rival_places = tf.unique(tf.reshape(places[:, settings.max_history :], [-1]))
        batch = Batch(
            content=content_of(articles),
            histories=tf.where(own.history == UNKNOWN, UNKNOWN, places[:, : settings.max_history]),
            rivals=_padded(rivals, sizes.rivals, 0),
            candidates=tf.reshape(rival_places, labels.shape),
            corrections=own.corrections,
            counters=tf.ensure_shape(counters_of(own), [*labels.shape, None]),
        )
        return batch, labels

    batches = tf.data.Dataset.range(steps).shuffle(steps, seed).map(batch_at).prefetch(_PREFETCHED_BATCHES)
    return without_autotune(batches)


def _listed_among(news: News, reads: np.ndarray) -> np.ndarray:
    """Those of `reads` that came from a shown list."""
    return reads[:0] if news.shown is None else reads[news.shown.lists_of(news.reads, reads) != UNKNOWN]


def _deal(seconds: np.ndarray, settings: RARESettings, replicas: int, random: np.random.Generator) -> np.ndarray:
    """[steps, batch size] each batch's places among the reads at these `seconds`. Some come twice, to fill the last."""
    reads = np.arange(len(seconds))
    size = settings.batch_size
    if settings.recipe == "default":
        size = min(size, max(_LEAST_BATCH, len(reads) // LEAST_STEPS))
    size = math.ceil(size / replicas)
    steps = replicas * math.ceil(len(reads) / size / replicas)
    reads = random.permutation(reads)
    if settings.recipe == "default":
        # Reads of about one time share most of their articles, and a batch encodes each only once.
        earlier_reads = np.argsort(np.argsort(seconds[reads], kind="stable"))
        periods = earlier_reads // (_BATCHES_PER_PERIOD * size)
        reads = reads[np.argsort(periods, kind="stable")]
    filling = np.resize(reads[::-1], steps * size - len(reads))
    return np.append(reads, filling).reshape(steps, size)


def _draw(
    news: News, reads: np.ndarray, takes_its_list: np.ndarray, settings: RARESettings, random: np.random.Generator
) -> _Reads:
    choose = live_choices if settings.recipe == "default" else uniform_choices
    candidates, corrections = choose(news, reads, settings.negatives, random)
    if takes_its_list.any():
        from_lists = shown_choices(news, reads[takes_its_list], settings.negatives, random)
        candidates[takes_its_list] = from_lists.candidates
        corrections[takes_its_list] = from_lists.corrections
    history_lengths = news.reads.positions[reads]
    history, _ = news.histories(reads, history_lengths, settings.max_history)
    window, window_seconds = news.histories(reads, history_lengths, WINDOW)
    # Where a first read stands in for publication, its counters would give it away: no rival is ever in that state.
    is_first = news.clock.born[news.reads.items[reads]] >= news.clock.seconds[reads]
    is_new = (is_first | (random.random(len(reads)) < _SHOWN_AS_NEW)) & settings.shows_new
    undated_share = _SHOWN_AS_UNDATED if settings.shows_new else 0.0
    return _Reads(
        history=history,
        candidates=candidates.astype(np.int32),
        corrections=corrections,
        window=window,
        window_seconds=window_seconds,
        seconds=news.clock.seconds[reads],
        shown_columns=random.choice(list(_SHOWN_COLUMNS), len(reads), p=list(_SHOWN_COLUMNS.values())),
        is_shown_as_new=is_new,
        is_shown_as_undated=(random.random(candidates.shape) < undated_share) & ~is_new[:, None],
        has_reads_hidden=(random.random(candidates.shape) < _READS_HIDDEN) & ~is_new[:, None],
    )


def _make_room(sizes: PaddedSizes, by_step: _Reads, token_counts: np.ndarray) -> None:
    distinct = [
        np.unique(np.maximum(np.c_[history, candidates], 0))
        for history, candidates in zip(by_step.history, by_step.candidates, strict=True)
    ]
    sizes.grow_to(
        articles=max(len(articles) for articles in distinct),
        rivals=max(len(np.unique(candidates)) for candidates in by_step.candidates),
        tokens=max(int(token_counts[articles].sum()) for articles in distinct),
    )


def _padded(values: tf.Tensor, length: int, filler: int) -> tf.Tensor:
    return tf.ensure_shape(tf.pad(values, [[0, length - tf.size(values)]], constant_values=filler), [length])
