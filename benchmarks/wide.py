"""Times each interface on small and large inputs, beside what it is measured against. Commands include start-up."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import tensorflow as tf
from pyarrow import csv

import tfseq
from benchmarks.sets import read_set
from tfseq.data.demo import shop_log
from tfseq.evaluation.protocols import measure
from tfseq.ranking.ranker import Ranker
from tfseq.workflows.recommend import recommend_for_all


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def peak_of(process: subprocess.Popen) -> float:
    """In GB. The kernel's figure for a child starts from its parent's, so this reads the child's own."""
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return max((int(line.split()[1]) / 1e6 for line in lines if line.startswith("VmHWM")), default=0.0)


def command(title: str, *words: object) -> None:
    started = time.perf_counter()
    peak = 0.0
    with subprocess.Popen([sys.executable, "-m", "tfseq", *map(str, words)], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, peak_of(process))
            time.sleep(0.02)
    print(f"{title}: {time.perf_counter() - started:.1f} s, {peak:.1f} GB, exit {process.returncode}", flush=True)


def fit_rate(sessions: tfseq.Sessions, vocabulary: tfseq.Vocabulary) -> float:
    """Clicks a second, after the epoch that compiles."""
    model = tfseq.GRU4Rec(vocabulary)
    batches = model.batches(sessions)
    model.fit(batches.take(1), shuffle=False, verbose=0)
    return sessions.target_count / seconds_of(lambda: model.fit(batches, shuffle=False, verbose=0))


def small(_: Path, folder: Path) -> None:
    command("--help", "--help")
    command("demo", "demo", "-o", folder / "demo")


def reading(_: Path, folder: Path) -> None:
    for sessions in (200_000, 2_000_000):
        csv.write_csv(log := shop_log(sessions, 43_000), file := folder / "log.csv")
        command(f"inspect, {len(log):,} events", "inspect", file)
    bare = seconds_of(lambda: duckdb.read_csv(file).order("#1, #3").write_parquet(str(folder / "sorted.parquet")))
    own = seconds_of(lambda: tfseq.read_log(file).split())
    print(f"Preparing them: {own:.1f} s; DuckDB's read, sort and write {bare:.1f} s; ratio {own / bare:.1f}")


def runs(data: Path, folder: Path) -> None:
    files = {
        key: str(data.absolute() / f"diginetica/{name}.tsv.gz")
        for key, name in (("events", "train"), ("test_events", "test"))
    }
    (config := folder / "config.yaml").write_text(json.dumps({"data": files, "output": "train"}))
    train = read_set(data, "diginetica")[0]
    part = train.take(np.arange(len(train) // 3))
    for name, *overrides in (["train"], ["pipeline", "--set", "output=pipeline", "--set", "model.epochs=2"]):
        command(" ".join([name, *overrides[2:]]), name, config, *overrides)
        outcome = json.loads((folder / name / "metrics.json").read_text())
        epochs = [epoch for stage in outcome["training"].values() for epoch in stage]
        rate = statistics.median(epoch["clicks_per_second"] for epoch in outcome["training"]["judged"][1:])
        print(f"  {rate:,.0f} clicks a second, and model.fit just after it {fit_rate(part, train.vocabulary):,.0f}")
        print(f"  {sum(epoch['seconds'] for epoch in epochs):.0f} s in the GRU's epochs; {outcome['seconds']}")
        print(f"  on the test file: {outcome['test']['figures']['model']}", flush=True)
    command("recommend, one history", "recommend", config, train.ids[0])


def batch(data: Path, folder: Path) -> None:
    train = read_set(data, "diginetica")[0]
    log = tfseq.read_log(data / "diginetica/test.tsv.gz")
    queries = tf.ones([128, 96])
    items = tf.ones([96, len(train.vocabulary)])

    def answer_all(ranker: Ranker) -> None:
        list(recommend_for_all(ranker, [(log.names, log.all_sessions)], 20, False))

    for rerank in (True, False):
        model = tfseq.GRU4Rec(train.vocabulary, rerank=rerank)
        model.fit(train, epochs=1, verbose=0)
        tfseq.export_model(model, folder / str(rerank))
        answer_all(ranker := tfseq.Recommender.load(folder / str(rerank)).ranker)
        for _ in range(3):
            rate = len(log.names) / seconds_of(partial(answer_all, ranker))
            limit = 128 * 100 / seconds_of(lambda: [(queries @ items).shape for _ in range(100)])
            print(f"Batch, rerank {rerank}: {rate:,.0f} sessions a second; the product alone {limit:,.0f}", flush=True)


def scale(_: Path, folder: Path) -> None:
    """One epoch, so that the rest of the pipeline weighs more than it does by default."""
    for sessions in (200_000, 2_000_000, 6_400_000):
        csv.write_csv(log := shop_log(sessions, 43_000), folder / "log.csv")
        title = f"pipeline, {len(log):,} events"
        output = folder / str(sessions)
        del log
        settings = {"model": {"epochs": 1}, "data": {"events": "log.csv"}, "output": output.name}
        (folder / "config.yaml").write_text(json.dumps(settings))
        command(title, "pipeline", folder / "config.yaml")
        print(f"  {json.loads((output / 'metrics.json').read_text())['seconds']}", flush=True)


def million_items(_: Path, folder: Path) -> None:
    random = np.random.default_rng(0)
    rates = {}
    for items in (43_000, 1_000_000):
        ids = pa.array(np.arange(items)).cast(pa.string())
        vocabulary = tfseq.Vocabulary(ids, np.ones(items))
        sessions = tfseq.Sessions.from_clicks(ids.take(random.integers(items, size=200_000)), np.full(40_000, 5))
        rates[items] = fit_rate(sessions, vocabulary)
    print(f"Clicks a second by number of items: { {items: round(rate) for items, rate in rates.items()} }")

    model = tfseq.GRU4Rec(vocabulary)
    # An untrained head takes as much room and time as any. Its counts are of as many clicks as it ever keeps.
    model.head.means.assign_add(tf.ones_like(model.head.means))
    model.head.count(
        tfseq.Sessions(ids, random.integers(items, size=2_000_000), np.full(400_000, 5), np.ones(400_000, int))
    )
    print(f"Export: {seconds_of(lambda: tfseq.export_model(model, folder / 'million/1')):.0f} s")
    words = [sys.executable, "-m", "tfseq", "serve", folder / "million", "--port", "18500", "--rest-port", "18501"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        next(line for line in server.stdout if "18500" in line)
        with tfseq.Client("127.0.0.1:18500", timeout=30) as client:
            seconds = [seconds_of(lambda: client.recommend(["1", "2", "3"])) for _ in range(30)]
        held = int(Path(f"/proc/{server.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e9
        print(f"gRPC: {1000 * statistics.median(seconds):.0f} ms, {held:.2f} GB, {peak_of(server):.2f} while loading")
        server.terminate()


def long_sessions(data: Path, _: Path) -> None:
    train = read_set(data, "diginetica")[0]

    def cut_into(length: int, clicks: int) -> tfseq.Sessions:
        count = clicks // length
        return tfseq.Sessions(train.ids, train.items[:clicks], np.full(count, length), np.ones(count, int))

    model = tfseq.GRU4Rec(train.vocabulary)
    model.fit(cut_into(5, 100_000), epochs=1, verbose=0)
    rankers = {"model": model.ranker()}
    measure(rankers, cut_into(5, 10))
    for length in (5, 5000):
        training = fit_rate(cut_into(length, 200_000), train.vocabulary)
        tested = cut_into(length, 10_000)
        ranking = tested.target_count / seconds_of(partial(measure, rankers, tested))
        print(f"Sessions of {length} clicks: training {training:,.0f} and evaluating {ranking:,.0f} a second")


PARTS = {part.__name__: part for part in (small, reading, runs, batch, scale, million_items, long_sessions)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("--parts", nargs="+", choices=list(PARTS), default=list(PARTS))
    arguments = parser.parse_args()
    for name in arguments.parts:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[name](arguments.data, Path(folder))


if __name__ == "__main__":
    main()
