"""The classic next-click methods that GRU4Rec is measured against. Each fits the `Ranker` as a model does."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sparse
import tensorflow as tf

from tfseq.data.indices import UNKNOWN
from tfseq.data.sessions import Sessions, ranges
from tfseq.ops.uneven import newest
from tfseq.ranking.sessions import SessionRanker


class Baseline:
    """Scores in NumPy. A query is the history itself, newest first and padded with UNKNOWN."""

    max_history = 50

    def __init__(self, train: Sessions) -> None:
        self.vocabulary = train.vocabulary
        indexed = train.indexed_by(self.vocabulary)
        clicks = sparse.csr_array(
            (np.ones(len(indexed.items), np.float32), indexed.items, indexed.offsets),
            shape=(len(train), len(self.vocabulary)),
        )
        clicks.sum_duplicates()
        self.membership = clicks.sign()  # [sessions, items], oldest session first

    def scores(self, histories: np.ndarray) -> np.ndarray:
        """The scores [histories, items] for `histories` [histories, max_history] of item indices."""
        raise NotImplementedError

    def ranker(self) -> SessionRanker:
        """Answers as a model's ranker does. It calls NumPy, so it cannot be served."""
        return SessionRanker(self)

    def encode(self, clicks: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
        """The queries [rows, max_history] of the histories `clicks[start:end]`. `starts` and `ends` are [rows]."""
        return newest(clicks, starts, ends, self.max_history)[:, ::-1]

    def item_scorer(self) -> Callable[[tf.Tensor], tf.Tensor]:
        """`scores`, as a function that a graph can call."""

        def score(histories: tf.Tensor) -> tf.Tensor:
            scores = tf.numpy_function(lambda rows: np.asarray(self.scores(rows), np.float32), [histories], tf.float32)
            return tf.ensure_shape(scores, [None, len(self.vocabulary)])

        return score

    def _bags(self, histories: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
        """[histories, items]: the summed weights of each item's clicks, given a weight for each age."""
        rows, ages = np.nonzero(histories != UNKNOWN)
        shape = (len(histories), len(self.vocabulary))
        return sparse.csr_array((weights[ages].astype(np.float32), (rows, histories[rows, ages])), shape)


class SessionPopularity(Baseline):
    """The session's own most clicked items, then the log's."""

    def __init__(self, train: Sessions) -> None:
        super().__init__(train)
        counts = self.vocabulary.counts
        self._tie_breaks = (counts / (counts.max() + 1)).astype(np.float32)

    def scores(self, histories: np.ndarray) -> np.ndarray:
        return self._bags(histories, np.ones(self.max_history)) + self._tie_breaks


class ItemKNN(Baseline):
    """Other items by their cosine to the last click, over the sessions that hold them.

    Args:
        shrinkage: added to the cosine's denominator, so that rare pairs count for less.
    """

    max_history = 1

    def __init__(self, train: Sessions, shrinkage: float = 20.0) -> None:
        super().__init__(train)
        self._sessions_of = self.membership.T.tocsr()
        self._norms = np.sqrt(self.membership.sum(axis=0))
        self._shrinkage = shrinkage

    def scores(self, histories: np.ndarray) -> np.ndarray:
        last, rows = np.unique(np.maximum(histories[:, 0], 0), return_inverse=True)
        together = (self._sessions_of[last] @ self.membership).tocoo()
        own = last[together.row]
        other = together.col
        together.data *= (own != other) / (self._norms[own] * self._norms[other] + self._shrinkage)
        return together.tocsr()[rows].toarray()


class SessionKNN(Baseline):
    """After V-SKNN: the items of the past sessions most like this one, newer clicks counting more.

    Args:
        neighbours: how many of the most alike sessions count.
        recent: only this many of each item's newest sessions can be neighbours.
    """

    max_history = 10

    def __init__(self, train: Sessions, neighbours: int = 200, recent: int = 500) -> None:
        super().__init__(train)
        self._neighbours = neighbours
        by_item = self.membership.T.tocoo()
        similarity = self.membership.sum(axis=1)[by_item.col] ** -0.5
        newest = _top_of_rows(sparse.csr_array((by_item.col + 1.0, by_item.coords), by_item.shape), recent)
        self._sessions_of = sparse.csr_array((similarity, by_item.coords), by_item.shape) * newest.sign()

    def scores(self, histories: np.ndarray) -> np.ndarray:
        similarities = self._bags(histories, 1 / np.arange(1, self.max_history + 1)) @ self._sessions_of
        return (_top_of_rows(similarities, self._neighbours).astype(np.float32) @ self.membership).toarray()


class BPRMatrixFactorisation(Baseline):
    """BPR-MF with sessions as users. A new session is the mean of its items' vectors, as in the 2016 paper."""

    def __init__(self, train: Sessions, factors: int = 100) -> None:
        super().__init__(train)
        model = fitted_bpr(self.membership, factors)
        self._vectors = model.item_factors[:, :-1].copy()
        self._biases = model.item_factors[:, -1]

    def scores(self, histories: np.ndarray) -> np.ndarray:
        bags = self._bags(histories, np.ones(self.max_history))
        means = (bags @ self._vectors) / np.maximum(bags.sum(axis=1), 1)[:, None]
        return means @ self._vectors.T + self._biases


BASELINES: dict[str, Callable[[Sessions], Baseline]] = {
    "session popularity": SessionPopularity,
    "item-KNN": ItemKNN,
    "session-KNN": SessionKNN,
    "BPR-MF": BPRMatrixFactorisation,
}


def fitted_bpr(clicks: sparse.csr_array, factors: int) -> Any:
    """The `implicit` library's BPR model, fitted to `clicks` [users, items]. An item's last factor is its bias."""
    from implicit.cpu.bpr import BayesianPersonalizedRanking

    # One thread, because several make the result differ from run to run.
    model = BayesianPersonalizedRanking(factors, learning_rate=0.05, iterations=30, num_threads=1, random_state=0)
    model.fit(sparse.csr_matrix(clicks), show_progress=False)
    return model


def _top_of_rows(matrix: sparse.csr_array, count: int) -> sparse.csr_array:
    """Only the `count` largest entries of each row. Among equals, later columns stay."""
    entries = matrix.tocoo()
    order = np.lexsort((-entries.col, -entries.data, entries.row))
    kept = order[ranges(matrix.indptr[:-1], np.minimum(np.diff(matrix.indptr), count))]
    return sparse.csr_array((entries.data[kept], (entries.row[kept], entries.col[kept])), matrix.shape)
