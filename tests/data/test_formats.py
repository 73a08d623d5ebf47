"""The public formats through their files in configs/, on samples written here; and JSON Lines."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfseq import InputError, read_log
from tfseq.config import load_config
from tfseq.data.reading import ordering
from tfseq.data.reading.articles import load_articles
from tfseq.data.reading.ids import PLACEHOLDERS
from tfseq.data.reading.load import stream_histories
from tfseq.data.settings import LogSettings, NewsSettings
from tfseq.workflows.steps.inputs import load_events, summarise

T = 1_700_000_000
# Each holds the sessions 1, 2 and 3, 1, out of order, and often a row that does not count.
SAMPLES = {
    "yoochoose": {
        "yoochoose-clicks.dat": "8,2014-04-07T10:00:00.100Z,3,0\n7,2014-04-06T10:00:00.900Z,2,S\n"
        "7,2014-04-06T10:00:00.200Z,1,0\n8,2014-04-07T10:01:00.000Z,1,0\n"
    },
    "diginetica": {
        "train-item-views.csv": "session_id;user_id;item_id;timeframe;eventdate\n7;NA;2;1000;2016-05-09\n"
        "7;NA;1;90;2016-05-09\n8;NA;3;5;2016-05-10\n8;NA;1;6;2016-05-10\n"
    },
    "retailrocket": {
        "events.csv": f"timestamp,visitorid,event,itemid,transactionid\n{T}500,7,view,2,\n{T}100,7,view,1,\n"
        f"{T}900,7,addtocart,2,\n{T + 9000}000,7,view,3,\n{T + 9001}000,7,view,1,\n"
    },
    "rees46": {
        "2019-Oct.csv": "event_time,event_type,product_id,category_id,category_code,brand,price,user_id,user_session\n"
        + "".join(
            f"2019-10-01 00:00:0{second} UTC,{kind},{item},5,,,9.5,4,{session}\n"
            for second, kind, item, session in zip(
                "21345", ["view", "view", "cart", "view", "view"], "21231", "aaabb", strict=True
            )
        )
    },
    "otto": {
        "train.jsonl": "".join(
            json.dumps({"session": session, "events": [{"aid": a, "ts": 1000 * (T + t), "type": k} for a, t, k in own]})
            + "\n"
            for session, own in enumerate(
                [[(3, 5, "clicks"), (1, 6, "clicks")], [(1, 1, "clicks"), (1, 2, "carts"), (2, 3, "clicks")]]
            )
        )
    },
    "recbole": {
        "ml.inter": "user_id:token\titem_id:token\trating:float\ttimestamp:float\n"
        f"7\t2\t3\t{T + 1}\n7\t1\t5\t{T}\n8\t3\t1\t{T + 2}\n8\t1\t1\t{T + 3}\n"
    },
    "mind": {
        "behaviors.tsv": "1\tU7\t11/12/2019 2:14:46 PM\t1 2\t3-1 4-0\n2\tU8\t11/11/2019 2:00:00 PM\t3 1\t2-1\n"
        "3\tU7\t11/13/2019 2:14:46 PM\t1 2\t4-1\n4\tU9\t11/13/2019 2:14:46 PM\t\t4-1\n",
        "news.tsv": "".join(f'{item}\tnews\tus\t"Quoted title\tText\turl\t[]\t[]\n' for item in "123"),
    },
    "ebnerd": {
        "train/history.parquet": pd.DataFrame(
            {
                "user_id": [8, 7],
                "impression_time_fixed": [[datetime(2023, 5, day) for day in days] for days in ((3, 4), (1, 2))],
                "article_id_fixed": [[3, 1], [1, 2]],
            }
        ),
        "articles.parquet": pd.DataFrame(
            {"article_id": [1, 2, 3], "title": "Titel", "subtitle": "Tekst", "body": "Mere", "category": 9}
            | {"last_modified_time": datetime(2023, 6, 1), "published_time": datetime(2023, 4, 30)}
        ),
    },
    "newsreel": {
        "newsreel_idomaar.txt": "".join(
            f'impression\t9\t{T + second}000\t{{"recs": [1]}}\t{{"userID":{user}, "itemID":{item}, "domainID":596}}\t\n'
            for second, user, item in [(1, 7, 2), (0, 7, 1), (2, 8, 3), (3, 8, 1), (4, 0, 3), (5, 8, 0)]
        )
    },
}


def lists(log):
    return log.all_sessions.to_lists().to_pylist()


@pytest.mark.parametrize("name", SAMPLES)
def test_a_public_format_through_its_config(tmp_path, name):
    (config := tmp_path / "c.yaml").write_text((Path(__file__).parents[2] / f"configs/{name}.yaml").read_text())
    for file, content in SAMPLES[name].items():
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).write_bytes(content.encode() if isinstance(content, str) else content.to_parquet())
    assert lists(load_events(load_config(config))) == [["1", "2"], ["3", "1"]]
    assert "unknown_article" not in summarise(load_config(config)).dropped


def read(tmp_path, text, **settings):
    (tmp_path / "log.txt").write_bytes(text.encode())
    return read_log(tmp_path / "log.txt", **settings)


ids = st.text(st.characters(exclude_categories=["C", "Z"], include_characters='"\\,;\n'), min_size=1, max_size=4)
ids = ids.filter(lambda item: item not in PLACEHOLDERS and not item.endswith("0"))
events = st.lists(st.tuples(st.integers(1, 3), ids, st.integers(T, T + 99)), min_size=1, unique_by=lambda row: row[2])


@given(events, st.sampled_from([",", ";", "|", "lines", "nested", "array", "polars"]))
def test_any_ids_come_back_from_any_kind_of_file(tmp_path_factory, rows, kind):
    frame = pd.DataFrame(rows, columns=["Session ID", "product_id", "TIMESTAMP"])
    if kind == "nested":
        own = [
            {"sid": int(key), "a/b": part.to_dict("records")} for key, part in frame.groupby(frame.pop("Session ID"))
        ]
        text = "Export, 2024\r\n" + "\r\n\r\n".join(map(json.dumps, own))
    elif kind in ("lines", "array"):
        text = "\ufeff" + frame.to_json(orient="records", lines=kind == "lines")
    else:
        text = frame.to_csv(sep=kind[0], index=False)
    log = read_log(pl.from_pandas(frame)) if kind == "polars" else read(tmp_path_factory.mktemp("any"), text)
    expected = {}
    for session, item, _ in sorted(rows, key=lambda row: row[2]):
        expected.setdefault(session, []).append(item)
    assert lists(log) == list(expected.values())


def test_json_values_are_read_as_a_csv_files_are(tmp_path):
    rows = [{"session": 1, "item": 7, "time": "01/02/2024"}, {"session": "1", "item": "007", "time": "02/01/2024"}]
    text = "".join(json.dumps(row) + "\n" for row in rows)
    with pytest.raises(InputError, match="day or the month"):
        read(tmp_path, text)
    log = read(tmp_path, text + '{"session": 1, "item"\n', time_format="%d/%m/%Y", max_unreadable_share=0.5)
    assert lists(log) == [["007", "7"]]
    assert log.summary.dropped == {"malformed_row": 1}
    assert log.times[0] == datetime(2024, 1, 2, tzinfo=UTC).timestamp() * 1e6
    (tmp_path / "a.jsonl").write_text('{"id": 7, "meta": {"title": "Seven"}}')
    assert load_articles(tmp_path / "a.jsonl", NewsSettings())[0].texts.to_pylist() == ["Seven"]


def test_an_event_that_lacks_a_field_shifts_no_other(tmp_path):
    text = '{"session": 1, "events": [{"item": "a"}, {"item": "b", "ts": 2}, {"ts": 3}, {"item": "d", "ts": 1}]}'
    log = read(tmp_path, text)
    assert lists(log) == [["d", "b"]]
    assert log.summary.dropped == {"no_item": 1, "no_time": 1}
    with pytest.raises(InputError, match="one value for each item"):
        read(tmp_path, '{"session": 1, "item": ["a", "b"], "time": [1]}')


def test_event_types_and_missing_ids_stay_text(tmp_path):
    text = "user,item,time,event\nu,a,1,Vi'ew\nu,b,2,buy\nNA,c,3,vi'ew\nu,'),4,vi'ew\n"
    log = read(tmp_path, text, event_types="vi'ew", missing_ids=["')"])
    assert lists(log) == [["a"]]
    assert log.summary.events == 4
    with pytest.raises(InputError, match=r"data\.event_types.*such as .*'buy'"):
        read(tmp_path, text, event_types="click")


@given(
    st.lists(
        st.tuples(st.sampled_from("uvwx"), st.sampled_from("ab"), st.integers(0, 30)),
        min_size=1,
        max_size=40,
        unique_by=lambda row: row[2],
    ),
    st.integers(1, 6),
)
def test_a_log_streamed_in_any_parts_gives_each_users_newest_session(rows, size):
    frame = pd.DataFrame([(user, item, T + 600 * step) for user, item, step in rows], columns=["user", "item", "time"])
    log = read_log(frame)
    with pytest.MonkeyPatch.context() as patch:
        whole = ordering.batches_of
        patch.setattr(
            ordering, "batches_of", lambda rows: (b[n : n + size] for b in whole(rows) for n in range(0, len(b), size))
        )
        parts = list(stream_histories(frame, LogSettings(), by_reader=False, spans_visits=False))
    streamed = [
        pair for names, own in parts for pair in zip(names.to_pylist(), own.to_lists().to_pylist(), strict=True)
    ]
    assert sorted(streamed) == sorted(dict(zip(log.names.to_pylist(), lists(log), strict=True)).items())
