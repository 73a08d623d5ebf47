"""Trains on each set's train file with `model.fit`, and scores its test file through the exported model."""

import argparse
import statistics
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import tfseq
from benchmarks.sets import SETS, authors_settings, read_set
from tfseq.evaluation import protocols
from tfseq.evaluation.figures import Evaluation
from tfseq.evaluation.next_click import NEW_ITEMS
from tfseq.models.gru4rec.scorer import ranker_without_head


def measure(train: tfseq.Sessions, test: tfseq.Sessions, settings: dict, with_gru: bool = False) -> Evaluation:
    """`with_gru` also measures the same model without its head, as "its GRU"."""
    started = time.perf_counter()
    model = tfseq.GRU4Rec(train.vocabulary, **settings)
    model.fit(train, verbose=0)
    seconds = time.perf_counter() - started
    with tempfile.TemporaryDirectory() as folder:
        tfseq.export_model(model, folder)
        rankers = {"model": tfseq.Recommender.load(folder).ranker}
        rankers |= {"its GRU": ranker_without_head(model)} if with_gru else {}
        evaluation = protocols.measure(rankers, test, excluding=True).evaluation()
    print(f"{settings}: trained in {seconds:.0f} s; {as_text([headline(evaluation)])}", flush=True)
    return evaluation


def headline(evaluation: Evaluation, name: str = "model") -> dict[str, float]:
    figures = evaluation.figures[name]
    new = evaluation.slices[NEW_ITEMS].figures[name]
    return {key: figures[key] for key in ("recall", "mrr", "coverage")} | {
        f"new_{k}": new[k] for k in ("recall", "mrr")
    }


def as_text(runs: list[dict[str, float]]) -> str:
    """The mean in percent, and of several runs the standard deviation."""
    columns = {key: [100 * run[key] for run in runs] for key in runs[0]}
    return ", ".join(
        f"{key} {statistics.mean(values):.2f}" + (f" ± {statistics.stdev(values):.2f}" if len(runs) > 1 else "")
        for key, values in columns.items()
    )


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
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    arguments = parser.parse_args()
    for name in arguments.sets:
        train, test = read_set(arguments.data, name)
        if arguments.recipe == "paper-2016":
            print(f"{name}\n{compare_losses_of_2016(train, test, arguments.seeds[0])}\n", flush=True)
            continue
        is_default = arguments.recipe == "default"
        settings = {} if is_default else authors_settings(name).model_dump()
        runs = [measure(train, test, settings | {"seed": seed}, with_gru=is_default) for seed in arguments.seeds]
        print(f"{name}, the first seed\n{runs[0]}")
        for row in ("model", "its GRU")[: 1 + is_default]:
            print(f"{name}, {row}: {as_text([headline(run, row) for run in runs])}", flush=True)


if __name__ == "__main__":
    main()
