"""Times RARE beside the original's scheme in plain Keras 3: both encoders for every (history, candidate) pair.

The baseline has the recipe's encoders and towers, and gets ready-made article vectors. So it is spared `default`'s
text encoder, counters and head, and the look-up of ids, all of which count in our times.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import tfseq
from benchmarks.news_sets import NEWS_SETS, read_set
from tfseq.data.news import News
from tfseq.layers.attention import ContextAttention
from tfseq.layers.recurrent import keras2_hard_sigmoid
from tfseq.models.rare.negatives import trainable_reads
from tfseq.recipes.rare import RARESettings

READS = 20_000
ROUNDS = 3
CANDIDATES = 101
READERS = 256
PAIRS_PER_ROUND = 15_000


def pair_model(settings: RARESettings) -> keras.Model:
    history = keras.Input((settings.history_length, settings.article_width))
    candidate = keras.Input((settings.article_width,))
    kind = {"lstm": keras.layers.LSTM, "gru": keras.layers.GRU}[settings.cell]
    specific, generic = (
        kind(settings.units, recurrent_activation=keras2_hard_sigmoid, return_sequences=whole)(history)
        for whole in (True, False)
    )
    sides = [keras.layers.concatenate([ContextAttention()(specific), generic]), candidate]
    for units in settings.tower_units:
        sides = [keras.layers.Dense(units, "relu")(side) for side in sides]
    model = keras.Model([history, candidate], keras.layers.Dense(1, "sigmoid")(keras.layers.multiply(sides)))
    model.compile(keras.optimizers.Adadelta(1.0, epsilon=1e-8), "binary_crossentropy")
    return model


def compare(title: str, unit: str, ours: tuple[Callable, float], theirs: tuple[Callable, float]) -> None:
    """Each side is a function and how much work it does. The first call, which compiles, is not timed."""
    rates = []
    for _ in range(1 + ROUNDS):
        for run, amount in (ours, theirs):
            started = time.perf_counter()
            run()
            rates.append(amount / (time.perf_counter() - started))
    own = rates[2::2]
    other = rates[3::2]
    ratios = ", ".join(f"{a / b:.1f}" for a, b in zip(own, other, strict=True))
    print(
        f"{title}: {statistics.median(own):,.0f} against {statistics.median(other):,.0f} {unit}; ratios {ratios}",
        flush=True,
    )


def measure(news: News, recipe: str) -> None:
    model = tfseq.RARE(news, recipe=recipe, max_reads=READS, seed=0)
    settings = model.settings
    random = np.random.default_rng(0)
    reads = trainable_reads(news, READS)
    baseline = pair_model(settings)
    encoder = model.article_encoder
    vectors = np.r_[
        encoder.encode(encoder.content(model.news.articles)), np.zeros((1, settings.article_width), np.float32)
    ]

    def as_pairs(reads: np.ndarray, count: int) -> tuple[list[np.ndarray], np.ndarray]:
        candidates = np.c_[news.reads.items[reads], random.choice(np.unique(news.reads.items), (len(reads), count - 1))]
        histories = news.histories(reads, news.reads.positions[reads], settings.history_length)[0]
        return [vectors[np.repeat(histories, count, axis=0)], vectors[candidates.ravel()]], candidates

    per_read = 1 + settings.negatives
    batches = model.batches(news)
    pairs, candidates = as_pairs(reads[: PAIRS_PER_ROUND // per_read], per_read)
    labels = (np.arange(candidates.size) % per_read == 0).astype(np.float32)
    compare(
        f"{recipe}, training",
        "reads a second",
        (lambda: model.fit(batches, shuffle=False, verbose=0), READS),
        (lambda: baseline.fit(pairs, labels, batch_size=256, verbose=0), len(candidates)),
    )

    with tempfile.TemporaryDirectory() as folder:
        tfseq.export_model(model, folder)
        recommend = tfseq.Recommender.load(folder).ranker.signatures["recommend"]
    asked = random.choice(reads, READERS)
    ids = np.array(news.ids.to_pylist(), object)
    pairs, candidates = as_pairs(asked, CANDIDATES)
    histories = [
        ids[news.reads.items[read - min(news.reads.positions[read], settings.max_history) : read]] for read in asked
    ]
    request = {"history": list(map("\t".join, histories)), "candidates": list(map("\t".join, ids[candidates]))}
    request |= {"exclude": [""] * READERS, "k": [10] * READERS}
    for size, calls in ((READERS, 10), (1, 256)):
        ours = {name: tf.constant(values[:size]) for name, values in request.items()}
        theirs = [part[: min(size, 16) * CANDIDATES] for part in pairs]
        compare(
            f"{recipe}, ranking {CANDIDATES} candidates, {size} readers a call",
            "readers a second",
            (lambda ours=ours, calls=calls: [recommend(**ours) for _ in range(calls)], size * calls),
            (lambda theirs=theirs: [baseline.predict_on_batch(theirs) for _ in range(10)], 10 * min(size, 16)),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("--set", choices=NEWS_SETS, default=NEWS_SETS[0])
    parser.add_argument("--recipes", nargs="+", default=["original", "default"])
    arguments = parser.parse_args()
    for recipe in arguments.recipes:
        measure(read_set(arguments.data, arguments.set, "paper"), recipe)


if __name__ == "__main__":
    main()
