import keras
import numpy as np
import pandas as pd
import pytest

from tfseq import InputError, Recommender
from tfseq.config import load_config
from tfseq.export import saved_model
from tfseq.export.versions import versions
from tfseq.export.warm_up import write_warm_up
from tfseq.workflows.evaluate import compare
from tfseq.workflows.report.outcome import Outcome
from tfseq.workflows.steps.prepare import prepare
from tfseq.workflows.train import train


def run(config_file, *overrides):
    config = load_config(config_file, overrides)
    return train(config, prepare(config))


@pytest.fixture
def first(project):
    return project, Outcome.model_validate_json((project.parent / "run/metrics.json").read_bytes())


@pytest.fixture
def copy(project_copy):
    return project_copy


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_broken_export_is_refused_and_not_kept_for_the_next_run(copy, monkeypatch):
    def with_damaged_weights(model, ranker):
        write_warm_up(model, ranker)
        if b"newest" in ranker.ids.numpy():
            (model / "variables/variables.data-00000-of-00001").write_bytes(b"cut short")

    monkeypatch.setattr(saved_model, "write_warm_up", with_damaged_weights)
    outcome = run(copy, "model.rerank=false", "model.gradient_steps=1", "gate.max_drop=1")
    assert ["does not load" in objection for objection in outcome.objections] == [True]
    assert (versions(copy.parent / "run/serving"), (copy.parent / "run/checkpoints").exists()) == ([1], False)


def test_the_keras_file_is_the_served_model(first):
    folder = first[0].parent / "run"
    kept, served = (
        Recommender(keras.saving.load_model(folder / "models/1/model.keras")),
        Recommender.load(folder),
    )
    np.testing.assert_allclose(kept.recommend(["newest"]).scores, served.recommend(["newest"]).scores, atol=1e-6)


@pytest.mark.slow
def test_weights_that_are_not_finite_leave_the_served_model(copy):
    outcome = run(copy, "model.learning_rate=1e39", "model.rerank=false")
    assert any("not all finite" in objection for objection in outcome.objections)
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


def test_the_few_test_events_that_are_in_the_log_too_are_left_out_of_it(first, copy):
    log, test = pd.read_csv(copy.parent / "clicks.csv", dtype=str), pd.read_parquet(copy.parent / "test.parquet")
    test[:9].astype(str)[log.columns].to_csv(copy.parent / "clicks.csv", mode="a", header=False, index=False)
    facts = prepare(load_config(copy)).facts
    assert (facts.log.dropped["in_test_file"], facts.validation_clicks) == (9, first[1].data.validation_clicks)
