"""The collaborative methods that the RARE paper compares with. They know readers and articles by number alone."""

import itertools
from collections.abc import Callable

import keras
import numpy as np
import scipy.sparse as sparse

from tfseq.data.news import News
from tfseq.evaluation.baselines.sessions import fitted_bpr

# From readers [rows] and candidates [rows, any] to their scores.
Scores = Callable[[np.ndarray, np.ndarray], np.ndarray]
_FACTORS = 64
_FIRST_SPREAD = 0.01  # of the factors and embeddings, before training

_NEUMF_PRODUCT_WIDTH = 8
_NEUMF_NETWORK_WIDTH = 32
_NEUMF_LAYERS = (32, 16, 8)
_NEUMF_LEARNING_RATE = 0.005
# A batch is the reads divided by this, within the two limits.
_NEUMF_READS_PER_BATCH_ROW = 50
_NEUMF_LEAST_BATCH = 32
_NEUMF_MOST_BATCH = 4096


def _product(readers: np.ndarray, articles: np.ndarray) -> Scores:
    return lambda rows, candidates: (articles[candidates] @ readers[rows, :, None])[..., 0]


def bpr_mf(train: News) -> Scores:
    """Rendle et al., 2009: matrix factorisation that learns to rank a read article above an unread one."""
    reads = sparse.csr_array(
        (np.ones(len(train.reads.items)), (train.reads.owners, train.reads.items)), (len(train.reads), len(train.ids))
    )
    model = fitted_bpr(reads, _FACTORS)
    return _product(model.user_factors, model.item_factors)


def eals(train: News, rounds: int = 8, missing_weight: float = 512.0, penalty: float = 0.01) -> Scores:
    """He et al., 2016: least squares, one factor at a time, in which an unread article weighs more if it is popular.

    Args:
        train: the reads to learn from.
        rounds: how often the readers' factors, and then the articles', are solved for.
        missing_weight: the total weight of all articles as unread ones, lowered so that none weighs more than 1.
        penalty: the weight of the factors' squares in the loss.
    """
    weights = np.sqrt(np.bincount(train.reads.items, minlength=len(train.ids)))
    weights *= min(missing_weight / weights.sum(), 1 / weights.max())
    random = np.random.default_rng(0)
    sides = [(train.reads.owners, np.ones(len(train.reads))), (train.reads.items, weights)]
    factors = [random.normal(0, _FIRST_SPREAD, (_FACTORS, len(weight))) for _, weight in sides]
    surplus = 1 - weights[train.reads.items]  # of a read's weight over what it would have unread
    predicted = sum(
        of_readers[train.reads.owners] * of_articles[train.reads.items]
        for of_readers, of_articles in zip(*factors, strict=True)
    )
    for turn in range(len(sides) * rounds):
        side = turn % len(sides)  # readers, then articles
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
    """He et al., 2017: a product of embeddings and a network on others, under one output unit.

    Args:
        train: the reads to learn from.
        epochs: passes over them.
        negatives: articles drawn at random for each read, afresh in each epoch.
    """
    seeds = itertools.count()
    inputs = [keras.Input((), dtype="int32") for _ in range(2)]

    def embed(width: int) -> list[keras.KerasTensor]:
        return [
            keras.layers.Embedding(count, width, keras.initializers.RandomNormal(0, _FIRST_SPREAD, next(seeds)))(
                numbers
            )
            for count, numbers in zip((len(train.reads), len(train.ids)), inputs, strict=True)
        ]

    def dense(units: int, activation: str) -> keras.Layer:
        return keras.layers.Dense(units, activation, kernel_initializer=keras.initializers.GlorotUniform(next(seeds)))

    hidden = keras.layers.concatenate(embed(_NEUMF_NETWORK_WIDTH))
    for units in _NEUMF_LAYERS:
        hidden = dense(units, "relu")(hidden)
    output_unit = dense(1, "linear")
    product = keras.layers.multiply(embed(_NEUMF_PRODUCT_WIDTH))
    model = keras.Model(inputs, output_unit(keras.layers.concatenate([product, hidden])))
    optimizer = keras.optimizers.Adam(_NEUMF_LEARNING_RATE)
    model.compile(optimizer, keras.losses.BinaryCrossentropy(from_logits=True), jit_compile=True)
    random = np.random.default_rng(0)
    pool = np.unique(train.reads.items)
    count = len(train.reads.items)
    batch_size = int(np.clip(count // _NEUMF_READS_PER_BATCH_ROW, _NEUMF_LEAST_BATCH, _NEUMF_MOST_BATCH))
    for _ in range(epochs):
        order = random.permutation(count * (1 + negatives))
        articles = np.append(train.reads.items, random.choice(pool, count * negatives))[order]
        readers = train.reads.owners[order % count]
        is_read = order < count
        model.fit([readers, articles], is_read, batch_size, shuffle=False, verbose=0)

    def scores(rows: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        pairs = [np.repeat(rows, candidates.shape[1]), np.maximum(candidates, 0).ravel()]
        return model(pairs).numpy().reshape(candidates.shape)

    return scores


NEWS_BASELINES: dict[str, Callable[[News], Scores]] = {"BPR-MF": bpr_mf, "eALS": eals, "NeuMF": neumf}
