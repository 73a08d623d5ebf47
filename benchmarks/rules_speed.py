"""Times requests with `where`, `max_per` and `boost` beside plain ones, on Diginetica, in a session."""

import argparse
import contextlib
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

import tfseq
from benchmarks.serving_latency import ROUNDS, report, seconds_a_call
from benchmarks.serving_requests import real_histories
from benchmarks.sets import read_set
from tfseq.client.inputs import DEFAULT_K, join_history
from tfseq.client.rules import join_rules, rule_list
from tfseq.export.graph_runner import SessionModel
from tfseq.export.saved_model import export_ranker
from tfseq.ranking.rulebook import Rulebook

_BRANDS = 200
_IN_STOCK_SHARE = 0.8


def trained(data: Path) -> tfseq.GRU4Rec:
    """Only a trained model puts many items of one category on top, which makes `max_per` search further."""
    train, _ = read_set(data, "diginetica")
    model = tfseq.GRU4Rec(train.vocabulary, seed=0)
    model.fit(train, epochs=1, verbose=0)
    return model


def export_with_columns(model: tfseq.GRU4Rec, data: Path, folder: Path) -> None:
    """The categories are real. The set has no other column, so brands, prices and stock are drawn at random."""
    ids = model.vocabulary.ids.to_pylist()
    items = pd.read_csv(data / "diginetica/items.tsv.gz", sep="\t", dtype=str).set_index("item_id")
    random = np.random.default_rng(0)
    columns = {
        "category": [[category] for category in items.loc[ids, "category"]],
        "brand": [[f"brand {number}"] for number in random.integers(_BRANDS, size=len(ids))],
        "price": random.uniform(1, 100, len(ids)).round(2),
        "in_stock": [["yes" if draw < _IN_STOCK_SHARE else "no"] for draw in random.random(len(ids))],
    }
    ranker = model.ranker()
    ranker.rulebook = Rulebook(pa.table(columns), len(ids))
    export_ranker(ranker, folder, {})


def rules_text(brand: int) -> str:
    where = {"in_stock": "yes", "price": {"max": 80}}
    return join_rules(rule_list(where, {"category": 2}, {"brand": {f"brand {brand}": 1.5}}))


def measure(model: SessionModel, histories: list[str]) -> None:
    for size, calls in ((1, 300), (64, 15)):
        batches = [histories[start : start + size] for start in range(0, size * calls, size)]
        no_filters = {"exclude": [""] * size, "candidates": [""] * size, "k": [DEFAULT_K] * size}
        plain = [{"history": batch, **no_filters} for batch in batches]
        kinds = {"the same rules": [rules_text(0)] * size}
        if size > 1:
            kinds["rules of its own"] = [rules_text(row) for row in range(size)]
        for title, texts in kinds.items():
            further = {"types": [""] * size, "times": [""] * size, "goal": [""] * size, "rules": texts}
            ruled = [request | further for request in plain]
            rounds = [
                (seconds_a_call(model, "recommend", plain), seconds_a_call(model, "recommend_with", ruled))
                for _ in range(ROUNDS)
            ]
            report(f"Batches of {size}: `recommend`, and each row with {title}", rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as folder:
        export_with_columns(trained(data), data, Path(folder))
        with contextlib.closing(SessionModel(Path(folder))) as model:
            measure(model, [join_history(history) for history in real_histories(data)])


if __name__ == "__main__":
    main()
