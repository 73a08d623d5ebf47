"""What was known about articles just before a moment: their age, their reads, and what is read with what.

Training, evaluation and the served model all ask the same `Counters`. A look-up finds only earlier reads.
"""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfseq.data.news import HOUR, News
from tfseq.data.vocabulary import UNKNOWN

# Reads of one reader this close together count as read with each other.
WINDOW = 12
COUNTED_READS = 1_000_000
MAX_AGE = 30 * 24 * HOUR  # also stands for an age that is not known
TRENDING_SECONDS = 0.5 * HOUR
_READ_DECAYS = (TRENDING_SECONDS, 300.0, 2 * HOUR, 8 * HOUR, np.inf)
_PAIR_DECAYS = {"next": np.inf, "after": np.inf, "before": np.inf, "after_lately": HOUR, "near_lately": 1200.0}
_VISIT_GAP = 0.5 * HOUR
_HISTORY_DECAY = 0.8

# The columns of the result. A caller may know only the first group, or the first two.
BASIC = ("age", "reads")
FROM_LOG = (
    *("reads_5m", "reads_2h", "reads_8h", "reads_ever", "site_reads"),
    *(f"{pair}_{pool}" for pool in ("last", "mean") for pair in _PAIR_DECAYS),
    *("last_age", "youngest_age", "mean_age", "younger_articles", "last_reads", "mean_reads_ever"),
)
FROM_READER = ("idle", "since_visit", "visit_reads", "reads_since_born", "mean_age_when_read")
COLUMNS = BASIC + FROM_LOG + FROM_READER


class _Tally(tf.Module):
    """Decayed sums of keyed events, as they stood after each of them.

    Args:
        weights: for each decay, what each event adds.
        moments: sorted. An event counts from just after the next of them. With only one, sums do not decay past it.
    """

    def __init__(
        self,
        keys: np.ndarray,
        seconds: np.ndarray,
        weights: Sequence[np.ndarray],
        decays: Sequence[float],
        moments: np.ndarray,
    ) -> None:
        super().__init__()
        self._decays, self.span = np.array(decays, np.float32), len(moments) + 1
        ticks = np.minimum(np.searchsorted(moments, seconds), len(moments) - 1)
        places = np.ravel_multi_index((keys, ticks), (keys.max(initial=0) + 2, self.span))
        places, merged = np.unique(places, return_inverse=True)
        is_first = np.diff(places // self.span, prepend=-1) != 0
        gaps, waits = np.diff(moments[places % self.span], prepend=0), moments[ticks] - seconds
        sums = np.zeros((len(places) + 1, len(decays)), np.float32)  # row 0 is for a key that has no event yet
        for column, (weight, decay) in enumerate(zip(weights, decays, strict=True)):
            added = np.bincount(merged, weight * np.exp(-waits / decay) if decay < np.inf else weight, len(places))
            sums[1:, column] = added if is_first.all() else _running_sums(added, is_first, gaps / decay)
        self.places = tf.Variable(np.append(-2 * self.span, places), trainable=False)
        self.sums = tf.Variable(sums, trainable=False)
        self.moments = tf.Variable(moments, trainable=False)

    def before(self, keys: tf.Tensor, now: tf.Tensor) -> tf.Tensor:
        """[rows, keys, decays] for `keys` [rows, keys] at `now` [rows]. A negative key has no events."""
        # A variable that is both gathered from and read whole would be copied at each read.
        places, moments, starts = self.places.value(), self.moments.value(), tf.maximum(keys, -1) * self.span
        asked = starts + tf.searchsorted(moments, now, out_type=tf.int64)[:, None]
        found = tf.reshape(tf.searchsorted(places, tf.reshape(asked, [-1])), tf.shape(keys)) - 1
        ticks = tf.gather(places, found) - starts
        sums = tf.gather(self.sums, found * tf.cast(ticks >= 0, tf.int32))
        if self.span == 2:
            return sums
        waits = tf.cast(now[:, None] - tf.gather(moments, tf.maximum(ticks, 0)), tf.float32)
        # A product of matrices, because broadcasting along so short an axis is several times slower.
        exponents = tf.reshape(tf.maximum(waits, 0.0), [-1, 1]) @ (-1 / self._decays[None])
        return sums * tf.reshape(tf.exp(exponents), tf.shape(sums))

    def between(self, first_keys: tf.Tensor, key_count: int) -> tuple[tf.Tensor, tf.Tensor]:
        """The row and the place of each sum whose key is among `key_count` from one of `first_keys` [rows, any]."""
        firsts = tf.reshape(first_keys, [-1])
        starts, ends = (tf.searchsorted(self.places.value(), keys * self.span) for keys in (firsts, firsts + key_count))
        places = tf.ragged.range(starts, tf.where(firsts < 0, starts, ends))
        return places.value_rowids() // first_keys.shape[1], places.values


def _running_sums(added: np.ndarray, is_first: np.ndarray, fades: np.ndarray) -> np.ndarray:
    """`sums[i] = added[i] + exp(-fades[i]) * sums[i - 1]`, starting afresh where `is_first`.

    Each round doubles how far back a sum reaches. Keys share no arithmetic, so later events change no earlier sum.
    """
    sums, kept = added.astype(np.float32), np.exp(-np.where(is_first, np.inf, fades)).astype(np.float32)
    reach = 1
    while kept.any():
        sums[reach:] += kept[reach:] * sums[:-reach]
        kept[reach:] *= kept[:-reach]
        reach *= 2
    return sums


class Counters(tf.Module):
    """Counts the newest `limit` reads.

    Args:
        only_now: keep just what is needed to ask at `news.now`, as a served version does.
    """

    def __init__(self, news: News, only_now: bool = False, limit: int = COUNTED_READS) -> None:
        super().__init__()
        items, seconds, self._article_count = news.items.astype(np.int64), news.seconds, len(news.articles)
        reads = np.flatnonzero(seconds >= np.sort(seconds)[-limit:][0])
        moments = np.array([seconds.max()]) if only_now else np.unique(seconds[reads])
        ones = np.ones(len(reads))
        # The last entry is for UNKNOWN. No number is infinite, so that a check of the export can tell a broken one.
        self.born = tf.Variable(np.nan_to_num(np.append(news.born, np.inf), posinf=-MAX_AGE), trainable=False)
        self.reads = _Tally(items[reads], seconds[reads], [ones] * len(_READ_DECAYS), _READ_DECAYS, moments)
        self.site = _Tally(0 * reads, seconds[reads], [ones], [TRENDING_SECONDS], moments)

        rows, lags = np.nonzero(news.positions[reads, None] > np.arange(WINDOW))
        later, lags = reads[rows], (lags + 1).astype(np.float32)
        first, second = items[later - lags.astype(int)], items[later]
        # Each pair goes in twice: as the second article after the first, and as the first before the second.
        keys = np.append(first * self._article_count + second, second * self._article_count + first)
        is_after, closeness = np.repeat([True, False], len(lags)), np.tile(1 / lags, 2)
        weights = [is_after & (closeness == 1), is_after, ~is_after, is_after * closeness, closeness]
        pair_seconds = np.tile(np.maximum(seconds[later], seconds[later - lags.astype(int)]), 2)
        self.pairs = _Tally(keys, pair_seconds, weights, list(_PAIR_DECAYS.values()), moments)

    def ages(self, articles: tf.Tensor, now: tf.Tensor) -> tf.Tensor:
        born = tf.gather(self.born, tf.where(articles == UNKNOWN, self._article_count, articles))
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
        age, history_ages = self.ages(candidates, now) if age is None else age, self.ages(history, now)
        history, candidates = tf.cast(history, tf.int64), tf.cast(candidates, tf.int64)
        reads, history_reads = self.reads.before(candidates, now), self.reads.before(history, now)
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

    def read_after(self, history: tf.Tensor, article_count: int) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Of the first `article_count` articles, those ever read soon after one of `history`: row, article, count."""
        rows, places = self.pairs.between(tf.cast(history, tf.int64) * self._article_count, article_count)
        articles = tf.gather(self.pairs.places.value(), places) // self.pairs.span % self._article_count
        counts = tf.gather(self.pairs.sums, places)[:, list(_PAIR_DECAYS).index("after")]
        return tf.cast(rows, tf.int32), tf.cast(articles, tf.int32), counts

    def _pair_shares(
        self, history: tf.Tensor, candidates: tf.Tensor, now: tf.Tensor, history_reads: tf.Tensor, weights: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Of the history article's reads, the share that went with each candidate: for the last, and on average."""
        rows, width = tf.shape(candidates)[0], tf.shape(candidates)[1]
        never = tf.constant(-(self._article_count**2) - 1, tf.int64)
        firsts = tf.where(history == UNKNOWN, never, history * self._article_count)
        keys = firsts[:, :, None] + tf.where(candidates == UNKNOWN, never, candidates)[:, None]
        counts = self.pairs.before(tf.reshape(keys, [rows, WINDOW * width]), now)
        # A few reads are added, so that a rare article's shares stay small.
        ever, lately = 1 / (history_reads[..., -1] + 5), 1 / (history_reads[..., 0] + 2)
        last = tf.one_hot(WINDOW - 1, WINDOW)
        pools = tf.stack([last * ever, last * lately, weights * ever, weights * lately], 1)
        pooled = pools @ tf.reshape(counts, [rows, WINDOW, width * len(_PAIR_DECAYS)])
        is_lately = tf.tile([decay < np.inf for decay in _PAIR_DECAYS.values()], [width])
        last_shares, mean_shares = (
            tf.reshape(tf.where(is_lately, pooled[:, pool + 1], pooled[:, pool]), [rows, width, len(_PAIR_DECAYS)])
            for pool in (0, 2)
        )
        return last_shares, mean_shares
