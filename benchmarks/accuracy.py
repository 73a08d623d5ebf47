"""Trains on each set's train file with `model.fit`, and scores its test file through the exported model."""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import tfseq
from benchmarks.sets import SETS, authors_settings, read_set
from tfseq.evaluation import protocols
from tfseq.evaluation.figures import Evaluation


def measure(train: tfseq.Sessions, test: tfseq.Sessions, settings: dict) -> Evaluation:
    model = tfseq.GRU4Rec(train.vocabulary, **settings)
    batches = model.batches(train)
    started = time.perf_counter()
    model.fit(batches, epochs=model.settings.epochs, shuffle=False, verbose=0)
    print(f"{model.settings.recipe}, {model.settings.loss}: trained in {time.perf_counter() - started:.0f} s")
    with tempfile.TemporaryDirectory() as folder:
        tfseq.export_model(model, folder)
        return tfseq.Recommender.load(folder).evaluate(test)


def compare_losses_of_2016(train: tfseq.Sessions, test: tfseq.Sessions, seed: int) -> Evaluation:
    # Each loss has settings of its own, and a softmax needs scores that are not squeezed by tanh.
    variants = {
        "top1": {},
        "bpr": {"loss": "bpr", "dropout_hidden": 0.2, "learning_rate": 0.05, "momentum": 0.2},
        "CE": {"loss": "cross-entropy", "batch_size": 500, "dropout_hidden": 0.0, "score_activation": "none"},
    }
    # Those rates suit a log 64 times as long, so the two slow ones also run at BPR's.
    variants |= {f"{name}, lr 0.05": variants[name] | {"learning_rate": 0.05} for name in ("top1", "CE")}
    figures = {}
    for name, changes in variants.items():
        evaluation = measure(train, test, {"recipe": "paper-2016", "seed": seed, **changes})
        figures[f"GRU, {name}"] = evaluation.figures["model"]
    baselines = protocols.measure({}, test, baselines_from=train).evaluation()
    return replace(evaluation, figures=figures | baselines.figures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("recipe", choices=["default", "paper-2018", "paper-2016"])
    parser.add_argument("--sets", nargs="+", choices=list(SETS), default=list(SETS))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for name in arguments.sets:
        train, test = read_set(arguments.data, name)
        if arguments.recipe == "paper-2016":
            evaluation = compare_losses_of_2016(train, test, arguments.seed)
        else:
            settings = authors_settings(name).model_dump() if arguments.recipe == "paper-2018" else {}
            evaluation = measure(train, test, settings | {"seed": arguments.seed})
        print(f"{name}\n{evaluation}\n", flush=True)


if __name__ == "__main__":
    main()
