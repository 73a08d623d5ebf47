"""The attention encoder of docs/extending.md, named in a config beside a subclass, from a log to a server."""

import re
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
from pyarrow import csv

from tfseq import Client
from tfseq.data.demo import shop_log

PAGE = (Path(__file__).parents[1] / "docs/extending.md").read_text()
SUBCLASS = """
import tfseq

class Halved(tfseq.GRU4Rec):
    def encoder_inputs(self, embeddings):
        return super().encoder_inputs(embeddings) / 2
"""
QUICK = ["units=16", "batch_size=16", "n_sample=32", "gradient_steps=2", "epochs=3", "rerank=false"]


def first_block(language):
    return re.search(f"```{language}\n(.*?)```", PAGE, re.DOTALL).group(1)


def test_the_encoder_is_short():
    assert len(first_block("python").splitlines()) < 60


def test_a_users_classes_reach_a_server_through_the_pipeline(tmp_path, command, start_server, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "attention.py").write_text(first_block("python"))
    (tmp_path / "halved.py").write_text(SUBCLASS)
    (tmp_path / "tfseq.yaml").write_text(first_block("yaml"))
    csv.write_csv(shop_log(sessions=700, items=80), tmp_path / "clicks.csv")
    overrides = [f"--set=model.{setting}" for setting in (*QUICK, "subclass=halved.Halved")]
    result = command("pipeline", tmp_path / "tfseq.yaml", *overrides)
    assert result.returncode == 0, result.stderr

    run = tmp_path / "runs/attention"
    model = keras.saving.load_model(run / "models/1/model.keras")
    assert type(model).__name__ == "Halved"
    history = ["tents-1", "maps-2", "boots-3", "tents-2", "skis-1"]
    with Client(start_server(run / "serving").grpc_address, timeout=60) as client:
        answer = client.recommend(history, k=5)
        stepped = client.step(history, client.step(history[:-1]).state, k=5)

    # The same network in NumPy, on the last four clicks.
    encoder = model.sequence_encoder
    ids = model.vocabulary.ids.to_pylist()
    vectors = model.item_matrix().numpy()
    clicks = 2 * vectors[[ids.index(item) for item in history[-4:]]]
    weights = np.exp((clicks + encoder.places.numpy()) @ encoder.to_query(clicks[-1:]).numpy()[0] / 4)
    query = (weights @ clicks / weights.sum()) @ model.item_space.projection.numpy() + clicks[-1] / 2
    scores = 14 * vectors @ query / np.linalg.norm(query)
    assert answer.items == [ids[index] for index in np.argsort(-scores)[:5]]
    assert answer.scores == pytest.approx(np.sort(scores)[::-1][:5], abs=1e-3)
    assert stepped.scores == pytest.approx(answer.scores, abs=1e-4)
