"""What a site is served between refreshes, and the check of a version's lists."""

from dataclasses import replace

import keras
import numpy as np
import pandas as pd
import pytest

from tfseq import InputError, read_news
from tfseq.evaluation.news.served import arrivals, known_at, rank_served
from tfseq.evaluation.news.top_lists import list_objections

START = 1_700_000_000


def test_a_refresh_knows_no_later_read_and_offers_what_has_arrived_unread():
    rows = [(1, "old", 0), (2, "old", 50), (1, "soon", 110), (2, "soon", 130), (1, "late", 300), (2, "late", 310)]
    reads = pd.DataFrame(rows, columns=["user", "item", "time"]).eval(f"time = time + {START}")
    published = [None, None, None, START + 60, START + 101]
    articles = pd.DataFrame({"id": ["old", "soon", "late", "dud", "due"], "published": pd.array(published, "Int64")})
    news = read_news(reads, articles)
    known = known_at(news, START + 100, arrivals(news, np.random.default_rng(0)))
    assert known.reads.to_lists().to_pylist() == [["old"], ["old"]]
    assert set(known.ids.filter(known.clock.is_live_now()).to_pylist()) == {"old", "soon", "dud"}


def test_the_served_lists_beat_trending(rare, news, tmp_path):
    rare.save(tmp_path / "copy.keras")
    model = keras.saving.load_model(tmp_path / "copy.keras")
    figures = rank_served(model, news.validation, refreshes=2).figures
    served, trending = (figures[f"{name}, refreshed every 240 minutes"] for name in ("model", "trending"))
    assert served["mrr"] > trending["mrr"] > 0
    assert served["unread"] < 0.25
    with pytest.raises(InputError, match="real times"):
        rank_served(
            model, replace(news.validation, settings=news.train.settings.model_copy(update={"protocol": "paper"}))
        )


def test_lists_are_refused_if_they_miss_what_is_read_or_are_full_of_what_is_not(rare_exported, news):
    train = news.train
    assert list_objections(rare_exported, train, blocked=[]) == []
    # To a site whose readers read other articles than the version thinks.
    mixed_up = replace(train.articles, ids=train.ids.take(np.roll(np.arange(len(train.ids)), -60)))
    elsewhere = replace(train, articles=mixed_up, reads=replace(train.reads, ids=mixed_up.ids))
    assert "of the newest 200 reads" in list_objections(rare_exported, elsewhere, blocked=[])[0]

    is_old = train.articles.published < train.clock.now - 24 * 3600
    none_of_today = train.reads_where(is_old[train.reads.items])
    assert "nobody has read" in list_objections(rare_exported, none_of_today, blocked=[])[0]
