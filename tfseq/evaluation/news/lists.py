"""Scores lists of articles as they stood at some moment, by exported models and by the baselines."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf

from tfseq.client.inputs import SEPARATOR
from tfseq.client.limits import MAX_CANDIDATES
from tfseq.data.indices import UNKNOWN
from tfseq.data.news import News
from tfseq.data.news.merging import KEPT_READS
from tfseq.data.sessions import offsets_of
from tfseq.features.news_counters import BASIC, COLUMNS, WINDOW, Counters
from tfseq.ranking.ranker import Ranker

ITEM_POP = "ItemPop"
TRENDING = "trending"
_PAIRS_PER_CALL = 65_536
# No model reads further back, and the protocols keep read articles out of the lists themselves.
MAX_HISTORY = 200


class Lists(NamedTuple):
    readers: np.ndarray  # [lists] places among the news' readers
    ends: np.ndarray  # [lists] the history is the `lengths` reads before this place
    lengths: np.ndarray
    seconds: np.ndarray  # [lists] only what came before may be used
    candidates: np.ndarray  # [lists, any] with UNKNOWN behind


Scorer = Callable[[Lists, np.ndarray], np.ndarray]  # from lists and their candidates' counters to scores


@dataclass
class Judge:
    """Keeps the live counters that a site would keep, and hands them to each scorer.

    Args:
        news: the histories, with the reads that models have learnt from as context.
        counted: the reads that make articles popular, each from its time on.
    """

    news: News
    counted: News
    knows_readers_times: bool
    scorers: dict[str, Scorer] = field(default_factory=dict)

    def __post_init__(self) -> None:
        counters = Counters(self.counted, limit=KEPT_READS + self.news.target_count)
        self._counters = tf.function(counters.__call__, autograph=False, reduce_retracing=True)

    def add_models(self, rankers: Mapping[str, Ranker], columns: int = len(COLUMNS)) -> None:
        """They are asked through their signature `score_live`, and are told only so many `columns` of the counters."""
        self.scorers |= {name: partial(self._ask, ranker, columns) for name, ranker in rankers.items()}

    def add_baseline(self, name: str, scores: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> None:
        """One that scores from the lists' readers and candidates alone."""
        self.scorers[name] = lambda lists, _: scores(lists.readers, lists.candidates)

    def add_cheap_baselines(self, with_trending: bool) -> None:
        reads = np.bincount(self.news.earlier().reads.items, minlength=len(self.news.ids))
        if with_trending:
            self.scorers[TRENDING] = lambda _, counters: counters[..., COLUMNS.index("reads")]
        self.add_baseline(ITEM_POP, lambda _, candidates: reads[candidates])

    def scores(self, lists: Lists) -> dict[str, np.ndarray]:
        """[lists, candidates] by name. Padding scores minus infinity."""
        history, read_seconds = self.news.histories(lists.ends, lists.lengths, WINDOW)
        times = read_seconds if self.knows_readers_times else None
        counters = self._counters(history, lists.candidates.astype(np.int32), lists.seconds, times).numpy()
        return {
            name: np.where(lists.candidates == UNKNOWN, -np.inf, scorer(lists, counters))
            for name, scorer in self.scorers.items()
        }

    def _ask(self, ranker: Ranker, columns: int, lists: Lists, counters: np.ndarray) -> np.ndarray:
        if lists.candidates.shape[1] > MAX_CANDIDATES:
            parts = (slice(MAX_CANDIDATES), slice(MAX_CANDIDATES, None))
            halves = [(lists._replace(candidates=lists.candidates[:, part]), counters[:, part]) for part in parts]
            return np.hstack([self._ask(ranker, columns, *half) for half in halves])
        history, _ = self.news.histories(lists.ends, lists.lengths, MAX_HISTORY)
        is_listed = lists.candidates != UNKNOWN
        further = np.where(np.arange(len(COLUMNS)) < columns, counters, np.nan)[..., len(BASIC) :].astype("<f4")
        packed = [row[:count].tobytes() for row, count in zip(further, is_listed.sum(axis=1), strict=True)]
        scores = ranker.score_live(
            joined(self.news.ids.take(history[history != UNKNOWN]), history != UNKNOWN),
            joined(self.news.ids.take(lists.candidates[is_listed]), is_listed),
            *(
                joined(pa.array(counters[..., column][is_listed], from_pandas=True), is_listed)
                for column in range(len(BASIC))
            ),
            tf.constant(packed),
        )["scores"].numpy()
        return np.pad(scores, [(0, 0), (0, is_listed.shape[1] - scores.shape[1])])


def joined(values: pa.Array, is_filled: np.ndarray) -> tf.Tensor:
    """[rows] the `values` as a signature takes them, from the places [rows, any] that they fill."""
    lists = pa.LargeListArray.from_arrays(offsets_of(is_filled.sum(axis=1)), values.cast(pa.string()).fill_null(""))
    return tf.constant(pc.binary_join(lists, SEPARATOR).to_pylist(), tf.string)


def chunks(count: int, width: int) -> Iterator[slice]:
    """Runs of lists of this width that are best scored at once."""
    size = max(1, _PAIRS_PER_CALL // max(width, 1))
    return (slice(start, start + size) for start in range(0, count, size))


def packed_left(candidates: np.ndarray, is_kept: np.ndarray) -> np.ndarray:
    """The kept candidates of each row in their order, with UNKNOWN behind."""
    counts = is_kept.sum(axis=1)
    packed = np.full((len(counts), counts.max(initial=1)), UNKNOWN)
    packed[np.arange(packed.shape[1]) < counts[:, None]] = candidates[is_kept]
    return packed
