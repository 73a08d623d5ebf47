"""Replays ten slices of a train file as daily warm starts, beside training from scratch on all of it."""

import argparse
import time
from pathlib import Path

import tfseq
from benchmarks.sets import SETS
from tfseq.data.log import Split
from tfseq.evaluation.protocols import measure
from tfseq.training.fitting import Fit

SLICES = 10
SLICE_SHARE = 0.03


def run(model: tfseq.GRU4Rec | None, sessions: tfseq.Sessions, new_clicks: int) -> tuple[tfseq.GRU4Rec, float]:
    """Trains as a run does, first the judged model and then the final one. Returns that, and the seconds."""
    started = time.perf_counter()
    fit = Fit()
    split = Split(*sessions.divided(sessions.target_count // 10 if model is None else new_clicks // 4))
    if model is None:
        model = tfseq.GRU4Rec.learn({"seed": 0}, split.train, split.train.vocabulary, fit)
    else:
        fresh = Split(*split.train.divided(new_clicks - split.validation.target_count))
        model = model.learn_newest(fresh, split.train.vocabulary, fit)
    return model.learn_newest(split, sessions.vocabulary, fit), time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("set", choices=list(SETS))
    arguments = parser.parse_args()
    sessions = tfseq.read_log(arguments.data / arguments.set / "train.tsv.gz").sessions
    size = int(SLICE_SHARE * sessions.target_count)
    model = None

    def report(title: str, model: tfseq.GRU4Rec, seconds: float, following: tfseq.Sessions) -> None:
        figures = measure({"model": model.ranker()}, following).evaluation().figures["model"]
        print(f"{title}: {seconds:.0f} s, {100 * figures['recall']:.2f} / {100 * figures['mrr']:.2f}", flush=True)

    for day in range(SLICES + 1):
        known, later = sessions.divided((SLICES + 1 - day) * size)
        following = later.divided((SLICES - day) * size)[0]
        model, seconds = run(model, known, size)
        report(f"Slice {day}, {'warm' if day else 'from scratch'}; on the next slice", model, seconds, following)
    report(f"Slice {SLICES}, from scratch", *run(None, known, size), following)


if __name__ == "__main__":
    main()
