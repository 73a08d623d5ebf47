"""What each part of the recipe `default` adds, on validation clicks cut from a train file.

One GRU learns from the oldest clicks. Each head is fitted on the next tenth, and all are judged on the newest 30,000.
"""

import argparse
import re
from pathlib import Path

import keras
import numpy as np

import tfseq
from benchmarks.sets import SETS
from tfseq.evaluation import protocols
from tfseq.features.session_features import COLUMNS, Features
from tfseq.layers.reranking_head import RerankingHead
from tfseq.models.gru4rec.head_training import fit_head
from tfseq.models.gru4rec.replayer import Replayer
from tfseq.ranking.incremental import IncrementalRanker
from tfseq.ranking.reranking import RerankingRanker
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


class BlindHead(RerankingHead):
    hidden: str

    def adapt(self, features: Features) -> None:
        super().adapt(features)
        self.scales.assign(self.scales * np.array([not re.search(self.hidden, name) for name in COLUMNS], np.float32))


def ablate(train: tfseq.Sessions, validation: tfseq.Sessions) -> None:
    def report(title: str, ranker: IncrementalRanker) -> None:
        figures = protocols.measure({"model": ranker}, validation).evaluation().figures["model"]
        print(f"  {title:<45}{100 * figures['recall']:.2f} / {100 * figures['mrr']:.2f}", flush=True)

    older, newer = (train.take(part) for part in np.split(np.arange(len(train)), [int(0.9 * len(train))]))
    model = tfseq.GRU4Rec(older.vocabulary, seed=0)
    epochs = model.settings.epochs

    def report_last(epoch: int, _: dict) -> None:
        if epoch == epochs - 1:
            report("the GRU's last weights", IncrementalRanker(Replayer(model)))

    callbacks = [keras.callbacks.LambdaCallback(on_epoch_end=report_last), WeightAverage(3)]
    model.fit(model.batches(older), epochs=epochs, callbacks=callbacks, shuffle=False, verbose=0)
    report("averaged", IncrementalRanker(Replayer(model)))
    for title, hidden in HEADS.items():
        head = BlindHead(older.vocabulary.ids, seed=0)
        head.hidden = hidden
        head.count(older.indexed_by(older.vocabulary))
        fit_head(
            head, lambda head=head: RerankingRanker(Replayer(model), head), newer.indexed_by(older.vocabulary), seed=0
        )
        report(title, RerankingRanker(Replayer(model), head))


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
