"""What each format version wrote must open, and answer as it did then. Never regenerate these files."""

import json
from pathlib import Path

import keras
import numpy as np
import pytest

from tfseq import RARE, GRU4Rec, Recommender

V1 = Path(__file__).parent / "v1"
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
