"""RARE's batches. Each holds its distinct articles once, and has the shapes of every other."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfseq.data.news import News
from tfseq.data.vocabulary import UNKNOWN
from tfseq.errors import InputError
from tfseq.features.news_counters import BASIC, COLUMNS, COUNTS_READS, FROM_LOG, WINDOW, Counters
from tfseq.models.base import without_autotune
from tfseq.models.rare.negatives import live_choices, uniform_choices
from tfseq.ops import devices
from tfseq.recipes.rare import RARESettings
from tfseq.text.encoder import Content

# How many of the counters' columns a read shows the model, and how often.
_SHOWN_COLUMNS = {len(BASIC): 0.12, len(BASIC + FROM_LOG): 0.28, len(COLUMNS): 0.6}
# The share of candidates whose reads are hidden, so that the model learns what to make of a new article.
_SHOWN_AS_NEW = 0.05
LEAST_STEPS = 150
_LEAST_BATCH = 16
_BATCHES_PER_PERIOD = 32


class Batch(NamedTuple):
    content: Content  # of the distinct articles
    histories: tf.Tensor  # [reads, max history] places among those, with UNKNOWN in front
    rivals: tf.Tensor  # [distinct candidates] places among those
    candidates: tf.Tensor  # [reads, 1 + negatives] places among the rivals
    corrections: tf.Tensor  # the same shape
    counters: tf.Tensor  # [reads, 1 + negatives, COLUMNS or none]


@dataclass
class Room:
    """The sizes that batches are padded to. They only grow, so that a model's step is seldom compiled again."""

    articles: int = 0
    rivals: int = 0
    tokens: int = 0

    def make_for(self, **needed: int) -> None:
        for name, size in needed.items():
            if size > getattr(self, name):
                setattr(self, name, 8 * math.ceil(1.02 * size / 8))


@devices.on_host()
def lay_out(
    news: News, reads: np.ndarray, content: Content, settings: RARESettings, room: Room, seed: int, replicas: int = 1
) -> tf.data.Dataset:
    """Pairs of a `Batch` and its labels. Negatives are drawn here; counters are looked up as batches are asked for."""
    if not len(reads):
        raise InputError("no reader has read two articles, so there is no next read to learn from")
    random, size = np.random.default_rng(seed), settings.batch_size
    if settings.recipe == "default":
        size = min(size, max(_LEAST_BATCH, len(reads) // LEAST_STEPS))
    size = math.ceil(size / replicas)
    steps = replicas * math.ceil(len(reads) / size / replicas)
    reads = random.permutation(reads)
    if settings.recipe == "default":
        # Reads of about one time share most of their articles, and a batch encodes each only once.
        periods = np.argsort(np.argsort(news.clock.seconds[reads], kind="stable")) // (_BATCHES_PER_PERIOD * size)
        reads = reads[np.argsort(periods, kind="stable")]
    reads = np.append(reads, np.resize(reads[::-1], steps * size - len(reads)))
    choose = live_choices if settings.recipe == "default" else uniform_choices
    candidates, corrections = choose(news, reads, settings.negatives, random)
    history, _ = news.histories(reads, news.reads.positions[reads], settings.max_history)
    window, read_seconds = news.histories(reads, news.reads.positions[reads], WINDOW)
    shown = random.choice(list(_SHOWN_COLUMNS), len(reads), p=list(_SHOWN_COLUMNS.values()))
    as_new = random.random(candidates.shape) < _SHOWN_AS_NEW
    per_read = [
        part.reshape(steps, size, *part.shape[1:])
        for part in (
            history,
            candidates.astype(np.int32),
            corrections,
            window,
            read_seconds,
            news.clock.seconds[reads],
            shown,
            as_new,
        )
    ]

    tokens = tf.RaggedTensor.from_value_rowids(content.tokens, content.owners, len(news.articles))
    token_counts = tokens.row_lengths().numpy()
    distinct = [np.unique(np.maximum(np.c_[part], 0)) for part in zip(*per_read[:2], strict=True)]
    room.make_for(
        articles=max(map(len, distinct)),
        rivals=max(len(np.unique(part)) for part in per_read[1]),
        tokens=max(int(token_counts[part].sum()) for part in distinct),
    )
    article_room, rival_room, token_room = room.articles, room.rivals, room.tokens
    counters = Counters(news) if settings.popularity else None
    labels = tf.one_hot(tf.zeros([size], tf.int32), 1 + settings.negatives)
    # As variables: a data set copies the constants that it holds each time that it starts.
    held = [tf.Variable(part, trainable=False) for part in per_read]
    all_vectors = tf.Variable(content.vectors, trainable=False)

    @tf.autograph.experimental.do_not_convert
    def batch_at(step: tf.Tensor) -> tuple[Batch, tf.Tensor]:
        history, candidates, corrections, window, read_seconds, now, shown, as_new = (
            tf.gather(part, step) for part in held
        )
        articles, places = tf.unique(tf.reshape(tf.concat([tf.maximum(history, 0), candidates], 1), [-1]))
        places = tf.reshape(places, [size, settings.max_history + 1 + settings.negatives])
        rivals, rival_places = tf.unique(tf.reshape(places[:, settings.max_history :], [-1]))
        own_tokens, articles = tf.gather(tokens, articles), _padded(articles, article_room, 0)
        known = tf.zeros([*labels.shape, 0])
        if counters is not None:
            known = counters(window, candidates, now, read_seconds if news.has_clock else None)
            is_shown = tf.range(len(COLUMNS), dtype=tf.int64) < shown[:, None, None]
            known = tf.where(is_shown & ~(as_new[..., None] & COUNTS_READS), known, np.nan)
        batch = Batch(
            Content(
                tf.gather(content.categories, articles),
                tf.gather(all_vectors, articles) if all_vectors.shape[1] else tf.zeros([article_room, 0]),
                _padded(own_tokens.values, token_room, 0),
                _padded(tf.cast(own_tokens.value_rowids(), tf.int32), token_room, UNKNOWN),
            ),
            tf.where(history == UNKNOWN, UNKNOWN, places[:, : settings.max_history]),
            _padded(rivals, rival_room, 0),
            tf.reshape(rival_places, labels.shape),
            corrections,
            tf.ensure_shape(known, [*labels.shape, None]),
        )
        return batch, labels

    batches = tf.data.Dataset.range(steps).shuffle(steps, seed).map(batch_at).prefetch(2)
    return without_autotune(batches)


def _padded(values: tf.Tensor, length: int, filler: int) -> tf.Tensor:
    return tf.ensure_shape(tf.pad(values, [[0, length - tf.size(values)]], constant_values=filler), [length])
