"""A folder that grows each day, with good days and bad ones."""

import json
import shutil
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from tfseq import ModelRefusedError, Recommender, read_log
from tfseq.config import GateSettings, load_config
from tfseq.data.demo import shop_log
from tfseq.data.times import DAY
from tfseq.errors import UpToDateError
from tfseq.export.versions import read_manifest, versions, write_manifest
from tfseq.screening.spans import suspect_spans
from tfseq.screening.stretch import Site
from tfseq.screening.trail import Trail
from tfseq.workflows.evaluate import compare
from tfseq.workflows.steps import cases
from tfseq.workflows.steps.prepare import prepare
from tfseq.workflows.store.layout import Run
from tfseq.workflows.train import train

# tests/stored has a warm start of each real model.
SHOP = """
model: {type: transitions}
data: {events: days}
output: run
"""
SPOILERS = {
    "shuffled items": lambda day: day.assign(item_id=np.random.default_rng(0).permutation(day.item_id)),
    "changed ids": lambda day: day.assign(item_id="sku:" + day.item_id),
    "each click twice": lambda day: pd.concat([day, day.assign(timestamp=day.timestamp + pd.Timedelta(seconds=1))]),
    "one item": lambda day: day.assign(item_id="broken"),
    "shuffled sessions": lambda day: day.assign(session_id=np.random.default_rng(0).permutation(day.session_id)),
    "a wrong month": lambda day: day.assign(timestamp=day.timestamp + pd.Timedelta(days=30)),
}
ODD_BUT_SOUND = {
    "a sale": lambda day: day.assign(
        item_id=day.item_id.where(day.index % 5 > 1, "skis-" + (day.index % 3).astype(str))
    ),
    "a new catalogue": lambda day: day.assign(item_id=day.item_id.str.replace(r"^([b-r])", r"new \1", regex=True)),
    "a quiet day": lambda day: day[day.session_id % 3 == 0],
    "a stray clock": lambda day: pd.concat([day, day.tail(1).assign(timestamp=pd.Timestamp("2026-03-12"))]),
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
    log["event"] = np.where(log.session_id % 3 == 0, "view", "cart")
    day = (log.timestamp - log.timestamp.min()).dt.days
    log.loc[(log.item_id == "maps-2") & (day < 2), "item_id"] = "gone"
    log.loc[(log.item_id == "maps-2") & (day >= 12), "item_id"] = "new"
    return log[day < 10], log[day.between(10, 11)], log[day >= 12]


@pytest.fixture(scope="module")
def live(tmp_path_factory, days, transitions):
    return start(tmp_path_factory.mktemp("daily"), SHOP, days[0])


@pytest.fixture
def folder(live, tmp_path):
    return shutil.copytree(live, tmp_path / "moved")


def test_a_file_loaded_twice_and_a_few_new_events_are_nothing_to_do(folder, days):
    shutil.copy(folder / "days/old.csv", folder / "days/again.csv")
    days[1][:20].to_csv(folder / "days/few.csv", index=False)
    with pytest.raises(UpToDateError, match="Version 1 stays live"):
        run(folder)
    assert plan(folder, "model.epochs=5").case == "other_settings"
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
    assert (versions(folder / "run/serving"), plan(folder).case) == ([1], "nothing_new")
    assert json.loads((folder / "run/metrics.json").read_text())["version"] is None
    accepted = plan(folder, "gate.accept_events=true").learnt
    assert (accepted.events, accepted.is_warm) == (len(days[0]) + len(bad), False)

    days[2].to_csv(folder / "days/last.csv", index=False)
    assert plan(folder).learnt.events == len(days[0]) + len(days[2])
    days[1].to_csv(folder / "days/next.csv", index=False)
    assert plan(folder).learnt.events == sum(map(len, days))


@pytest.mark.parametrize("change", ODD_BUT_SOUND)
def test_a_day_that_is_only_different_counts_and_so_does_the_next(folder, days, change):
    (odd := ODD_BUT_SOUND[change](days[1])).to_csv(folder / "days/next.csv", index=False)
    sound_events = len(days[0]) + len(odd) - (change == "a stray clock")
    assert (plan(folder).action, plan(folder).learnt.events) == ("warm start", sound_events)
    days[2].to_csv(folder / "days/last.csv", index=False)
    assert plan(folder).learnt.events == sound_events + len(days[2])


def test_where_items_go_out_of_date_one_bad_day_does_not_take_the_next_ones_with_it():
    """A hundred items come out each day, and nearly all clicks are on the newest."""
    log = shop_log(sessions=14_000, items=100).to_pandas()
    day = (log.timestamp - log.timestamp.min()).dt.days
    age = np.random.default_rng(0).choice([0, 1, 3], log.session_id.max() + 1, p=[0.9, 0.099, 0.001])[log.session_id]
    log["item_id"] += "/" + (day - age).astype(str)
    log["item_id"] = log.item_id.mask(day.between(9, 10), "sku:" + log.item_id)
    read = read_log(log[day < 14])
    start, ids = read.times.min(), read.all_sessions.ids
    site = Site(np.zeros(len(ids), bool), None, {}, GateSettings().suspect_share)
    spans = suspect_spans(Trail.of(read.all_sessions), ids, start + 9 * DAY, [], site)
    assert [round((span.first - start) / DAY) for span in spans] == [9, 10]


def test_a_clock_that_is_ahead_for_part_of_the_traffic_holds_up_no_day(folder, days):
    is_fast = days[1].session_id % 5 < 2
    days[1].assign(timestamp=days[1].timestamp + is_fast * pd.Timedelta(days=5)).to_csv(folder / "days/next.csv")
    assert (plan(folder).action, plan(folder).learnt.events) == ("warm start", len(days[0]) + (~is_fast).sum())
    days[2].to_csv(folder / "days/last.csv", index=False)
    assert plan(folder).learnt.last_time == days[2].timestamp.max().value // 1000


def test_a_leap_that_passed_for_an_outage_is_undone_when_the_right_days_go_on(folder, days):
    days[1].assign(timestamp=days[1].timestamp + pd.Timedelta(days=6)).to_csv(folder / "days/next.csv", index=False)
    manifest, after_the_outage = read_manifest(served := folder / "run/serving/1"), plan(folder)
    assert after_the_outage.action == "warm start"
    write_manifest(served, manifest | {"learnt": asdict(after_the_outage.learnt)})
    days[2].to_csv(folder / "days/last.csv", index=False)
    assert (plan(folder).case, plan(folder).learnt.events) == ("mended_clock", len(days[0]) + len(days[2]))


def test_a_span_is_reported_once_although_the_window_moves(folder, days):
    SPOILERS["shuffled items"](days[1]).to_csv(folder / "days/next.csv", index=False)
    with pytest.raises(ModelRefusedError):
        run(folder)
    days[0][1000:].to_csv(folder / "days/old.csv", index=False)
    assert plan(folder).case == "nothing_new"


def test_old_events_with_new_times_are_set_aside(folder, days):
    last_days = days[0][days[0].timestamp > days[0].timestamp.max() - pd.Timedelta(days=2)]
    again = last_days.assign(session_id=-last_days.session_id, timestamp=last_days.timestamp + pd.Timedelta(days=2))
    again.to_csv(folder / "days/next.csv", index=False)
    with pytest.raises(ModelRefusedError, match="copy earlier ones"):
        run(folder)


def test_a_window_of_one_day_is_judged_by_the_record(folder, days):
    days[1].to_csv(folder / "days/old.csv", index=False)
    assert plan(folder).case == "new_events"
    for spoiler in ("shuffled items", "changed ids"):
        SPOILERS[spoiler](days[1]).to_csv(folder / "days/old.csv", index=False)
        with pytest.raises(ModelRefusedError, match="suspect"):
            run(folder)


def renamed(log):
    return log.assign(session_id=-log.session_id)


# By name: the log, made of the live model's ten days and the next two, and the settings.
FOUND = {
    "suspect_events": (lambda old, new: [old, SPOILERS["shuffled items"](new)], []),
    "nothing_new": (lambda old, _: [old[2000:]], ["gate.suspect_share=0.6"]),
    "accepted_new_events": (lambda old, new: [old, new], ["gate.accept_events=true"]),
    "accepted": (lambda old, _: [old[:2000]], ["gate.accept_events=true"]),
    "mended_clock": (lambda old, _: [old[:-1]], []),
    "other_ids": (lambda old, new: [SPOILERS["changed ids"](pd.concat([old, new]))], []),
    "other_reading": (lambda old, _: [old], ["data.event_types=view"]),
    "new_events": (lambda old, new: [old[2000:], new], []),
    "new_events_other_model": (lambda old, new: [old, new], ["model.epochs=2"]),
    "other_settings": (lambda old, _: [old], ["gate.min_lift=0.01"]),
    "cut_short": (lambda old, _: [old[:4000]], []),
    "lost_half": (lambda old, _: [old[old.session_id % 3 == old.session_id.iloc[-1] % 3]], []),
    "doubled": (lambda old, _: [old, renamed(old)], []),
    "other_past": (lambda old, _: [old[old.session_id != 500]], []),
}


@pytest.mark.parametrize("name", [case.name for case in cases.CASES if case is not cases.ROLLED_BACK])
def test_each_case_of_the_table(folder, days, name):
    parts, settings = FOUND[name]
    pd.concat(parts(*days[:2])).to_csv(folder / "days/old.csv", index=False)
    assert plan(folder, *settings).case == name


@pytest.mark.parametrize("first_row", [0, 2000])
def test_a_folder_whose_record_ends_with_a_wrong_clock_recovers(folder, days, first_row):
    manifest = read_manifest(served := folder / "run/serving/1")
    learnt = {name: manifest["learnt"][name] for name in ("digest", "events", "first_time", "last_time")}
    learnt["last_time"] += 365 * 86_400 * 10**6
    write_manifest(served, manifest | {"learnt": learnt, "validation": manifest["validation"] | {"predictions": 1}})
    pd.concat([days[0][first_row:], days[1]]).to_csv(folder / "days/old.csv", index=False)
    SPOILERS["shuffled items"](days[2]).to_csv(folder / "days/last.csv", index=False)
    recovery = plan(folder)
    assert (recovery.action, recovery.recorded) == ("from scratch", None)
    assert recovery.learnt.last_time < days[2].timestamp.median().value // 1000


def test_a_setting_that_is_newer_than_the_live_model_costs_no_warm_start(folder, days):
    manifest = read_manifest(served := folder / "run/serving/1")
    for section, name in (("model", "max_clicks"), ("data", "missing_ids"), ("gate", "max_drop")):
        del manifest["config"][section][name]
    write_manifest(served, manifest)
    assert plan(folder).case == "nothing_new"
    days[1].to_csv(folder / "days/next.csv", index=False)
    assert plan(folder).action == "warm start"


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
    outcome = run(folder, "model.max_clicks=100", "gate.min_lift=-1")
    [objection] = outcome.objections
    assert "recorded for the live model" in objection


def test_a_good_day_after_a_bad_one_goes_on_from_the_live_model(folder, days):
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

    # Its file is mended after a later day has been learnt.
    later = renamed(days[2]).assign(timestamp=days[2].timestamp + pd.Timedelta(days=2))
    later["timestamp"] += pd.to_timedelta(later.groupby("session_id").cumcount(), "s")
    later.to_csv(folder / "days/later.csv", index=False)
    without_it = plan(folder).fresh_targets
    days[1].to_csv(folder / "days/next.csv", index=False)
    assert plan(folder).fresh_targets > without_it + len(days[1]) / 2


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
