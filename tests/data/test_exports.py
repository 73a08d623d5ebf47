"""Analytics exports through their files in configs/, on rows written here after each publisher's schema."""

import gzip
import json
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from tfseq import InputError, read_log
from tfseq.config import load_config
from tfseq.workflows.steps.inputs import load_events, summarise

T = 1_700_000_000
# Visitor, item and time. The two visitors' sessions begin in the same second, and only the first has logged in.
VIEWS = [("7", "2", T + 9), ("8", "3", T + 1), ("7", "1", T), ("8", "1", T + 5)]
SESSIONS = [["1", "2"], ["3", "1"]]
PRODUCTS = "contexts_com_snowplowanalytics_snowplow_ecommerce_product_1"
ACTION = "unstruct_event_com_snowplowanalytics_snowplow_ecommerce_snowplow_ecommerce_action_1"


def stamp(time, pattern="%Y-%m-%d %H:%M:%S.%f"):
    return datetime.fromtimestamp(time, UTC).strftime(pattern)


def login(visitor):
    return "member" if visitor == "7" else None


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def ga4(visitor, item, time, name="view_item"):
    parameters = [
        {"key": "ga_session_number", "value": {"int_value": time}},
        {"key": "ga_session_id", "value": {"int_value": T}},
    ]
    ids = {"user_id": login(visitor), "user_pseudo_id": f"{visitor}.17"}
    times = {"event_date": "20231114", "event_timestamp": time * 10**6}
    return ids | times | {"event_name": name, "event_params": parameters, "items": [{"item_id": item}]}


def snowplow(visitor, item, time, action="product_view"):
    ids = {"user_id": login(visitor), "domain_userid": visitor, "domain_sessionid": f"s{visitor}"}
    return ids | {"derived_tstamp": stamp(time), ACTION: {"type": action}, PRODUCTS: [{"id": item, "price": 2}]}


def segment(visitor, item, time):
    ids = {"userId": login(visitor), "anonymousId": visitor, "timestamp": stamp(time, "%Y-%m-%dT%H:%M:%S.000Z")}
    return ids | {"type": "track", "event": "Product Viewed", "properties": {"product_id": item, "sku": "x"}}


def amplitude(visitor, item, time, session=1000 * T):
    ids = {"user_id": login(visitor), "amplitude_id": int(visitor), "session_id": session}
    return ids | {"event_time": stamp(time), "event_type": "Product Viewed", "event_properties": {"product_id": item}}


def as_parquet(records):
    sink = pa.BufferOutputStream()
    parquet.write_table(pa.Table.from_pylist(records), sink)
    return sink.getvalue().to_pybytes()


def as_warehouse_csv(records):
    frame = pd.DataFrame(records)
    for name in (ACTION, PRODUCTS):
        frame[name] = frame[name].map(lambda value: json.dumps(value, indent=2))
    return frame.rename(columns=str.upper).to_csv(index=False).encode()


def table(header, row):
    return (header + "".join(row.format(*view) for view in VIEWS)).encode()


GA4 = [*(ga4(*view) for view in VIEWS), ga4("7", "(not set)", T + 2), ga4("7", "9", T + 3, "add_to_cart")]
SNOWPLOW = [*(snowplow(*view) for view in VIEWS), snowplow("7", "9", T + 3, "list_view")]
PAGE_CALL = {"anonymousId": "7", "timestamp": stamp(T), "type": "page", "properties": {}}
EXPORTS = [
    ("ga4", {"events_20231114.json": lines(GA4)}),
    ("ga4", {"events_20231114.parquet": as_parquet(GA4)}),
    ("snowplow", {"events.json": lines(SNOWPLOW)}),
    ("snowplow", {"events.csv": as_warehouse_csv(SNOWPLOW)}),
    ("segment", {"segment-logs/1": lines([PAGE_CALL]), "segment-logs/2": lines(segment(*view) for view in VIEWS)}),
    ("amplitude", {"1/1_2023-11-14_22#0.json.gz": gzip.compress(lines(amplitude(*view) for view in VIEWS))}),
    ("amplitude", {"1/outside_sessions.json.gz": gzip.compress(lines(amplitude(*view, -1) for view in VIEWS))}),
]
WITH_ITEMS = {
    "personalize": {
        "interactions.csv": table("USER_ID,ITEM_ID,TIMESTAMP,EVENT_TYPE\n", "{},{},{},View\n"),
        "items.csv": f"ITEM_ID,CATEGORY_L1,CREATION_TIMESTAMP,PRODUCT_DESCRIPTION\n1,a,{T},A\n2,b,{T},".encode(),
    },
    "movielens": {
        "ratings.csv": table("userId,movieId,rating,timestamp\n", "{},{},3.5,{}\n"),
        "movies.csv": 'movieId,title,genres\n1,"Café, The (1995)",A|B\n2,Two (1996),A\n'.encode(),
    },
    "movielens-1m": {
        "ratings.dat": table("", "{}::{}::3::{}\n"),
        "movies.dat": '1::"Café" Cats, The (1995)::A|B|C\n2::Two: More (1996)::A\n'.encode("latin-1"),
    },
}


def beside_its_config(folder, name, files):
    for file, content in files.items():
        (folder / file).parent.mkdir(exist_ok=True)
        (folder / file).write_bytes(content)
    (folder / "c.yaml").write_text((Path(__file__).parents[2] / f"configs/{name}.yaml").read_text())
    return folder / "c.yaml"


@pytest.mark.parametrize(("name", "files"), EXPORTS, ids=[name for name, _ in EXPORTS])
def test_an_export_through_its_config(tmp_path, name, files):
    log = load_events(load_config(beside_its_config(tmp_path, name, files)))
    assert log.all_sessions.to_lists().to_pylist() == SESSIONS


@pytest.mark.parametrize("name", WITH_ITEMS)
def test_a_data_set_and_its_items_through_their_config(tmp_path, name):
    config = beside_its_config(tmp_path, name, WITH_ITEMS[name])
    assert load_events(load_config(config)).all_sessions.to_lists().to_pylist() == SESSIONS
    items = list(WITH_ITEMS[name])[1]
    catalogue = summarise(load_config(config, ["model.type=rare", f"data.articles={items}"])).catalogue
    assert catalogue.articles == 2
    assert "category" in catalogue.columns


def test_without_a_config_the_visitor_is_chosen_over_the_login(tmp_path):
    (tmp_path / "log.json").write_bytes(lines(ga4(*view) for view in VIEWS))
    log = read_log(tmp_path / "log.json")
    assert log.all_sessions.to_lists().to_pylist() == SESSIONS
    assert not log.summary.dropped


def test_a_named_value_may_come_late_but_must_come(tmp_path):
    (tmp_path / "log.json").write_bytes(lines([*[PAGE_CALL] * 1000, *(segment(*view) for view in VIEWS)]))
    log = read_log(tmp_path / "log.json", columns={"item": "properties.product_id"})
    assert log.all_sessions.to_lists().to_pylist() == SESSIONS
    with pytest.raises(InputError, match=r"no column 'properties\.ean'"):
        read_log(tmp_path / "log.json", columns={"item": "properties.ean"})
