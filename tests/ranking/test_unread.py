"""The places that articles get before anyone has read them."""

import keras
import numpy as np
import pandas as pd
import pytest

from tfseq import Recommender, read_news
from tfseq.data.news.merging import Newest, merged
from tfseq.data.reading.articles import load_articles
from tfseq.ranking.unread import offset_for

TITLES = {"football": "Keeper saves penalty in derby final", "food": "Chef's cheese soup recipe"}


@pytest.mark.parametrize("places", [0.25, 1.5, 4])
def test_the_offset_gives_that_many_of_the_top_ten(places):
    random = np.random.default_rng(0)
    own = -np.sort(-random.normal(3, 1, (300, 12)))
    rivals = -np.sort(-random.normal(0, 2, (300, 40)))
    offset = offset_for(places, own[:, :10], rivals[:, :10])
    best = np.argsort(-np.c_[own + offset, rivals])[:, :10]
    assert (best < 12).sum(axis=1).mean() == pytest.approx(places, abs=0.01)


@pytest.mark.parametrize("has_clock", [True, False])
def test_a_dozen_new_articles_get_their_share_and_go_to_the_readers_of_their_topics(rare, site, tmp_path, has_clock):
    reads = site[0].to_pandas()
    if not has_clock:
        reads["timestamp"] = np.arange(len(reads))
    news = read_news(reads, site[1].to_pandas().query("article_id in @reads.article_id").drop(columns="published"))
    rows = [(f"new-{topic}-{number}", title) for topic, title in TITLES.items() for number in range(6)]
    new, _ = load_articles(pd.DataFrame(rows, columns=["id", "title"]), news.settings)
    rare.save(tmp_path / "copy.keras")
    model = keras.saving.load_model(tmp_path / "copy.keras")
    model.informed_of(merged(news, Newest(new, None, None, {}), news.settings)[0])

    histories = news.reads.to_lists().to_pylist()
    answers = Recommender(model).recommend_many(histories, k=10)

    def counts(lists, prefix):
        return np.array([sum(name.startswith(prefix) for name in names) for names in lists])

    lists = [answer.items for answer in answers]
    assert counts(lists, "new").mean() == pytest.approx(10 * news.clock.early_share, rel=0.5)
    for topic in TITLES:
        is_fan = counts(histories, topic) > news.reads.lengths / 3
        shown = counts(lists, f"new-{topic}")
        assert shown[is_fan].mean() > 3 * shown[~is_fan].mean()
