import json

import pandas as pd
import pytest

from tfseq import read_log
from tfseq.data.demo import shop_log
from tfseq.workflows.steps import drift

LOG = shop_log(sessions=1500, items=600).to_pandas().assign(price=1)
IS_OLD = LOG.timestamp.lt(LOG.timestamp.quantile(0.7))
CHANGES = {
    "": lambda day: day,
    "schema, column 'price': it is missing": lambda day: day.drop(columns="price"),
    "schema, column 'brand': it is new": lambda day: day.assign(brand="x"),
    "drift, clicks a session": lambda day: day.assign(session_id=day.session_id // 3 + 10_000),
    "drift, events a day": lambda day: day[day.session_id % 5 == 0],
    "drift, item 'sale'": lambda day: day.assign(item_id=day.item_id.where(day.index % 4 > 0, "sale")),
    "drift, the most clicked items": lambda day: day.assign(item_id="sku:" + day.item_id),
    "drift, rows dropped as no_item": lambda day: pd.concat([day, day[:600].assign(item_id=None)]),
}


@pytest.mark.parametrize("name", CHANGES)
def test_each_change_is_named_and_no_other(tmp_path, name):
    LOG[IS_OLD].to_csv(tmp_path / "1.csv", index=False)
    old = read_log(tmp_path)
    CHANGES[name](LOG[~IS_OLD]).to_csv(tmp_path / "2.csv", index=False)
    log = read_log(tmp_path)
    recorded = json.loads(json.dumps(drift.profile_of(old, has_lasting_items=True)))
    found = drift.anomalies(
        recorded, log.where(log.times > old.times.max(), "too_few_to_judge"), has_lasting_items=True
    )
    assert [anomaly[: len(name)] for anomaly in found] == [name] * bool(name)
