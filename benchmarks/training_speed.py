"""Clicks a second in training: `paper-2018` through `model.fit`, and the official GRU4Rec, in turns.

Both train on the same sample of Diginetica. Neither's rate counts start-up: theirs is the one that their
program prints for its last epoch, and ours is that of an epoch after the one that compiles.
"""

import argparse
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import duckdb

import tfseq
from benchmarks.sets import SETS, authors_settings
from tfseq.recipes.gru4rec import GRU4RecSettings


def parameter_string(settings: GRU4RecSettings, epochs: int) -> str:
    same_name = (
        "loss",
        "batch_size",
        "learning_rate",
        "momentum",
        "n_sample",
        "sample_alpha",
        "bpreg",
        "elu_param",
    )
    values = {name: getattr(settings, name) for name in same_name} | {
        "layers": settings.units[0],
        "dropout_p_embed": settings.dropout_embed,
        "dropout_p_hidden": settings.dropout_hidden,
        "logq": settings.logq if settings.loss == "cross-entropy" else 0.0,
        "constrained_embedding": True,
        "n_epochs": epochs,
    }
    return ",".join(f"{name}={value}" for name, value in values.items())


def peer_rate(python: Path, checkout: Path, device: str, epochs: int, log: Path, settings: GRU4RecSettings) -> float:
    command = [python, checkout / "run.py", log, "-d", device, "-ps", parameter_string(settings, epochs)]
    environment = os.environ | {"TF_USE_LEGACY_KERAS": "1"}
    output = subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout
    return float(re.findall(r"([\d.]+) e/s", output)[-1])


def our_rate(log: Path, settings: GRU4RecSettings) -> float:
    sessions = tfseq.read_log(log).sessions
    model = tfseq.GRU4Rec(sessions.vocabulary, **settings.model_dump())
    batches = model.batches(sessions)
    model.fit(batches.take(1), shuffle=False, verbose=0)
    started = time.perf_counter()
    model.fit(batches, shuffle=False, verbose=0)
    return sessions.target_count / (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("--pytorch", nargs=2, type=Path, metavar=("PYTHON", "CHECKOUT"), required=True)
    parser.add_argument("--tensorflow", nargs=2, type=Path, metavar=("PYTHON", "CHECKOUT"))
    parser.add_argument("--settings-of", nargs="+", choices=list(SETS), default=list(SETS))
    parser.add_argument("--every", type=int, default=10, help="train on every n-th session")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    runners: dict[str, Callable[[Path, GRU4RecSettings], float]] = {
        "tfseq": our_rate,
        "official PyTorch": partial(peer_rate, *arguments.pytorch, "cpu", 1),
    }
    if arguments.tensorflow:
        # It traces during its first epoch.
        runners["official TensorFlow"] = partial(peer_rate, *arguments.tensorflow, "CPU", 2)

    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "sample.tsv")
        events = duckdb.read_csv(str(arguments.data / "diginetica/train.tsv.gz"))
        events.filter(f"SessionId % {arguments.every} = 0").write_csv(str(log), sep="\t")
        summary = tfseq.read_log(log).summary
        print(f"{summary.events:,} events, {summary.items:,} items")
        for name in arguments.settings_of:
            rounds = [[run(log, authors_settings(name)) for run in runners.values()] for _ in range(arguments.rounds)]
            print(f"\nSettings of {SETS[name]}")
            for runner, rates in zip(runners, zip(*rounds, strict=True), strict=True):
                print(f"  {runner:<20}{statistics.median(rates):8,.0f}   rounds: {[round(rate) for rate in rates]}")
            ratios = [ours / max(theirs) for ours, *theirs in rounds]
            print(
                f"  {'ratio':<20}{statistics.median(ratios):8.2f}   rounds: {[round(r, 2) for r in ratios]}",
                flush=True,
            )


if __name__ == "__main__":
    main()
