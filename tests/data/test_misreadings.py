"""Ordinary logs and catalogues that invite a wrong reading. Each is read right, or refused with its cause."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfseq import InputError, read_log
from tfseq.cli.options import config_for_log
from tfseq.data.reading.articles import load_articles
from tfseq.data.reading.copies import is_copy_in_coarse_log
from tfseq.data.reading.id_lists import read_ids
from tfseq.data.sessions import Sessions
from tfseq.data.settings import LogSettings, NewsSettings
from tfseq.data.times import DAY
from tfseq.workflows.steps.inputs import summarise

T = 1_709_280_000  # 2024-03-01 08:00
SESSIONS = [[str(100 + (session + step) % 5) for step in range(3)] for session in range(6)]


def clean():
    """Six users with a session of three clicks each, on five items."""
    rows = [
        (f"u{number}", item, T + 4000 * number + 60 * step)
        for number, items in enumerate(SESSIONS)
        for step, item in enumerate(items)
    ]
    return pd.DataFrame(rows, columns=["user", "item", "time"])


def saved(tmp_path, content, name="log.csv"):
    (tmp_path / name).write_text(content if isinstance(content, str) else content.to_csv(index=False))
    return tmp_path / name


def lists(log):
    return log.all_sessions.to_lists().to_pylist()


def test_placeholders_are_no_items_unless_they_are_called_real(tmp_path):
    placeholders = ["NULL", "(not set)", "undefined", "null", "\\N", "None"]
    file = saved(tmp_path, pd.concat([clean(), clean()[::3].assign(item=placeholders)]))
    log = read_log(file)
    assert lists(log) == SESSIONS
    assert log.summary.dropped == {"no_item": 6}
    assert read_log(file, real_ids=["None"]).summary.items == 6


def test_a_log_whose_newest_events_all_lack_an_item_is_refused():
    broken = pd.DataFrame({"user": "u9", "item": "undefined", "time": T + 50_000 + np.arange(100)})
    with pytest.raises(InputError, match="newest 100 events have no item"):
        read_log(pd.concat([clean(), broken]))
    assert lists(read_log(pd.concat([clean(), broken.assign(time=T)]))) == SESSIONS


@pytest.mark.parametrize("placeholder", ["-1", "undefined", -1.0])
def test_events_without_a_session_are_their_users_cut_at_pauses(tmp_path, placeholder):
    frame = clean().assign(session=[1] * 3 + [2] * 3 + [placeholder] * 12).replace({"user": {"u5": "u4"}})
    frame.loc[0, "time"] -= 4000  # a pause does not cut a session that has an id
    log = read_log(saved(tmp_path, frame), columns={"session": "session"})
    assert lists(log) == SESSIONS
    assert log.summary.sessions == 6


def test_a_day_that_pandas_wrote_as_floats_has_the_same_ids(tmp_path):
    frame = clean().assign(user=lambda frame: frame.user.str[1:])
    saved(tmp_path, frame[:8], "1.csv")
    saved(tmp_path, frame[8:].astype({"user": float, "item": float}), "2.csv")
    assert read_log(tmp_path).digest() == read_log(frame).digest()


def test_floats_in_a_catalogue(tmp_path):
    articles, dropped = load_articles(saved(tmp_path, "id,title\n101.0,a\nNULL,b\n"), NewsSettings())
    assert articles.ids.to_pylist() == ["101"]
    assert dropped == {"no_article_id": 1}


def test_a_block_list_whose_id_column_is_empty_lifts_no_block(tmp_path):
    with pytest.raises(InputError, match="'sku' is empty"):
        read_ids(saved(tmp_path, "sku,reason\n,recalled\n"), LogSettings())


def test_decimals_that_are_names_stay_and_rounded_ids_are_refused():
    versions = ["1.0", "1.1", "1.10"]
    assert lists(read_log(clean()[:3].assign(item=versions))) == [versions]
    with pytest.raises(InputError, match="spreadsheet has rounded"):
        read_log(clean().assign(item="4.00638E+12"))


def test_a_list_of_tags_is_not_the_item(tmp_path):
    records = clean().rename(columns={"item": "id"}).assign(profile=[[{"item": "free"}, {"item": "local"}]] * 18)
    file = saved(tmp_path, records.to_json(orient="records", lines=True))
    with pytest.raises(InputError, match=r"data\.columns\.item"):
        read_log(file)
    assert lists(read_log(file, columns={"item": "id"})) == SESSIONS


@pytest.mark.parametrize("indent", [None, 2])
def test_records_in_a_field_are_read_by_their_path(tmp_path, indent):
    products = [json.dumps([{"id": item, "price": 1}], indent=indent) for item in clean().pop("item")]
    file = saved(tmp_path, clean().drop(columns="item").assign(product=products))
    with pytest.raises(InputError, match=r"'product\[\]\.id'"):
        read_log(file)
    assert lists(read_log(file, columns={"item": "product[].id"})) == SESSIONS


def test_anonymous_visitors_are_not_dropped_unasked():
    frame = clean().assign(device_id=clean().user, user=["member"] * 3 + [None] * 15)
    with pytest.raises(InputError, match="user to 'device_id'"):
        read_log(frame)


def test_an_error_shows_the_likely_columns_of_a_wide_table(tmp_path):
    names = [*(f"field_{number}" for number in range(32)), "domain_sessionid", "product_id", "derived_tstamp"]
    with pytest.raises(InputError, match=r"among 'domain_sessionid', 'product_id', 'derived_tstamp', .* and 5 more"):
        read_log(saved(tmp_path, ",".join(names) + "\n"))


@pytest.mark.parametrize("decimal", ".,")
def test_a_spreadsheets_serial_times_are_times(tmp_path, decimal):
    frame = clean().assign(time=(clean().time / 86_400 + 25_569).round(6))
    log = read_log(saved(tmp_path, frame.to_csv(sep=";", decimal=decimal)))
    assert log.digest() == read_log(clean()).digest()


def test_a_counter_is_no_date():
    assert read_log(clean().assign(time=45_000 + np.arange(18))).summary.time_kind == "order"
    assert read_log(clean().assign(time=45_000 + np.arange(18) / 2), time_format="order").summary.time_kind == "order"


DAYS = pd.Timestamp("2024-03-24") + pd.to_timedelta([user + 3 * step for user in range(6) for step in range(3)], "D")
WHOLE_DAYS = {
    "dates": DAYS.strftime("%Y-%m-%d"),
    "digits": DAYS.strftime("%Y%m%d"),
    "serials": (DAYS - pd.Timestamp("1899-12-30")).days,
    "midnights around a change to summer time": DAYS.tz_localize("Europe/London"),
}


@pytest.mark.parametrize("form", WHOLE_DAYS)
def test_a_log_in_whole_days_is_one_sequence_a_customer(form):
    log = read_log(clean().assign(time=WHOLE_DAYS[form]))
    assert lists(log) == SESSIONS
    assert log.summary.first_time == "2024-03-24T00:00:00+00:00"


def test_half_a_days_gap_makes_each_day_a_session():
    assert read_log(clean().assign(time=DAYS), session_gap_minutes=720).summary.sessions == 18


def test_a_log_of_lone_events_gets_a_note():
    lone = pd.DataFrame({"session": range(6), "item": "a", "time": range(6)})
    assert "alone in their session" in read_log(lone).summary.notes[0]


def coarse():
    return clean().assign(time=clean().time // 200 * 200)


def test_a_click_and_a_watch_of_one_moment_are_one_event():
    log = read_log(pd.concat([coarse().assign(event=name) for name in ("click", "watch")])[:-1].sort_index())
    assert lists(log) == SESSIONS


def test_a_file_delivered_twice_counts_once_and_true_repeats_stay(tmp_path):
    frame = coarse()
    frame.loc[2, "item"] = "100"
    for name, rows in {"1.csv": frame[:9], "2.csv": frame[9:], "2 again.csv": frame[9:]}.items():
        saved(tmp_path, rows, name)
    log = read_log(tmp_path)
    assert lists(log) == [["100", "101", "100"], *SESSIONS[1:]]
    assert log.summary.dropped == {"duplicate": 9}


@settings(max_examples=50, derandomize=True)
@given(st.lists(st.tuples(st.lists(st.integers(0, 4), max_size=6), st.integers(1, 3)), min_size=1, max_size=4))
def test_each_day_counts_once_however_often_it_was_loaded(days):
    originals = [[*clicks, 5, 6, 7, 8, 9] for clicks, _ in days]
    loaded = [clicks * loads for clicks, (_, loads) in zip(originals, days, strict=True)]
    lengths, items = np.array([len(clicks) for clicks in loaded]), np.concatenate(loaded)
    sessions = Sessions(None, items, lengths, np.ones_like(lengths))
    is_copy = is_copy_in_coarse_log(sessions, np.repeat(DAY * np.arange(len(days)), lengths), None, np.zeros(0))
    assert items[~is_copy].tolist() == np.concatenate(originals).tolist()


@pytest.mark.parametrize(("mark", "setting"), [("::", None), ("^|^", "^|^"), ("\x01", "\x01")])
def test_unusual_separators(tmp_path, mark, setting):
    file = saved(tmp_path, clean().to_csv(index=False, header=False).replace(",", mark))
    assert lists(read_log(file, header=["user", "item", "time"], separator=setting)) == SESSIONS


def test_a_type_that_matches_nothing_is_refused_if_misspelt_and_else_noted():
    frame = clean().assign(event=["view", "view", "purchase"] * 6)
    with pytest.raises(InputError, match=r"'purchases'.*'purchase' would be dropped"):
        read_log(frame, event_types=["view", "purchases"])
    about_type, about_ids = read_log(frame, event_types=["view", "buy"], missing_ids=["0"]).summary.notes
    assert "'buy'" in about_type
    assert "missing_ids" in about_ids


@pytest.mark.parametrize("role", ["user", "type"])
def test_a_named_column_must_be_there_even_if_it_is_not_needed(role):
    with pytest.raises(InputError, match=f"no column 'typo'.*columns.{role}"):
        read_log(clean().rename(columns={"user": "session"}), columns={"session": "session", role: "typo"})


def test_a_catalogue_has_its_own_encoding(tmp_path):
    (tmp_path / "articles.csv").write_text("id,title,published\n100,Café,20240301\n", encoding="utf-16")
    with pytest.raises(InputError, match=r"data\.article_encoding"):
        load_articles(tmp_path / "articles.csv", NewsSettings())
    articles, _ = load_articles(tmp_path / "articles.csv", NewsSettings(article_encoding="utf-16"))
    assert articles.texts.to_pylist() == ["Café"]
    assert articles.published.tolist() == [T - 8 * 3600]


def test_the_summary_shows_the_catalogue(tmp_path):
    articles = saved(tmp_path, "movieId,news_title,topic\n100,A,x\n101,B,x\n999,C,y\n", "articles.csv")
    summary = summarise(config_for_log(saved(tmp_path, clean()), [], articles))
    shown = dict(summary.table())
    assert shown["articles"] == "3"
    assert shown["article id column"] == "'movieId'"
    assert shown["article columns not used"] == "'news_title'"
    assert shown["log's ids among the articles"] == "2 of 5"
    assert "no column for title, text, published" in shown["note"]
