import numpy as np
import pandas as pd
import pytest

from tfseq import InputError, read_news
from tfseq.data.reading.articles import load_articles
from tfseq.data.settings import NewsSettings

READS = pd.DataFrame({"user": ["u"] * 2, "article": ["a", "b"], "time": [1, 2]})
ARTICLES = pd.DataFrame({"id": ["a", "b", "c"], "title": ["One", "Two", "Three"]})


def load(tmp_path, text, **settings):
    (tmp_path / "articles.csv").write_bytes(text.encode())
    articles, dropped = load_articles(tmp_path / "articles.csv", NewsSettings(**settings))
    return [tuple(row.values()) for row in articles.to_table().select(range(4)).to_pylist()], dropped


@pytest.mark.parametrize(
    "text",
    [
        "article_id,title,text,category,published\n7,Æble,pie,food,2024-01-13 12:00\n007,,,,\n",
        "\ufeffAll articles\r\n\r\nNews ID;Headline;Abstract;SECTION;Pub Date\r\n"
        "007;;;;\r\n\r\n7;Æble;pie;food;13.01.2024 12:00",
        "id\tbody\tsubtitle\ttitle\ttopic\tpublished_time\n7\tlong\t pie \tÆble\tfood\t1705147200000\n007\t\t\t\t\t\n",
    ],
)
def test_an_article_file_as_people_save_it(tmp_path, text):
    assert load(tmp_path, text) == ([("007", "", "", np.inf), ("7", "Æble pie", "food", 1705147200)], {})


@pytest.mark.parametrize(
    ("rows", "titles"),
    [
        ('a\t"Open quote\nb\tPlain\nc\tCloses"\n', ['"Open quote', "Plain", 'Closes"']),
        ('a\t"Said" the mayor\nb\tPlain\n', ['"Said" the mayor', "Plain"]),
        ('a\t"Two\nlines"\nb\t"A ""b"""\n', ["Two\nlines", 'A "b"']),
    ],
)
def test_quotes_in_a_tab_separated_file_lose_no_row(tmp_path, rows, titles):
    assert [row[1] for row in load(tmp_path, "id\ttitle\n" + rows)[0]] == titles


def test_of_duplicate_rows_the_last_text_and_the_first_time_count(tmp_path):
    text = "id,title,published\na,Old,2024-01-01\na,New,2024-01-02\n,No id,\n"
    assert load(tmp_path, text) == ([("a", "New", "", 1704067200)], {"duplicate_article_row": 1, "no_article_id": 1})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,title\na,One\n", "data.article_columns.id"),
        ("id,text,abstract\na,b,c\n", "data.article_columns.text"),
        ("id,published\na,01/02/2024\n", "data.published_format"),
        ("id,published\na,soon\n", "'soon'"),
        ("id,published\na,2024\n", "'2024'"),
        ("id,title\n", "0 articles"),
        ('id,title\n"a\tb",One\n', "holds a tab"),
    ],
)
def test_a_bad_article_file_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, text)


@pytest.mark.parametrize("form", ["npz", "lists", "columns", "decimal commas", "json"])
def test_vectors_in_each_form(tmp_path, form):
    ids, vectors = ["b", "other", "a"], np.array([[1.5, 2], [3, 4], [5, 6]])
    file = tmp_path / {"npz": "v.npz", "lists": "v.parquet"}.get(form, "v.csv")
    if form == "npz":
        np.savez(file, ids=ids, vectors=vectors)
    elif form == "lists":
        pd.DataFrame({"vector": list(vectors), "article_id": ids, "model": "any"}).to_parquet(file)
    elif form == "columns":
        pd.DataFrame(vectors).assign(article_id=ids).to_csv(file)
    elif form == "decimal commas":
        pd.DataFrame(vectors).assign(article_id=ids).to_csv(file, sep=";", decimal=",")
    else:
        pd.DataFrame({"id": ids, "embedding": vectors.tolist()}).to_csv(file, index=False)
    news = read_news(READS, ARTICLES, file)
    np.testing.assert_array_equal(news.articles.vectors, [[5, 6], [1.5, 2], [0, 0]])
    assert "1 of 3 articles have no vector" in news.notes()[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('id,v\na,"[1,2]"\nb,"[1,2,3]"\nc,"[1,2]"\n', "'b' has size 3, and most have 2"),
        ("id,x,y\na,1,2\nb,1\n", "another size"),
        ("id,x,y\na,1,nan\n", "not a finite number"),
        ("id,x,y\na,1,two\n", "not a finite number"),
        ("id,x,y\nz,1,2\n", "none of its ids"),
        ("id\na\n", "must hold a vector"),
    ],
)
def test_bad_vectors_are_refused(tmp_path, text, cause):
    (tmp_path / "v.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_news(READS, ARTICLES, tmp_path / "v.csv")
