"""What was known about articles just before a moment: their age, their reads, and what is read with what.

Training, evaluation and the served model all ask the same `Counters`. A look-up finds only earlier reads.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfseq.data.catalogue import MAX_ARTICLES
from tfseq.data.indices import UNKNOWN
from tfseq.data.news import News
from tfseq.data.news.clock import HOUR
from tfseq.data.news.merging import KEPT_READS
from tfseq.ops.variables import growing

# Reads of one reader this close together count as read with each other.
WINDOW = 12
MAX_AGE = 30 * 24 * HOUR  # also stands for an age that is not known
TRENDING_SECONDS = 0.5 * HOUR
READ_DECAYS = (TRENDING_SECONDS, 300.0, 2 * HOUR, 8 * HOUR, np.inf)
_PAIR_DECAYS = {"next": np.inf, "after": np.inf, "before": np.inf, "after_lately": HOUR, "near_lately": 1200.0}
_VISIT_GAP = 0.5 * HOUR
_HISTORY_DECAY = 0.8
_READS_PER_PART = 4096
# A pair's key is its first article times this, plus its second.
_KEY_BASE = MAX_ARTICLES
# Added to an article's reads, ever and lately, so that a rare article's shares stay small.
_PRIOR_READS_EVER = 5
_PRIOR_READS_LATELY = 2

# The columns of the result. A caller may know only the first group, or the first two.
BASIC = ("age", "reads")
FROM_LOG = (
    *("reads_5m", "reads_2h", "reads_8h", "reads_ever", "site_reads"),
    *(f"{pair}_{pool}" for pool in ("last", "mean") for pair in _PAIR_DECAYS),
    *("last_age", "youngest_age", "mean_age", "younger_articles", "last_reads", "mean_reads_ever"),
)
FROM_READER = ("idle", "since_visit", "visit_reads", "reads_since_born", "mean_age_when_read")
COLUMNS = BASIC + FROM_LOG + FROM_READER
# Which of them count the candidate's own reads.
COUNTS_READS = np.array(
    [name in ("reads", *FROM_LOG[:4]) or name.rpartition("_")[0] in _PAIR_DECAYS for name in COLUMNS]
)


class _Events(NamedTuple):
    keys: np.ndarray
    seconds: np.ndarray
    weights: Sequence[np.ndarray]  # for each decay, what each event adds


class _Tally(tf.Module):
    """Decayed sums of keyed events, as they stood after each of them.

    Args:
        parts: each one's keys are above those of the part before.
        moments: sorted. An event counts from just after the next of them.
        only_now: whether it is asked only just after its one moment, so that nothing need decay.
    """

    def __init__(self, parts: Iterable[_Events], decays: Sequence[float], moments: np.ndarray, only_now: bool) -> None:
        super().__init__()
        self._decays = np.array(decays, np.float32)
        self._only_now = only_now
        self.span = len(moments) + 1
        # Row 0 is for a key that has no event yet.
        nothing = np.array([-2 * self.span]), np.zeros((1, len(decays)), np.float32)
        places, sums = zip(nothing, *(self._summed(part, moments) for part in parts), strict=True)
        self.places = growing(tf.concat(places, 0))
        self.sums = growing(tf.concat(sums, 0))
        self.moments = tf.Variable(moments, trainable=False)

    def _summed(self, events: _Events, moments: np.ndarray) -> tuple[tf.Tensor, tf.Tensor]:
        ticks = np.minimum(np.searchsorted(moments, events.seconds), len(moments) - 1)
        places = np.ravel_multi_index((events.keys, ticks), (events.keys.max(initial=0) + 2, self.span))
        places, merged = np.unique(places, return_inverse=True)
        is_first = np.diff(places // self.span, prepend=-1) != 0
        gaps = np.diff(moments[places % self.span], prepend=0)
        waits = moments[ticks] - events.seconds
        columns = []
        for weight, decay in zip(events.weights, self._decays.tolist(), strict=True):
            added = np.bincount(merged, weight * np.exp(-waits / decay) if decay < np.inf else weight, len(places))
            columns.append(_running_sums(added, is_first, gaps / decay))
        return tf.constant(places), tf.constant(np.stack(columns, 1))

    def before(self, keys: tf.Tensor, now: tf.Tensor) -> tf.Tensor:
        """[rows, keys, decays] for `keys` [rows, keys] at `now` [rows]. A negative key has no events."""
        # A variable that is both gathered from and read whole would be copied at each read.
        places = self.places.value()
        moments = self.moments.value()
        starts = tf.maximum(keys, -1) * self.span
        asked = starts + tf.searchsorted(moments, now, out_type=tf.int64)[:, None]
        found = tf.reshape(tf.searchsorted(places, tf.reshape(asked, [-1])), tf.shape(keys)) - 1
        ticks = tf.gather(places, found) - starts
        sums = tf.gather(self.sums, found * tf.cast(ticks >= 0, tf.int32))
        if self._only_now:
            return sums
        waits = tf.cast(now[:, None] - tf.gather(moments, tf.maximum(ticks, 0)), tf.float32)
        # A product of matrices, because broadcasting along so short an axis is several times slower.
        exponents = tf.reshape(tf.maximum(waits, 0.0), [-1, 1]) @ (-1 / self._decays[None])
        return sums * tf.reshape(tf.exp(exponents), tf.shape(sums))

    def between(self, first_keys: tf.Tensor, key_count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The row and the place of each sum whose key is among `key_count` from one of `first_keys` [rows, any]."""
        firsts = tf.reshape(first_keys, [-1])
        starts = tf.searchsorted(self.places.value(), firsts * self.span)
        ends = tf.searchsorted(self.places.value(), (firsts + tf.cast(key_count, tf.int64)) * self.span)
        places = tf.ragged.range(starts, tf.where(firsts < 0, starts, ends))
        return places.value_rowids() // first_keys.shape[1], places.values


def _running_sums(added: np.ndarray, is_first: np.ndarray, fades: np.ndarray) -> np.ndarray:
    """`sums[i] = added[i] + exp(-fades[i]) * sums[i - 1]`, starting afresh where `is_first`.

    Each round doubles how far back a sum reaches. Keys share no arithmetic, so later events change no earlier sum.
    """
    sums = added.astype(np.float32)
    kept = np.exp(-np.where(is_first, np.inf, fades)).astype(np.float32)
    reach = 1
    while kept.any():
        sums[reach:] += kept[reach:] * sums[:-reach]
        kept[reach:] *= kept[:-reach]
        reach *= 2
    return sums


def _pairs(news: News, reads: np.ndarray) -> Iterator[_Events]:
    """Each of `reads` with those of them that its reader made just before and after. In parts, to spare memory."""
    items = news.reads.items.astype(np.int64)
    steps = np.array([*range(-WINDOW, 0), *range(1, WINDOW + 1)])
    readers = np.full(len(items) + WINDOW, UNKNOWN)
    readers[reads] = news.reads.owners[reads]
    reads = reads[np.argsort(items[reads], kind="stable")]
    edges = np.unique(np.searchsorted(items[reads], items[reads[::_READS_PER_PART]]))
    for part in np.split(reads, edges[1:]):
        rows, columns = np.nonzero(readers[part[:, None] + steps] == readers[part, None])
        own = part[rows]
        step = steps[columns]
        closeness = 1 / np.abs(step)
        weights = [step == 1, step > 0, step < 0, (step > 0) * closeness, closeness]
        seconds = np.maximum(news.clock.seconds[own], news.clock.seconds[own + step])
        yield _Events(items[own] * _KEY_BASE + items[own + step], seconds, weights)


class Counters(tf.Module):
    """Counts the newest `limit` reads.

    Args:
        only_now: keep just what is needed to ask at `news.clock.now`, as a served version does.
    """

    def __init__(self, news: News, only_now: bool = False, limit: int = KEPT_READS) -> None:
        super().__init__()
        items = news.reads.items.astype(np.int64)
        seconds = news.clock.seconds
        reads = np.flatnonzero(seconds >= np.sort(seconds)[-limit:][0])
        moments = np.array([seconds.max()]) if only_now else np.unique(seconds[reads])
        ones = np.ones(len(reads))
        # The first entry is for UNKNOWN. No number is infinite, so that a check of the export can tell a broken one.
        self.born = growing(np.nan_to_num(np.append(np.inf, news.clock.born), posinf=-MAX_AGE))
        self.reads = _Tally(
            [_Events(items[reads], seconds[reads], [ones] * len(READ_DECAYS))], READ_DECAYS, moments, only_now
        )
        self.site = _Tally([_Events(0 * reads, seconds[reads], [ones])], [TRENDING_SECONDS], moments, only_now)
        self.pairs = _Tally(_pairs(news, reads), list(_PAIR_DECAYS.values()), moments, only_now)

    def ages(self, articles: tf.Tensor, now: tf.Tensor) -> tf.Tensor:
        """Of `articles` [rows, any] at `now` [rows], in seconds. MAX_AGE for one that is unknown or not yet out."""
        born = tf.gather(self.born, articles - UNKNOWN)
        ages = tf.cast(now[:, None] - born, tf.float32)
        return tf.where(ages > 0, tf.minimum(ages, MAX_AGE), MAX_AGE)

    def __call__(
        self,
        history: tf.Tensor,
        candidates: tf.Tensor,
        now: tf.Tensor,
        read_seconds: tf.Tensor | None = None,
        age: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """[rows, candidates, COLUMNS].

        Args:
            history: [rows, WINDOW] articles, the newest last, with UNKNOWN in front.
            candidates: [rows, candidates] articles. UNKNOWN is one that nobody has seen.
            now: [rows] seconds, as float64.
            read_seconds: when each of `history` was read. Without it, the columns FROM_READER are NaN.
            age: the candidates' ages, in place of what the log says.
        """
        age = self.ages(candidates, now) if age is None else age
        history_ages = self.ages(history, now)
        history = tf.cast(history, tf.int64)
        candidates = tf.cast(candidates, tf.int64)
        reads = self.reads.before(candidates, now)
        history_reads = self.reads.before(history, now)
        weights = tf.cast(history != UNKNOWN, tf.float32) * _HISTORY_DECAY ** np.arange(WINDOW)[::-1]
        weights = tf.math.divide_no_nan(weights, tf.reduce_sum(weights, 1, keepdims=True))

        def geometric_mean(values: tf.Tensor) -> tf.Tensor:
            return tf.math.expm1(tf.reduce_sum(weights * tf.math.log1p(values), 1, keepdims=True))

        def each(*columns: tf.Tensor) -> tf.Tensor:
            return tf.stack([tf.broadcast_to(column, tf.shape(age)) for column in columns], 2)

        def count_below(values: tf.Tensor) -> tf.Tensor:
            return tf.cast(tf.searchsorted(tf.sort(values), age), tf.float32)

        from_reader = [tf.constant(np.nan)] * len(FROM_READER)
        if read_seconds is not None:
            waits = tf.where(history == UNKNOWN, MAX_AGE, tf.cast(now[:, None] - read_seconds, tf.float32))
            waits = tf.clip_by_value(waits, 0.0, MAX_AGE)
            is_this_visit = tf.math.cumprod(
                tf.cast(waits - tf.pad(waits[:, 1:], [[0, 0], [0, 1]]) <= _VISIT_GAP, tf.float32), 1, reverse=True
            )
            from_reader = [
                waits[:, -1:],
                tf.reduce_min(waits + is_this_visit * MAX_AGE, 1, keepdims=True),
                tf.reduce_sum(is_this_visit, 1, keepdims=True),
                count_below(waits),
                geometric_mean(tf.maximum(history_ages - waits, 0.0)),
            ]
        parts = [
            age[..., None],
            reads,
            each(self.site.before(tf.zeros_like(history[:, :1]), now)[..., 0]),
            *self._pair_shares(history, candidates, now, history_reads, weights),
            each(
                *(history_ages[:, -1:], tf.reduce_min(history_ages, 1, keepdims=True), geometric_mean(history_ages)),
                *(count_below(history_ages), history_reads[:, -1:, 0], geometric_mean(history_reads[..., -1])),
                *from_reader,
            ),
        ]
        return tf.ensure_shape(tf.concat(parts, 2), [None, None, len(COLUMNS)])

    def read_after(self, history: tf.Tensor, article_count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Of the first `article_count` articles, those ever read soon after one of `history`: row, article, count."""
        rows, places = self.pairs.between(tf.cast(history, tf.int64) * _KEY_BASE, article_count)
        articles = tf.gather(self.pairs.places.value(), places) // self.pairs.span % _KEY_BASE
        counts = tf.gather(self.pairs.sums, places)[:, list(_PAIR_DECAYS).index("after")]
        return tf.cast(rows, tf.int32), tf.cast(articles, tf.int32), counts

    def _pair_shares(
        self, history: tf.Tensor, candidates: tf.Tensor, now: tf.Tensor, history_reads: tf.Tensor, weights: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Of the history article's reads, the share that went with each candidate: for the last, and on average."""
        rows = tf.shape(candidates)[0]
        width = tf.shape(candidates)[1]
        never = tf.constant(-(_KEY_BASE**2) - 1, tf.int64)
        firsts = tf.where(history == UNKNOWN, never, history * _KEY_BASE)
        keys = firsts[:, :, None] + tf.where(candidates == UNKNOWN, never, candidates)[:, None]
        counts = self.pairs.before(tf.reshape(keys, [rows, WINDOW * width]), now)
        ever = 1 / (history_reads[..., -1] + _PRIOR_READS_EVER)
        lately = 1 / (history_reads[..., 0] + _PRIOR_READS_LATELY)
        last = tf.one_hot(WINDOW - 1, WINDOW)
        pools = tf.stack([last * ever, last * lately, weights * ever, weights * lately], 1)
        pooled = pools @ tf.reshape(counts, [rows, WINDOW, width * len(_PAIR_DECAYS)])
        is_lately = tf.tile([decay < np.inf for decay in _PAIR_DECAYS.values()], [width])
        shape = [rows, width, len(_PAIR_DECAYS)]
        last_shares = tf.reshape(tf.where(is_lately, pooled[:, 1], pooled[:, 0]), shape)
        mean_shares = tf.reshape(tf.where(is_lately, pooled[:, 3], pooled[:, 2]), shape)
        return last_shares, mean_shares
