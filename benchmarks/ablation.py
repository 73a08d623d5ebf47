"""What each part of the recipe `default` adds, on validation clicks cut from a train file.

One GRU learns from the oldest clicks. Each head is fitted on the next tenth, and all are judged on the newest 30,000.
"""

import argparse
import functools
import re
from pathlib import Path

import keras
import numpy as np

import tfseq
from benchmarks.sets import SETS
from tfseq.evaluation import protocols
from tfseq.models.gru4rec.head import CountingHead
from tfseq.models.gru4rec.head_training import fit_head
from tfseq.models.gru4rec.scorer import ranker_with_head, ranker_without_head
from tfseq.ranking.incremental import IncrementalRanker
from tfseq.training.weight_average import WeightAverage

# Each row, and the columns that its head does not see.
HEADS = {
    "with the head": "^$",
    "without the window": "^window_",
    "without the pair counts": "^pair_",
    "without the item counts": "^item_|^around_(?!likeness)",
    "without the neighbours' mean vector": "^likeness.*around|^around_likeness",
    "without any likeness but the GRU's score": "likeness(?!_own_query_own)",
}


def blind(head: CountingHead, hidden: str) -> None:
    """Has `head` scale the columns whose names match `hidden` by 0."""
    adapt = head.adapt

    def adapt_blindly(candidates: np.ndarray) -> None:
        adapt(candidates)
        is_seen = [not re.search(hidden, name) for name in head.inputs.columns()]
        head.scales.assign(np.where(is_seen, head.scales.numpy(), 0))

    head.adapt = adapt_blindly


def ablate(train: tfseq.Sessions, validation: tfseq.Sessions) -> None:
    def report(title: str, ranker: IncrementalRanker) -> None:
        figures = protocols.measure({"model": ranker}, validation).evaluation().figures["model"]
        print(f"  {title:<45}{100 * figures['recall']:.2f} / {100 * figures['mrr']:.2f}", flush=True)

    older, newer = (train.take(part) for part in np.split(np.arange(len(train)), [int(0.9 * len(train))]))
    model = tfseq.GRU4Rec(older.vocabulary, seed=0)
    epochs = model.settings.epochs

    def report_last(epoch: int, _: dict) -> None:
        if epoch == epochs - 1:
            report("the GRU's last weights", ranker_without_head(model))

    callbacks = [keras.callbacks.LambdaCallback(on_epoch_end=report_last), WeightAverage(3)]
    model.fit(model.batches(older), epochs=epochs, callbacks=callbacks, shuffle=False, verbose=0)
    report("averaged", ranker_without_head(model))
    for title, hidden in HEADS.items():
        copy = model.grown(model.vocabulary)
        blind(copy.head, hidden)
        copy.head.count(older.indexed_by(older.vocabulary))
        fit_head(copy.head, functools.partial(ranker_with_head, copy), newer.indexed_by(older.vocabulary), seed=0)
        report(title, ranker_with_head(copy))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("--sets", nargs="+", choices=list(SETS), default=list(SETS))
    arguments = parser.parse_args()
    for name in arguments.sets:
        print(name)
        ablate(*tfseq.read_log(arguments.data / name / "train.tsv.gz").split(0.1, 30_000))


if __name__ == "__main__":
    main()
