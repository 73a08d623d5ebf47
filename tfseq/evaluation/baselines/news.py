"""The collaborative methods that the RARE paper compares with. They know readers and articles by number alone."""

from collections.abc import Callable

import keras
import numpy as np
import scipy.sparse as sparse

from tfseq.data.news import News
from tfseq.evaluation.baselines.sessions import fitted_bpr

# From readers [rows] and candidates [rows, any] to their scores.
Scores = Callable[[np.ndarray, np.ndarray], np.ndarray]
_FACTORS = 64


def _product(readers: np.ndarray, articles: np.ndarray) -> Scores:
    return lambda rows, candidates: (articles[candidates] @ readers[rows, :, None])[..., 0]


def bpr_mf(train: News) -> Scores:
    """Rendle et al., 2009."""
    reads = sparse.csr_array(
        (np.ones(len(train.reads.items)), (train.reads.owners, train.reads.items)), (len(train.reads), len(train.ids))
    )
    model = fitted_bpr(reads, _FACTORS)
    return _product(model.user_factors, model.item_factors)


def eals(train: News, rounds: int = 8, missing_weight: float = 512.0, penalty: float = 0.01) -> Scores:
    """He et al., 2016: least squares, one factor at a time, in which an unread article weighs more if it is popular."""
    weights = np.sqrt(np.bincount(train.reads.items, minlength=len(train.ids)))
    weights *= min(missing_weight / weights.sum(), 1 / weights.max())
    random = np.random.default_rng(0)
    sides = [(train.reads.owners, np.ones(len(train.reads))), (train.reads.items, weights)]
    factors = [random.normal(0, 0.01, (_FACTORS, len(weight))) for _, weight in sides]
    surplus = 1 - weights[train.reads.items]  # of a read's weight over what it would have unread
    predicted = sum(
        of_readers[train.reads.owners] * of_articles[train.reads.items]
        for of_readers, of_articles in zip(*factors, strict=True)
    )
    for side in (0, 1) * rounds:
        own_places, own_weights = sides[side]
        other_places, other_weights = sides[1 - side]
        own = factors[side]
        other = factors[1 - side]
        gram = (other * other_weights) @ other.T
        for factor in range(_FACTORS):
            partners = other[factor, other_places]
            predicted -= own[factor, own_places] * partners
            pull = np.bincount(own_places, (1 - surplus * predicted) * partners, len(own_weights))
            pull -= own_weights * (gram[factor] @ own - gram[factor, factor] * own[factor])
            stiffness = np.bincount(own_places, surplus * partners**2, len(own_weights))
            own[factor] = pull / (stiffness + own_weights * gram[factor, factor] + penalty)
            predicted += own[factor, own_places] * partners
    return _product(*(np.ascontiguousarray(part.T, np.float32) for part in factors))


def neumf(train: News, epochs: int = 4, negatives: int = 4) -> Scores:
    """He et al., 2017: a product of embeddings and a network on others, under one output unit."""
    seeds = iter(range(100))
    inputs = [keras.Input((), dtype="int32") for _ in range(2)]

    def embed(width: int) -> list[keras.KerasTensor]:
        return [
            keras.layers.Embedding(count, width, keras.initializers.RandomNormal(0, 0.01, next(seeds)))(numbers)
            for count, numbers in zip((len(train.reads), len(train.ids)), inputs, strict=True)
        ]

    def dense(units: int, activation: str) -> keras.Layer:
        return keras.layers.Dense(units, activation, kernel_initializer=keras.initializers.GlorotUniform(next(seeds)))

    hidden = keras.layers.concatenate(embed(32))
    for units in (32, 16, 8):
        hidden = dense(units, "relu")(hidden)
    model = keras.Model(inputs, dense(1, "linear")(keras.layers.concatenate([keras.layers.multiply(embed(8)), hidden])))
    model.compile(keras.optimizers.Adam(0.005), keras.losses.BinaryCrossentropy(from_logits=True), jit_compile=True)
    random = np.random.default_rng(0)
    pool = np.unique(train.reads.items)
    count = len(train.reads.items)
    batch_size = int(np.clip(count // 50, 32, 4096))
    for _ in range(epochs):
        order = random.permutation(count * (1 + negatives))
        articles = np.append(train.reads.items, random.choice(pool, count * negatives))[order]
        model.fit([train.reads.owners[order % count], articles], order < count, batch_size, shuffle=False, verbose=0)

    def scores(rows: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        pairs = [np.repeat(rows, candidates.shape[1]), np.maximum(candidates, 0).ravel()]
        return model(pairs).numpy().reshape(candidates.shape)

    return scores


NEWS_BASELINES: dict[str, Callable[[News], Scores]] = {"BPR-MF": bpr_mf, "eALS": eals, "NeuMF": neumf}
