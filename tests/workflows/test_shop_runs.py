"""A shop with a catalogue, event types and users: planned, trained, continued, refreshed and compared."""

import json
import re
import shutil
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tfseq import InputError, Recommender, read_log
from tfseq.config import load_config
from tfseq.export.versions import read_manifest
from tfseq.workflows.steps.prepare import prepare
from tfseq.workflows.store.live import Live

MODEL = "{units: 16, batch_size: 16, n_sample: 32, gradient_steps: 1, epochs: 4, rerank: false, max_history: 20}"
CONFIG = f"""
model: {MODEL}
data: {{events: "clicks*.csv", items: items.csv}}
gate: {{goal: Purchase}}
output: run
"""
FIRST_NEW_DAY = pd.Timestamp("2025-03-17")


@pytest.fixture(scope="module")
def tables(full_shop):
    """The old events, the new ones and the catalogue. One item has no row, and two have no price."""
    events = full_shop[0].to_pandas()
    items = full_shop[1].to_pandas()
    items.loc[:1, "price"] = None
    is_new = events.timestamp >= FIRST_NEW_DAY
    return events[~is_new], events[is_new], items[items.item_id != "maps-1"]


@pytest.fixture(scope="module")
def first_run(once, tables, command):
    """The folder of a `tfseq demo` without TFX on the old events, with what that printed in .said."""

    def run_demo(folder):
        made_up = [pa.Table.from_pandas(table, preserve_index=False) for table in (tables[0], tables[2])]
        with pytest.MonkeyPatch.context() as patch:
            patch.setitem(sys.modules, "tfx", None)
            patch.setattr("tfseq.data.demo.full_shop", lambda: made_up)
            result = command("demo", "-o", folder, "--set", f"model={MODEL}", "--set", "gate.goal=purchase")
        assert result.returncode == 0, result.stderr
        (folder / ".said").write_text(result.stdout)
        (folder / "config.yaml").write_text(CONFIG)

    return once("shop_demo", run_demo)


@pytest.fixture
def config(first_run, tmp_path):
    return shutil.copytree(first_run, tmp_path / "shop") / "config.yaml"


def add_events(config, events):
    events.to_csv(config.with_name("clicks-new.csv"), index=False)


def offered(config, **rules):
    return Recommender.load(config.parent / "run").recommend(["tents-1"], 1000, **rules).items


def test_without_tfx_the_demo_takes_the_train_route_and_shows_titles_and_rules(first_run, tables):
    said = (first_run / ".said").read_text()
    assert "TFX is not installed" in said
    assert re.search(r"after tents-3 \(\w+ \w+ tent, \w+\):\s+tents-\d+ +\w+ \w+ tent", said)
    shown = tables[2].set_index("item_id").loc[[line.split()[0] for line in said.splitlines()[-5:]]]
    assert shown.price.max() <= 100
    assert set(shown.in_stock) == {"yes"}


def test_people_see_counts_goals_and_titles(first_run, full_shop):
    clicked = set(pd.read_csv(first_run / "clicks.csv").item_id)
    unclicked = len(full_shop[1]) - len(clicked)
    said = (first_run / ".said").read_text()
    assert f"119 rows, {unclicked} of them without clicks; 1 items without a row; empty fields: 2 in 'price'" in said
    metrics = json.loads((first_run / "run/metrics.json").read_text())
    validation = metrics["validation"]
    assert validation["figures"]["model"]["mrr"] == validation["slices"]["goal: purchase"]["figures"]["model"]["mrr"]
    titles = dict(zip(full_shop[1]["item_id"].to_pylist(), full_shop[1]["title"].to_pylist(), strict=True))
    report = (first_run / "run/report.html").read_text()
    for text in ("goal: cart", "events of the type"):
        assert text in said
        assert text in report
    assert titles[metrics["samples"][0]["items"][0][0]] in report
    assert set(Live.of(load_config(first_run / "config.yaml")).item_ids.to_pylist()) <= clicked


@pytest.mark.parametrize(
    ("setting", "case"),
    [
        ("upkeep.keep_versions=5", "new_events"),
        ("data.items=null", "new_events_other_model"),
        ("gate.goal=cart", "new_events_other_model"),
    ],
)
def test_other_inputs_or_another_goal_forbid_a_warm_start(config, tables, setting, case):
    add_events(config, tables[1])
    assert prepare(load_config(config, [setting])).plan.case == case


def test_a_new_event_type_forbids_a_warm_start_and_another_goal_has_no_recorded_rival(config, tables):
    assert prepare(load_config(config, ["gate.goal=cart"])).plan.rival is None
    later = tables[1].copy()
    later.loc[later.index[::20], "event_type"] = "wish"
    add_events(config, later)
    assert prepare(load_config(config)).plan.case == "new_events_other_model"


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("gate.goal=buy", "'view', 'cart'"),
        ("data.item_columns.id=brand", "shares no id"),
        ("data.attribute_columns=[prize]", "no column 'prize'"),
    ],
)
def test_bad_settings_are_refused_before_training(config, setting, cause):
    with pytest.raises(InputError, match=cause):
        prepare(load_config(config, [setting]))


def test_a_warm_start_a_comparison_and_a_refresh(config, tables, command):
    folder = config.parent
    add_events(config, tables[1])
    result = command("train", config)
    assert read_manifest(folder / "run/serving/2")["learnt"]["is_warm"], result.stderr

    judged = json.loads((folder / "run/metrics.json").read_text())["validation"]["figures"]
    compared = json.loads(command("evaluate", config, "--against", "1", "--json").stdout)
    lead = compared["comparison"]["differences"]["mrr"]
    assert lead["mean"] == pytest.approx(judged["model"]["mrr"] - judged["live"]["mrr"])
    assert lead["low"] < lead["mean"] < lead["high"]

    (folder / "changed.csv").write_text(
        'sku;price;in_stock;category\nnew-tent;"0,50";yes;Camping > Tents\ntents-2;0,75;no;\n'
    )
    assert "1 new rows" in command("refresh", config, "--items", folder / "changed.csv").stdout
    assert set(offered(config, where={"price": {"max": 1}, "category": "Tents"})) == {"new-tent", "tents-2"}
    assert "tfseq refresh" in command("train", config).stdout


def test_a_model_that_has_learnt_from_the_events_is_not_compared(config, command):
    other = shutil.copytree(config.parent / "run", config.parent / "other")
    shutil.rmtree(other / "models")
    result = command("evaluate", config, "--against", other)
    assert (result.returncode, "has learnt from events up to" in result.stderr) == (2, True), result.stderr


def test_a_broken_feed_is_not_served(config, command):
    items = pd.read_csv(config.parent / "items.csv")
    items.drop(columns="in_stock").to_csv(config.parent / "items.csv", index=False)
    result = command("refresh", config)
    assert (result.returncode, "nothing in 'in_stock'" in result.stderr) == (3, True), result.stderr
    assert not (config.parent / "run/serving/2").exists()


def test_test_events_have_their_users_earlier_events_as_context():
    def log_of(rows):
        frame = pd.DataFrame(rows, columns=["session", "user", "item", "time"])
        return read_log(frame.assign(time=1_700_000_000 + 3600 * frame.time))

    past = log_of([(1, "ann", "a", 0), (2, "bo", "b", 1), (3, None, "c", 2), (4, "bo", "d", 7), (5, "cy", "e", 8)])
    test = log_of([(6, "bo", "f", 3), (7, None, "g", 4), (7, None, "h", 5), (8, "ann", "a", 9), (9, "di", "i", 9)])
    histories = test.histories_after(past)
    assert histories.to_lists().to_pylist() == [["b", "f"], ["g", "h"], ["a", "a"]]
    assert (histories.context.tolist(), histories.users) == ([1, 1, 1], None)


def test_a_log_of_single_purchases_has_targets_to_judge_by(config, tables):
    events = tables[0].drop_duplicates("session_id")
    events.drop(columns="event_type").to_csv(config.with_name("clicks.csv"), index=False)
    prepared = prepare(load_config(config, ["gate.goal=null", "output=other"]))
    returns = len(events) - events.user_id.nunique()
    assert prepared.facts.train_clicks + prepared.facts.validation_clicks == returns
    assert prepared.facts.validation_clicks == pytest.approx(min(200, returns / 3), abs=2)
    assert np.sum(events.user_id.value_counts() == 1) == prepared.facts.log.dropped["single_click_session"]
