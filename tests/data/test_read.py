import bz2
import gzip
import lzma
import zipfile
from datetime import UTC, datetime, timedelta, timezone

import pandas as pd
import pyarrow as pa
import pytest

from tfseq import InputError, read_log

START = datetime(2024, 1, 13, 11, 58, 30, tzinfo=UTC)
CLICKS = [
    ("s1", "007", 0),
    ("s2", "NA", 45),
    ("s1", "7", 100),
    ("s2", "1e3", 7300),
    ("s1", "ø #1", 86_400 * 20),
]
SESSIONS = [["007", "7", "ø #1"], ["NA", "1e3"]]


def text(header="session_id,item_id,timestamp", separator=",", spell=datetime.isoformat):
    rows = [(session, item, str(spell(START + timedelta(seconds=second)))) for session, item, second in CLICKS]
    return "".join(separator.join(row) + "\n" for row in [header.split(","), *rows])


def assert_is_clean(log, dropped=None):
    assert log.sessions.to_lists().to_pylist() == SESSIONS
    assert (log.times // 10**6 - START.timestamp()).tolist() == [0, 100, 86_400 * 20, 45, 7300]
    assert log.summary.dropped == (dropped or {})


def read(tmp_path, content, name="log.csv", **settings):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_log(tmp_path / name, **settings)


SAVED = {
    "clean": text(),
    **{f"separator {mark!r}": text(separator=mark) for mark in ["\t", ";", "|", ", "]},
    "byte-order mark and CRLF": "\ufeff" + text().replace("\n", "\r\n"),
    "mixed line ends": text().replace("\n", "\r\n", 2),
    "title": 'Clicks, by "session\n\n' + text(),
    "padded title": "Clicks,,\n,,\n" + text(),
    "empty rows": text().replace("\ns2", "\n\n,,\n  \ns2") + "\n\n",
    "other names": text("Session ID, Product_Id ,TIME"),
    "all quoted": "".join(f'"{line}"\n' for line in text(separator='","').splitlines()),
    "newest first": "\n".join([text().splitlines()[0], *text().splitlines()[:0:-1]]),
}


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(tmp_path, form):
    assert_is_clean(read(tmp_path, SAVED[form]))


@pytest.mark.parametrize(
    "pattern",
    [
        *("%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M:%S UTC", "%Y-%m-%dT%H:%M:%S.%fZ", "%Y/%m/%d %I:%M:%S %p"),
        *("%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d.%m.%y %H:%M:%S", "%d-%m-%y %H:%M:%S"),
        *("%d %b %Y %H:%M:%S", "%B %d, %Y %H:%M:%S", "%Y%m%d%H%M%S"),
    ],
)
def test_time_spellings(tmp_path, pattern):
    assert_is_clean(read(tmp_path, text(separator=";", spell=lambda time: time.strftime(pattern))))


@pytest.mark.parametrize("pattern", ["%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%d %H:%M:%S %z"])
def test_zones(tmp_path, pattern):
    def spell(time):
        return time.astimezone(timezone(timedelta(hours=time.second % 7 - 2))).strftime(pattern)

    assert_is_clean(read(tmp_path, text(spell=spell)))


@pytest.mark.parametrize("unit", [1, 1.0, 10**3, 10**6, 10**9])
def test_unix_times_in_any_unit(tmp_path, unit):
    assert_is_clean(read(tmp_path, text(spell=lambda time: int(time.timestamp()) * unit)))


def test_day_or_month_first_is_not_guessed(tmp_path):
    content = "session,item,time\n1,a,01/02/2024 10:00\n1,b,02/01/2024 10:00\n"
    with pytest.raises(InputError, match=r"day or the month.*data\.time_format"):
        read(tmp_path, content)
    assert read(tmp_path, content, time_format="%d/%m/%Y %H:%M").sessions.to_lists().to_pylist() == [["b", "a"]]


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [
        ("gz", gzip.compress),
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
    ],
)
def test_compressed_files_are_read_whole_or_not_at_all(tmp_path, suffix, compress):
    packed = compress(text().encode())
    assert_is_clean(read(tmp_path, packed, f"log.csv.{suffix}"))
    with pytest.raises(InputError, match="cannot be read"):
        read(tmp_path, packed[:-12], f"log.csv.{suffix}")


def frame():
    rows = [(session, item, START + timedelta(seconds=second)) for session, item, second in CLICKS]
    return pd.DataFrame(rows, columns=["session", "item", "time"])


def test_tables_zip_and_parquet(tmp_path):
    with zipfile.ZipFile(tmp_path / "log.zip", "w") as archive:
        archive.writestr("log.csv", text())
    frame().to_parquet(tmp_path / "it's [1].parquet")
    (tmp_path / "log.parquet.gz").write_bytes(gzip.compress(frame().to_parquet()))
    for source in [*tmp_path.iterdir(), frame(), frame().astype({"item": "category"}), pa.table(frame())]:
        assert_is_clean(read_log(source))


def test_whole_numbers_that_pandas_made_floats_stay_whole():
    log = read_log(pd.DataFrame({"session": 1, "item": [7, None, 12], "time": [1, 2, 3]}))
    assert log.sessions.to_lists().to_pylist() == [["7", "12"]]
    assert log.summary.dropped == {"no_item": 1}


def test_a_folder_or_glob_of_files_that_differ(tmp_path):
    (tmp_path / "day=2").mkdir()
    frame()[:2].to_csv(tmp_path / "1.tsv", sep="\t", index=False)
    frame()[2:][["time", "item", "session"]].to_parquet(tmp_path / "day=2/2.parquet")
    for name in ("_SUCCESS", "README.md", ".hidden"):
        (tmp_path / name).write_text("not a log")
    (tmp_path / "3.csv").write_text("")
    assert_is_clean(read_log(tmp_path))
    assert_is_clean(read_log(tmp_path / "**/[12].*"))


def test_every_dropped_row_is_counted_by_reason(tmp_path):
    extra = [
        ",a,1",
        "s1,,1",
        "s1,a,",
        "s1,a,soon",
        "s1,a",
        "s1,a,1,2",
        text().splitlines()[1],
        "s3,a,1705150000",
    ]
    log = read(tmp_path, text() + "\n".join(extra), max_unreadable_share=0.5)
    once = ["no_session", "no_item", "no_time", "unreadable_time", "duplicate", "single_click_session"]
    assert log.summary.dropped == dict.fromkeys(once, 1) | {"malformed_row": 2}
    assert log.summary.events == 11
    assert log.summary.sessions == 3
    assert log.summary.items == 6
    assert log.sessions.to_lists().to_pylist() == SESSIONS


def test_repeats_within_a_day_are_clicks_when_there_is_only_a_date(tmp_path):
    rows = "1,b,2024-01-01,30\n1,a,2024-01-01,4\n1,b,2024-01-01,100\n"
    assert read(tmp_path, "session,item,date,x\n" + rows).sessions.to_lists().to_pylist() == [list("bab")]
    assert read(tmp_path, "session,item,date,timeframe\n" + rows).sessions.to_lists().to_pylist() == [list("abb")]


def test_settings_for_a_file_without_header_in_another_encoding(tmp_path):
    content = text().partition("\n")[2].encode("utf-16")
    names = ["a'); DROP TABLE events; --", 'b"', "c"]
    columns = dict(zip(["session", "item", "time"], names, strict=True))
    assert_is_clean(read(tmp_path, content, header=names, columns=columns, encoding="utf-16"))


def test_a_stray_quote_in_a_tab_separated_file_is_text(tmp_path):
    log = read(tmp_path, 'session\titem\ttime\n1\t"a\t1\n1\tb\t2\n1\t5" nail\t3\n')
    assert log.sessions.to_lists().to_pylist() == [['"a', "b", '5" nail']]


BAD = {
    "no events": "",
    "holds no events": "session,item,time\n",
    "most have no item": "session,item,time\n1,,1\n",
    "shared between users": "user,session,item,time\n" + "".join(f"{n // 2},1,a,{n}\n" for n in range(8)),
    "no item column.*'thing'": text("session,thing,time"),
    "could be 'item_id' or 'sku'": "session,item_id,sku,time\n1,a,b,1\n",
    "data.header": text().partition("\n")[2],
    "holds a tab": text() + 's1,"a\tb",1\n',
    "longer than 4,096": text() + f"s1,{'a' * 5000},1\n",
    "line 7 is longer": text() + f"s1,{'a' * 3_000_000},1\n",
    "line 7 has a quote": text() + 's1,"a,1\ns1,b,2\n',
    "such as 'noon'": text(spell=lambda _: "noon"),
    "more or fewer fields": text() + "s1,a\n",
    "data.encoding": text().encode("latin-1"),
    "cannot be read": b"PAR1 and no more",
}


@pytest.mark.parametrize("message", BAD)
def test_bad_files_are_named_with_the_cause(tmp_path, message):
    with pytest.raises(InputError, match=rf"log\.csv: .*{message}"):
        read(tmp_path, BAD[message])


def test_other_bad_sources(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_log(tmp_path / "*.csv")
    with pytest.raises(InputError, match="nested"):
        read_log(pa.table({"session": [1], "item": [{"id": 2}], "time": [1]}))
    with pytest.raises(InputError, match="path or a"):
        read_log([1, 2])
    with pytest.raises(InputError, match=r"data\.time_format"):
        read(tmp_path, text(), time_format="%d %Q")


def test_a_date_column_and_a_time_of_day(tmp_path):
    assert_is_clean(read(tmp_path, text("session,item,Date,Time", spell=lambda time: f"{time:%d/%m/%Y,%H:%M:%S}")))


def test_dates_as_numbers_lose_no_click_and_stay_one_global_time(tmp_path):
    log = read(tmp_path, "user,item,date\n" + "".join(f"u,{item},2024010{day}\n" for day in (1, 2) for item in "aba"))
    assert log.sessions.to_lists().to_pylist() == [list("abaaba")]
    assert log.summary.time_kind == "clock"


def test_twelve_digits_are_a_date_and_not_milliseconds_of_1976(tmp_path):
    assert read(tmp_path, "session,item,time\n1,a,202403010008\n").summary.first_time == "2024-03-01T00:08:00+00:00"


@pytest.mark.parametrize("items", ["['a b', '7']", '["a b","7"]', "['a b' '7']", "['a b', 7]"])
def test_a_list_that_pandas_wrote_is_a_list(tmp_path, items):
    content = pd.DataFrame({"session": [1, 2], "item": [items, "[]"], "time": ["[2, 1]", "[]"]}).to_csv()
    assert read(tmp_path, content).sessions.to_lists().to_pylist() == [["7", "a b"]]


def test_an_unused_type_column_and_a_mostly_empty_one_are_pointed_out(tmp_path):
    types, users = read(
        tmp_path, "userId,item,time,event\nu,a,1,view\nu,b,2,view\n,a,2,view\n,a,3,cart\n,a,4,cart\n"
    ).summary.notes
    assert "'event'" in types
    assert "no session in 'userId'" in users


def test_a_databases_null_is_no_session(tmp_path):
    assert_is_clean(read(tmp_path, text() + "NULL,a,1\nNULL,b,2\n\\N,a,3\n"), {"no_session": 3})
