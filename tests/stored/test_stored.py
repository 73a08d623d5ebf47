"""What each format version wrote must open, and answer as it did then. Never regenerate these files."""

import json
import shutil
from pathlib import Path

import keras
import numpy as np
import pytest

from tfseq import RARE, GRU4Rec, Recommender
from tfseq.config import load_config
from tfseq.data.news.merging import Newest
from tfseq.workflows.refresh import Blocking, refresh

V1, V2 = (Path(__file__).parent / name for name in ("v1", "v2"))
ANSWERS = json.loads((V1 / "answers.json").read_text())


def assert_answers_as(recommender, recipe):
    answer = recommender.recommend(["maps-1", "skis-2"], 3)
    assert answer.items == ANSWERS[recipe]["items"]
    assert answer.scores == pytest.approx(ANSWERS[recipe]["scores"], abs=1e-5)


@pytest.mark.parametrize("recipe", ["default", "paper-2018"])
def test_gru4rec(recipe):
    model = keras.saving.load_model(V1 / f"{recipe}.keras")
    assert isinstance(model, GRU4Rec)
    assert int(model.optimizer.iterations) > 0
    assert_answers_as(Recommender(model), recipe)


def test_export():
    assert_answers_as(Recommender.load(V1 / "export"), "paper-2018")


def test_rare():
    model = keras.saving.load_model(V1 / "rare.keras")
    assert isinstance(model, RARE)
    np.testing.assert_allclose(model((np.ones((1, 2, 3)), np.eye(3)[None]))[0], ANSWERS["rare"], atol=1e-6)


def test_a_news_run_answers_and_refreshes(tmp_path):
    stored = json.loads((V2 / "answers.json").read_text())
    run = shutil.copytree(V2 / "news", tmp_path / "run")
    (tmp_path / "c.yaml").write_text("model: {type: rare}\ndata: {events: none, articles: none}\noutput: run")
    refresh(load_config(tmp_path / "c.yaml"), Newest(None, None, None, {}), Blocking(None, set(), set()))
    from_keras = Recommender(keras.saving.load_model(run / "models/1/model.keras"))
    for recommender in (from_keras, Recommender.load(run / "serving/1"), Recommender.load(run / "serving/2")):
        answer = recommender.recommend(stored["history"], 3)
        assert (answer.items, answer.scores) == (stored["items"], pytest.approx(stored["scores"], abs=1e-4))


def test_gru4rec_with_its_head():
    stored = json.loads((V2 / "reranking.json").read_text())
    answer = Recommender(keras.saving.load_model(V2 / "reranking.keras")).recommend(stored["history"], 3)
    assert (answer.items, answer.scores) == (stored["items"], pytest.approx(stored["scores"], abs=1e-2))
