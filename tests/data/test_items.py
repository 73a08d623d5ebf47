import io

import numpy as np
import pandas as pd
import pytest
from pyarrow import parquet

from tfseq import InputError, read_catalogue, read_log
from tfseq.data.catalogue import Catalogue
from tfseq.data.reading.load import stream_histories
from tfseq.data.settings import LogSettings

T = 1_700_000_000


def catalogue_of(**columns):
    count = len(next(iter(columns.values())))
    return read_catalogue(pd.DataFrame({"sku": [f"item-{number}" for number in range(count)]} | columns))


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["12,50", "1.299,00", "1.299", None], [12.5, 1299, 1299, None]),
        (["$1,299.00", "12.00 EUR", "-3", "1,299", "N/A"], [1299, 12, -3, 1299, None]),
        ([1.299, np.nan, 1e-7], [1.299, None, 1e-7]),
        (["007", "12"], [["007"], ["12"]]),
        ([True, False], [["true"], ["false"]]),
        (["A > B", "A"], [["A > B", "A", "B"], ["A", "A"]]),
        (["a/b", "a/c/d"], [["a/b", "a", "b"], ["a/c/d", "a", "c", "d"]]),
        (["AC/DC", " Abba ", "Blur"], [["AC/DC"], ["Abba"], ["Blur"]]),
        ([["red", "blue"], []], [["red, blue", "red", "blue"], []]),
        (["['red', 'blue']", "[]"], [["red, blue", "red", "blue"], []]),
        (["x" * 300], [["x" * 200]]),
    ],
)
def test_a_column_is_read_as_numbers_or_labels(texts, values):
    found = catalogue_of(detail=texts).attributes["detail"].to_pylist()
    assert [value or None for value in found] == [value or None for value in values]


def test_a_price_has_three_decimals_only_if_other_prices_say_so():
    found = catalogue_of(price=["1.299", "899"], old_price=["1.299", "8.5"]).attributes
    assert found.to_pydict() == {"price": [1299, 899], "old_price": [1.299, 8.5]}


def test_a_shops_file_as_people_save_it(tmp_path):
    (tmp_path / "a.csv").write_text(
        "\ufeffProduct ID;Name;Description;Category;brand_id;Price;created_at\r\n"
        "b;Boot;Warm;7;3;9,50 €;01/02/2024\r\na;Old;;;;;\r\n"
    )
    (tmp_path / "b.jsonl").write_text('{"sku": "a", "name": "Axe", "tags": ["sharp"]}\n')
    catalogue = read_catalogue(tmp_path)
    assert [catalogue.title_of(item) for item in "abc"] == ["Axe", "Boot", ""]
    assert catalogue.texts.to_pylist() == ["Axe", "Boot Warm"]
    assert catalogue.attributes.to_pydict() == {
        "Category": [None, ["7"]],
        "brand_id": [None, ["3"]],
        "Price": [None, 9.5],
        "tags": [["sharp", "sharp"], None],
    }


def test_ids_alone_are_a_catalogue_and_faults_speak_of_items(tmp_path):
    (tmp_path / "items.csv").write_text("item_id\n1\n2\n")
    assert read_catalogue(tmp_path / "items.csv").ids.to_pylist() == ["1", "2"]
    with pytest.raises(InputError, match=r"data\.item_columns\.id"):
        read_catalogue(pd.DataFrame({"thing": ["a"]}))


def test_attributes_are_stored_and_a_table_without_any_has_its_category():
    catalogue = catalogue_of(category=["A > B", None], price=[1.5, None])
    file = io.BytesIO()
    parquet.write_table(catalogue.take(np.array([1, 0])).to_table(), file)
    table = parquet.read_table(file)
    assert Catalogue.from_table(table).attributes == catalogue.attributes.take([1, 0])
    assert Catalogue.from_table(table.select(range(5))).attributes.to_pydict() == {
        "category": [None, ["A > B", "A", "B"]]
    }


def test_an_update_keeps_what_it_does_not_name_and_empties_an_empty_price():
    old = catalogue_of(name=["X", "Y"], category=["a", "b"], brand=["p", "q"], price=[1, 2], size=["S", "M"])
    changed = {"sku": ["item-1", "new"], "category": [None, "c"], "price": [None, 3], "size": [42, 44]}
    updated = old.updated(read_catalogue(pd.DataFrame(changed)), np.inf)
    assert updated.titles.to_pylist() == ["X", "Y", ""]
    assert updated.attributes.to_pydict() == {
        "category": [["a"], ["b"], ["c"]],
        "brand": [["p"], ["q"], None],
        "price": [1, None, 3],
        "size": [["S"], ["42"], ["44"]],
    }


def events_of(sessions):
    return list(
        zip(sessions.ids.take(sessions.items).to_pylist(), np.array(sessions.type_names)[sessions.types], strict=True)
    )


@pytest.mark.parametrize("step", [60, 86_400])
def test_events_keep_their_types_and_a_purchase_is_no_copy_of_a_view(step):
    rows = [("a", 0, " View"), ("a", 0, "PURCHASE"), ("b", 1, None), ("c", 2, "view")]
    frame = pd.DataFrame(
        [(1, item, T + step * at, kind) for item, at, kind in rows], columns=["user", "item", "time", "type"]
    )
    expected = [("a", "view"), ("a", "purchase"), ("b", ""), ("c", "view")]
    assert events_of(read_log(frame).all_sessions) == expected
    [(_, streamed)] = stream_histories(frame, LogSettings(session_gap_minutes=0.5), by_reader=False)
    assert events_of(streamed) == expected
    assert len(streamed) == 1


def test_sessions_know_their_users_and_strangers_stay_apart():
    users = ["ann", None, "bo", None, None, "ann"] + ["guest"] * 300
    sessions = [0, 1, 2, 3, 4, 4, *range(5, 305)]
    frame = pd.DataFrame({"session": sessions, "user": users, "item": "a", "time": T + np.arange(len(users))})
    found = read_log(frame).all_sessions.users
    assert found[0] == found[4]
    assert len(set(found)) == len(found) - 1
    assert read_log(frame.drop(columns="user")).all_sessions.users is None


def test_a_log_that_serves_as_a_catalogue_gives_nothing_of_its_people():
    columns = {"product_id": ["a"], "user_id": ["ann"], "user_session": [1], "event_type": ["cart"], "brand": ["Acme"]}
    assert read_catalogue(pd.DataFrame(columns)).attributes.column_names == ["brand"]
