"""What `tfseq recommend` makes of types, times, goals and rules."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from tfseq import Recommender

from ..ranking.table_ranker import IDS, ROUGH, SHELF, table_export

RULES = {
    "where": {"brand": ["Acme", "=x"], "price": {"min": 2, "max": 30}},
    "max_per": {"category": 3},
    "boost": {"in_stock": {"yes": 40}},
}
OPTIONS = [
    *("--where", "brand=Acme", "--where", "brand==x", "--where", "price>=2", "--where", "price <= 30"),
    *("--max-per", "category=3", "--boost", "in_stock=yes:40", "--goal", "cart", "-k", 8),
]


@pytest.fixture(scope="module")
def config(once, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rules")
    shutil.copytree(table_export(once), folder / "run/serving/1")
    (folder / "log.csv").write_text(
        "session,item,time,event\na,i5,1700000000,view\na,i0,1700000002.5,Cart\nb,i1,1700000000,view\nb,?,1700000003,view\n"
    )
    (folder / "config.yaml").write_text("model: {type: gru4rec}\ndata: {events: log.csv}\noutput: run\n")
    return folder / "config.yaml"


@pytest.fixture(scope="module")
def served(config):
    return Recommender.load(config.parent / "run")


def test_one_history_and_a_log_get_the_answers_of_python(config, served, command, tmp_path):
    expected = served.recommend_many(
        [["i5", "i0"], ["i1"]],
        8,
        types=[["view", "cart"], ["view"]],
        times=[[0, 1700000002], [1700000000]],
        goal="cart",
        **RULES,
    )
    details = ["--type", "view", "--type", "cart", "--time", "", "--time", "2023-11-14T22:13:22"]
    answer = json.loads(command("recommend", config, "i5", "i0", *details, *OPTIONS, "--json").stdout)
    assert answer["items"] == expected[0].items
    result = command("recommend", config, "--events", config.with_name("log.csv"), "-o", tmp_path / "out.csv", *OPTIONS)
    assert result.returncode == 0, result.stderr
    written = pd.read_csv(tmp_path / "out.csv").groupby("session").item.agg(list).to_dict()
    assert written == {"a": expected[0].items, "b": expected[1].items}


def test_bought_together_for_every_item(config, command, tmp_path):
    command("recommend", config, "--bought-together", "-k", 2, "-o", tmp_path / "out.parquet")
    written = pd.read_parquet(tmp_path / "out.parquet").groupby("with").item.agg(list)
    best = np.argsort(-ROUGH[:, :SHELF])[:, :3]
    assert written.to_dict() == {
        name: [IDS[other] for other in best[item % 3] if other != item][:2] for item, name in enumerate(IDS)
    }


def test_an_unknown_column_writes_no_file(config, command, tmp_path):
    log = config.with_name("log.csv")
    result = command("recommend", config, "--events", log, "-o", tmp_path / "out.csv", "--where", "colour=red")
    assert (result.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "no column 'colour'" in result.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--where", "price<50"], "price<=50"),
        (["--where", "price=3", "--where", "price<=50"], "either values or a range"),
        (["--max-per", "brand"], "category=2"),
        (["--boost", "brand=Acme"], "Acme:1.5"),
        (["--time", "noon"], "Unix seconds"),
        (["--similar", "--goal", "cart"], "take no types"),
    ],
)
def test_options_that_cannot_be_read_are_refused(config, command, options, cause):
    result = command("recommend", config, "i0", *options)
    assert result.returncode == 2
    assert cause in result.stderr


def test_titles_stand_beside_the_ids_while_the_catalogue_is_there(config, command, tmp_path):
    articles = tmp_path / "articles.csv"
    articles.write_text("id,title\n" + "".join(f"{item},All about {item}\n" for item in IDS))
    news = ["--set", "model.type=rare", "--set", f"data.articles={articles}"]
    best = IDS[np.argmax(ROUGH[0, :SHELF])]
    arguments = ["recommend", config, "i0", "--bought-together", "-k", 1, *news]
    assert command(*arguments).stdout.endswith(f"{best}  All about {best}\n")
    articles.unlink()
    assert command(*arguments).stdout.endswith(f"  {best}\n")
