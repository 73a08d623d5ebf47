"""A folder that grows each day, with good days and bad ones."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from tfseq import InputError, ModelRefusedError, Recommender
from tfseq.config import load_config
from tfseq.data.demo import shop_log
from tfseq.errors import UpToDateError
from tfseq.export.versions import earlier_version, read_manifest, versions
from tfseq.workflows.compare import compare
from tfseq.workflows.layout import Run
from tfseq.workflows.prepare import prepare
from tfseq.workflows.train import train

SHOP = (
    "model: {units: 12, batch_size: 16, n_sample: 32, gradient_steps: 1, epochs: 4}\ndata: {events: days}\noutput: run"
)
SPOILERS = {
    "shuffled items": lambda day: day.assign(item_id=np.random.default_rng(0).permutation(day.item_id)),
    "changed ids": lambda day: day.assign(item_id="sku:" + day.item_id),
    "each click twice": lambda day: pd.concat([day, day.assign(timestamp=day.timestamp + pd.Timedelta(seconds=1))]),
    "a wrong year": lambda day: day.assign(item_id="?", timestamp=day.timestamp + pd.Timedelta(days=3650)),
}


def run(folder, *overrides):
    config = load_config(folder / "config.yaml", overrides)
    return train(config, prepare(config))


def plan(folder, *overrides):
    return prepare(load_config(folder / "config.yaml", overrides)).plan


def start(folder, config, events):
    (folder / "days").mkdir()
    (folder / "config.yaml").write_text(config)
    events.to_csv(folder / "days/old.csv", index=False)
    assert run(folder).version == 1
    return folder


@pytest.fixture(scope="module")
def days():
    """The first ten days, the next two and the last two. One item is gone early, and one comes late."""
    log = shop_log(sessions=1500, items=120).to_pandas()
    day = (log.timestamp - log.timestamp.min()).dt.days
    log.loc[(log.item_id == "maps-2") & (day < 2), "item_id"] = "gone"
    log.loc[(log.item_id == "maps-2") & (day >= 12), "item_id"] = "new"
    return log[day < 10], log[day.between(10, 11)], log[day >= 12]


@pytest.fixture(scope="module")
def live(tmp_path_factory, days):
    return start(tmp_path_factory.mktemp("daily"), SHOP, days[0])


@pytest.fixture
def folder(live, tmp_path):
    return shutil.copytree(live, tmp_path / "moved")


def test_a_file_loaded_twice_and_a_few_new_events_are_nothing_to_do(folder, days):
    shutil.copy(folder / "days/old.csv", folder / "days/again.csv")
    days[1][:20].to_csv(folder / "days/few.csv", index=False)
    with pytest.raises(UpToDateError, match="Version 1 stays live"):
        run(folder)
    assert plan(folder, "model.epochs=5").kind == "changed"
    days[2].assign(session_id=-np.arange(1, 1 + len(days[2]))).to_csv(folder / "days/single_clicks.csv", index=False)
    prepared = prepare(load_config(folder / "config.yaml"))
    assert prepared.split.digest() == read_manifest(folder / "run/serving/1")["data_digest"]


def test_a_quiet_day_alone_in_the_folder_replaces_no_model(folder, days):
    days[1][:150].to_csv(folder / "days/old.csv", index=False)
    with pytest.raises(UpToDateError):
        run(folder)
    with pytest.raises(ModelRefusedError, match="only 150 events"):
        run(folder, "model.epochs=5")


@pytest.mark.parametrize("spoiler", SPOILERS)
def test_a_bad_day_is_set_aside_until_it_is_mended_or_accepted(folder, days, spoiler):
    (bad := SPOILERS[spoiler](days[1])).to_csv(folder / "days/next.csv", index=False)
    with pytest.raises(ModelRefusedError, match=r"set aside.*gate\.accept_events"):
        run(folder)
    assert (versions(folder / "run/serving"), plan(folder).kind) == ([1], "unchanged")
    assert json.loads((folder / "run/metrics.json").read_text())["version"] is None
    accepted = plan(folder, "gate.accept_events=true").learnt
    assert (accepted.events, accepted.is_warm) == (len(days[0]) + len(bad), False)

    days[2].to_csv(folder / "days/last.csv", index=False)
    assert plan(folder).learnt.events == len(days[0]) + len(days[2])
    days[1].to_csv(folder / "days/next.csv", index=False)
    # Some events of the bad file were right, and stay set aside.
    assert plan(folder).learnt.events == sum(map(len, days)) - len(days[1].merge(bad))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (SPOILERS["changed ids"], "ids had changed"),
        (lambda log: log[:2000], "ends before"),
        (lambda log: pd.concat([log, log.assign(session_id=-log.session_id)]), "loaded twice"),
    ],
)
def test_a_log_whose_past_has_changed_for_the_worse_is_refused(folder, days, spoil, cause):
    spoil(days[0]).to_csv(folder / "days/old.csv", index=False)
    with pytest.raises(ModelRefusedError, match=cause):
        run(folder)


def test_a_setting_that_beats_popularity_but_not_the_recorded_figure_is_refused(folder):
    outcome = run(folder, "model.units=2", "model.epochs=1", "model.rerank=false", "gate.min_lift=-1")
    [objection] = outcome.objections
    assert "recorded for the live model" in objection


def test_a_good_day_after_a_bad_one_goes_on_from_the_live_model_and_can_be_rolled_back(folder, days, command):
    SPOILERS["shuffled items"](days[1]).to_csv(folder / "days/next.csv", index=False)
    with pytest.raises(ModelRefusedError):
        run(folder)
    days[2].to_csv(folder / "days/last.csv", index=False)
    outcome, serving = run(folder, "upkeep.retire_days=10"), folder / "run/serving"
    figures = outcome.validation.figures
    assert outcome.validation.slices["items new since the live model"].figures["live"]["recall"] == 0
    assert (outcome.version, outcome.data.log.dropped["set_aside"]) == (2, len(days[1]))
    assert figures["model"]["recall"] > figures["live"]["recall"] - 0.02 > figures["popularity"]["recall"]
    old, new = (set(Recommender.load(serving / version).ranker.ids.numpy()) for version in "12")
    assert (old - new, new - old) == ({b"gone"}, {b"new"})
    config = load_config(folder / "config.yaml", ["upkeep.retire_days=10"])
    assert compare(config, prepare(config), serving / "2", None, False).figures["model"] == figures["model"]

    (folder / "run/blocked.json").write_text('{"blocked": ["boots-1"]}')
    assert "a copy of version 1" in command("rollback", folder / "config.yaml").stdout
    expected = Recommender.load(serving / "1").recommend(["gone"], 1000, exclude=["boots-1"])
    assert (Recommender.load(serving).recommend(["gone"], 1000), versions(serving)) == (expected, [1, 2, 3])
    assert earlier_version(serving, 2) == 2
    with pytest.raises(InputError, match="no such earlier version"):
        earlier_version(serving, None)


def test_a_second_run_is_refused_and_a_killed_ones_leftovers_go(folder, command):
    leftovers = [folder / "run/.candidate-k2_x9abc/kept", folder / "run/serving/.incoming-k2_x9abc/draft"]
    for leftover in (*leftovers, mine := folder / "run/.candidate-notes"):
        leftover.mkdir(parents=True)
    with Run(folder / "run").running():
        result = command("train", folder / "config.yaml")
    assert (result.returncode, "another run" in result.stderr, leftovers[0].exists()) == (2, True, True)
    result = command("train", folder / "config.yaml")
    assert (result.returncode, "Nothing to do" in result.stdout) == (0, True)
    assert [path.exists() for path in (*leftovers, mine)] == [False, False, True]
