"""Times the SavedModel in a session, as TF Serving runs it, beside the official PyTorch GRU4Rec; and its `step`."""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.serving_requests import export_diginetica, real_histories
from benchmarks.sets import authors_settings
from tfseq.export.graph_runner import SessionModel
from tfseq.export.versions import read_manifest
from tfseq.recipes.gru4rec import GRU4RecSettings

ROUNDS = 3


def seconds_a_call(model: SessionModel, signature: str, requests: list[dict]) -> float:
    model.run(signature, requests[0])
    started = time.perf_counter()
    for request in requests:
        model.run(signature, request)
    return (time.perf_counter() - started) / len(requests)


def report(title: str, rounds: list[tuple[float, float]]) -> None:
    first, second = (1000 * statistics.median(side) for side in zip(*rounds, strict=True))
    print(f"{title}: {first:.2f} and {second:.2f} ms; ratios {[round(b / a, 2) for a, b in rounds]}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("--pytorch", nargs=2, type=Path, metavar=("PYTHON", "CHECKOUT"), required=True)
    arguments = parser.parse_args()
    histories = real_histories(arguments.data)
    python, checkout = arguments.pytorch
    with tempfile.TemporaryDirectory() as folder:
        export_diginetica(arguments.data, Path(folder))
        model = SessionModel(Path(folder))
        items = read_manifest(Path(folder))["items"]

    def peer(units: int, batches: list[list[list[str]]]) -> float:
        task = json.dumps([items, units, [list(map(len, batch)) for batch in batches]])
        words = [python, Path(__file__).with_name("serving_peer.py"), checkout]
        return float(subprocess.check_output(words, input=task, text=True))

    for size, calls in ((1, 300), (256, 15)):
        batches = [histories[start : start + size] for start in range(0, size * calls, size)]
        requests = [{"history": list(map("\t".join, batch))} for batch in batches]
        for units in (GRU4RecSettings().units[0], authors_settings("diginetica").units[0]):
            rounds = [(seconds_a_call(model, "serving_default", requests), peer(units, batches)) for _ in range(ROUNDS)]
            report(f"Batches of {size}: ours, and the official model of {units} units", rounds)

    clicks = [history[0] for history in histories[:200]]
    steps = []
    request = {"state": [""], "exclude": [""], "candidates": [""], "k": [20]}
    for click in clicks:
        steps.append(request := request | {"clicks": [click]})
        request = request | {"state": model.run("step", request)["state"]}
    rounds = [tuple(seconds_a_call(model, "step", [steps[place]] * 500) for place in (1, 199)) for _ in range(ROUNDS)]
    report("The step at clicks 2 and 200", rounds)


if __name__ == "__main__":
    main()
