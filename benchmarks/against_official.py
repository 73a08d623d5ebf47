"""Accuracy against training time: the official PyTorch GRU4Rec after some of its epochs, then `default` cut short."""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

from matplotlib import pyplot, ticker

import tfseq
from benchmarks.accuracy import as_text, headline
from benchmarks.sets import SETS, authors_settings, read_set
from benchmarks.training_speed import parameter_string
from tfseq.evaluation import protocols

Point = dict[str, float]


def official(python: Path, checkout: Path, folder: Path, context: int, epochs: int) -> tuple[list[Point], float]:
    """Its figures after each measured epoch, and the seconds that its own evaluation takes."""
    parameters = parameter_string(authors_settings(folder.name), epochs)
    words = [python, Path(__file__).with_name("accuracy_peer.py"), checkout, folder, parameters, str(context)]
    *points, last = map(json.loads, subprocess.check_output(words, text=True).splitlines())
    return points, last["evaluation_seconds"]


def ours(train: tfseq.Sessions, test: tfseq.Sessions, epochs: int, **settings) -> tuple[Point, float]:
    started = time.perf_counter()
    model = tfseq.GRU4Rec(train.vocabulary, seed=0, **settings)
    model.fit(train, epochs=epochs, verbose=0)
    seconds = time.perf_counter() - started
    with tempfile.TemporaryDirectory() as folder:
        tfseq.export_model(model, folder)
        served = tfseq.Recommender.load(folder)
        figures = headline(served.evaluate(test))
        started = time.perf_counter()
        protocols.measure({"model": served.ranker}, test)
    return {"epoch": epochs, "seconds": seconds, **figures}, time.perf_counter() - started


def plot(lines: dict[str, list[Point]], title: str, file: Path) -> None:
    figure, axes = pyplot.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
    for axis, (key, label) in zip(axes, {"recall": "Recall@20", "mrr": "MRR@20"}.items(), strict=True):
        for name, points in lines.items():
            axis.plot([each["seconds"] for each in points], [100 * each[key] for each in points], "o-", label=name)
        axis.set(xscale="log", xlabel="Training, in seconds", ylabel=f"{label}, in percent")
        axis.xaxis.set(major_locator=ticker.LogLocator(subs=[1, 2, 5]), major_formatter="{x:g}", minor_formatter="")
        axis.grid(alpha=0.3)
    axes[0].legend()
    figure.suptitle(title)
    figure.savefig(file, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("plots", type=Path, help="the folder for the plots")
    parser.add_argument("--pytorch", nargs=2, type=Path, metavar=("PYTHON", "CHECKOUT"), required=True)
    parser.add_argument("--sets", nargs="+", choices=list(SETS), default=list(SETS))
    parser.add_argument("--epochs", nargs="+", type=int, default=[1, 2, 3, 7], help="of ours")
    parser.add_argument("--official-epochs", type=int, default=10)
    arguments = parser.parse_args()
    for name in arguments.sets:
        train, test = read_set(arguments.data, name)
        theirs, their_seconds = official(
            *arguments.pytorch, arguments.data / name, test.context[0], arguments.official_epochs
        )
        own, own_seconds = zip(*(ours(train, test, epochs) for epochs in arguments.epochs), strict=True)
        lines = {"tfseq, default": list(own), "official PyTorch GRU4Rec": theirs}
        for label, points in lines.items():
            for point in points:
                figures = {key: value for key, value in point.items() if key not in ("epoch", "seconds")}
                print(f"{name}, {label}, {point['epoch']} epochs in {point['seconds']:.1f} s: {as_text([figures])}")
        alone = ours(train, test, 1, rerank=False)[1]
        print(f"Evaluation: theirs {their_seconds:.1f} s, ours {own_seconds[-1]:.1f} s, without the head {alone:.1f} s")
        plot(lines, f"{name}, on two CPU cores", arguments.plots / f"accuracy-{name}.png")


if __name__ == "__main__":
    main()
