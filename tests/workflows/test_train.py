import shutil

import keras
import numpy as np
import pandas as pd
import pytest

from tfseq import InputError, Recommender
from tfseq.config import load_config
from tfseq.export.versions import versions
from tfseq.workflows.compare import compare
from tfseq.workflows.prepare import prepare
from tfseq.workflows.train import train


def run(config_file, *overrides):
    config = load_config(config_file, overrides)
    return train(config, prepare(config))


@pytest.fixture(scope="module")
def first(tmp_path_factory, write_project):
    config_file = write_project(tmp_path_factory.mktemp("train"))
    return config_file, run(config_file)


@pytest.fixture
def copy(first, tmp_path):
    return shutil.copytree(first[0].parent, tmp_path / "copy") / "config.yaml"


def test_the_judged_model_owes_nothing_to_the_newest_clicks_but_the_served_one_does(first, copy):
    log = pd.read_csv(copy.parent / "clicks.csv", dtype=str, keep_default_na=False)
    log.loc[log.index[-100:], "item_id"] = "maps-3"
    log.to_csv(copy.parent / "clicks.csv", index=False)
    assert run(copy, "gate.accept_events=true").version == 2

    def answers(pattern):
        return [Recommender.load(copy.parent / "run" / pattern.format(n)).recommend(["maps-3"]) for n in (1, 2)]

    judged, served = answers("models/{}/judged"), answers("serving/{}")
    assert judged[0] == judged[1]
    assert served[0] != served[1]


def test_the_keras_file_is_the_served_model(first):
    folder = first[0].parent / "run"
    kept, served = (
        Recommender(keras.saving.load_model(folder / "models/1/model.keras")),
        Recommender.load(folder),
    )
    np.testing.assert_allclose(kept.recommend(["newest"]).scores, served.recommend(["newest"]).scores, atol=1e-6)


@pytest.mark.parametrize("override", ["gate.min_lift=0.9", "model.learning_rate=1e39"])
def test_a_refused_model_leaves_the_served_one(copy, override):
    outcome = run(copy, override)
    assert (outcome.version, outcome.test, bool(outcome.objections)) == (None, None, True)
    assert versions(copy.parent / "run/serving") == [1]
    assert "Refused" in (copy.parent / "run/report.html").read_text()


def test_without_a_test_file_only_unseen_clicks_are_evaluated(first, copy):
    def evaluated(*overrides):
        config = load_config(copy, ["data.test_events=null", *overrides])
        return compare(config, prepare(config), config.output / "serving/1", 20, with_baselines=False)

    assert evaluated().figures == first[1].validation.figures
    with pytest.raises(InputError, match="have changed since"):
        evaluated("data.validation_share=0.5")


def test_a_test_file_inside_the_events_folder_is_not_trained_on(first, copy):
    assert prepare(load_config(copy, ["data.events=."])).facts.train_clicks == first[1].data.train_clicks
    with pytest.raises(InputError, match="test data"):
        prepare(load_config(copy, ["data.test_events=clicks.csv"]))
    (copy.parent / "part.csv").write_text("".join((copy.parent / "clicks.csv").read_text().splitlines(True)[:9]))
    with pytest.raises(InputError, match="100% of these test events"):
        prepare(load_config(copy, ["data.test_events=part.csv"]))


def test_the_report_keeps_users_text_as_text(first, tmp_path):
    from tfseq.workflows.layout import Run

    first[1].model_copy(update={"anomalies": ["<script>alert(1)</script>"]}).write(Run(tmp_path))
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
