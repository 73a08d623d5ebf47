import time

import numpy as np
import pandas as pd
import pytest

from tfseq import InputError, read_news
from tfseq.data.news.storage import load_news, save_news
from tfseq.models.rare.negatives import BARRED, live_choices, trainable_reads, uniform_choices

START, HOUR = 1_700_000_000, 3600
ARTICLES = pd.DataFrame({"id": list("abcdef")})


def made(rows, articles=ARTICLES, **settings):
    return read_news(pd.DataFrame(rows, columns=["user", "article", "time"]), articles, **settings)


def histories(news):
    return sorted("".join(ids) for ids in news.reads.to_lists().to_pylist())


def test_a_session_is_a_readers_first_reads_of_known_articles_however_long_the_pauses():
    rows = [("u", item, START + 50 * HOUR * step) for step, item in enumerate("abazc")] + [("v", "d", START)]
    assert histories(made(rows)) == ["abc", "d"]


def test_the_user_column_wins_over_a_session_column():
    reads = pd.DataFrame({"session": [1, 2], "user": "u", "article": ["a", "b"], "time": [START, START + 1]})
    assert histories(read_news(reads, ARTICLES)) == ["ab"]


def test_a_log_that_shares_no_id_is_refused():
    with pytest.raises(InputError, match="shares no id"):
        made([("u", "x", 1)])


def test_the_live_split_is_one_moment_and_keeps_readers_of_one_article(news):
    train, validation = news
    assert train.clock.seconds.max() < validation.clock.seconds[validation.reads.target_events()].min()
    assert len(train.reads.items) == validation.reads.context.sum()
    assert validation.target_count / len(validation.reads.items) == pytest.approx(0.2, abs=0.001)
    rows = [("u", item, START + step) for step, item in enumerate("abab")] + [
        ("once", "a", START),
        ("once2", "b", START),
    ]
    rows += [("late", item, START + 9 + step) for step, item in enumerate("ab")]
    assert histories(made(rows).split(0.3).train) == ["a", "ab", "b"]


def test_the_papers_split_holds_out_the_last_read_of_readers_with_more_than_ten(site):
    _, validation = read_news(*site, protocol="paper").split()
    np.testing.assert_array_equal(validation.reads.lengths - validation.reads.context, validation.reads.lengths > 10)


def test_without_a_clock_the_papers_protocol_judges_and_nothing_expires():
    rows = [(user, item, place) for user in "uvw" for place, item in enumerate("abc")]
    news = made(rows)
    assert (news.protocol, news.clock.is_live_now().all(), news.split().validation.target_count) == ("paper", True, 3)
    assert "no clock" in news.notes()[-1]
    with pytest.raises(InputError, match="needs real times"):
        made(rows, protocol="live").split()


def test_an_article_is_live_for_48_hours_from_its_publication_or_first_read():
    hours = {"a": -49, "b": -47, "c": None, "d": None, "e": 1, "f": 100}
    articles = pd.DataFrame({"id": list(hours), "published": [h and START + h * HOUR for h in hours.values()]})
    news = made([("u", "b", START - HOUR), ("u", "c", START)], articles)
    assert news.ids.filter(news.clock.is_live_now()).to_pylist() == list("bce")


def test_articles_stay_live_longer_where_they_are_read_for_longer():
    news = made([(user, "a", START + 10 * HOUR * user) for user in range(101)])
    assert news.clock.live_seconds == pytest.approx(900 * HOUR)


def test_later_reads_join_their_readers():
    earlier = made([("u", "a", START), ("u", "b", START + 1), ("v", "c", START)])
    joined = earlier.continued(made([("u", "b", START + 5), ("u", "d", START + 6), ("w", "e", START + 7)]))
    pairs = zip(joined.reads.to_lists().to_pylist(), joined.reads.context.tolist(), strict=True)
    assert sorted(("".join(ids), context) for ids, context in pairs) == [("abd", 2), ("c", 1), ("e", 0)]


def test_news_is_stored_whole_and_without_readers_ids(tmp_path):
    news = made([("secret-reader", "a", START), ("secret-reader", "b", START + 1), ("v", "a", START)], live_hours=3)
    save_news(news, tmp_path)
    loaded = load_news(tmp_path)
    assert (histories(loaded), loaded.clock.live_seconds, loaded.clock.now) == (["a", "ab"], 3 * HOUR, news.clock.now)
    assert not any(b"secret" in file.read_bytes() for file in tmp_path.iterdir())


def test_live_negatives_were_live_and_unread_and_are_drawn_as_often_as_the_correction_says(news):
    train = news.train
    read = trainable_reads(train, 1)[0]
    candidates, corrections = live_choices(train, np.full(20_000, read), 23, np.random.default_rng(0))
    negatives, usable = candidates[:, 1:], corrections[:, 1:] < BARRED
    own = train.reads.items[train.reads.offsets[train.reads.owners[read]] : read + 1]
    assert set(negatives[usable]).isdisjoint(own)
    ages = train.clock.seconds[read] - train.articles.published[negatives]
    assert (ages > 0).all()
    assert (ages <= 48 * HOUR).mean() > 0.9
    articles, first, counts = np.unique(negatives[usable], return_index=True, return_counts=True)
    assert len(articles) > 60
    np.testing.assert_allclose(counts / 20_000, np.exp(corrections[:, 1:][usable][first]), rtol=0.25)


def test_the_originals_negatives_are_never_the_readers_own(news):
    train, reads = news.train, trainable_reads(news.train, 500)
    candidates, corrections = uniform_choices(train, reads, 2, np.random.default_rng(0))
    lists = train.reads.to_lists().to_pylist()
    for read, row, correction in zip(reads, candidates, corrections, strict=True):
        usable = train.ids.take(row[correction == 0]).to_pylist()
        assert [article in lists[train.reads.owners[read]] for article in usable] == [True] + [False] * (
            len(usable) - 1
        )
    assert (corrections == 0).mean() > 0.99


@pytest.mark.parametrize("hours_ahead", [46, 365 * 24])
def test_a_read_with_a_wrong_clock_expires_nothing(site, hours_ahead):
    reads, articles = site[0].to_pandas(), site[1]
    stray = reads.tail(1).assign(user_id=0, timestamp=reads.timestamp.max() + pd.Timedelta(hours=hours_ahead))
    clean, news = read_news(reads, articles), read_news(pd.concat([reads, stray]), articles)
    assert (news.clock.now, news.clock.is_live_now().tolist()) == (clean.clock.now, clean.clock.is_live_now().tolist())


@pytest.mark.parametrize("log_lag", [60, 5 * HOUR])
def test_nothing_is_live_before_its_publication_time_and_all_is_right_after_it(log_lag):
    now = int(time.time())
    hours = [("a", -10), ("b", -1 / 60), ("c", 36), ("d", 14 * 24), ("e", -2), ("e", 3), ("f", 1 / 6)]
    articles = pd.DataFrame([(name, now + int(ahead * HOUR)) for name, ahead in hours], columns=["id", "published"])
    preview = ("editor", "d", now - log_lag - 1)
    news = made([("u", "a", now - log_lag), preview], articles)
    assert news.ids.filter(news.clock.is_live_now()).to_pylist() == ["a", "b"]


@pytest.mark.parametrize(("hours_ahead", "reads_ahead", "live"), [(0.7, 1, ["a"]), (8, 100, ["a", "b"])])
def test_a_fast_clock_brings_no_article_out_and_a_sites_local_time_does(hours_ahead, reads_ahead, live):
    now = int(time.time())
    articles = pd.DataFrame({"id": ["a", "b"], "published": [now - 10 * HOUR, now + 600]})
    rows = [(user, "a", now - 60 * user) for user in range(1, 200)]
    rows += [(1000 + user, "a", now + int(hours_ahead * HOUR) - 60 * user) for user in range(reads_ahead)]
    news = made(rows, articles)
    assert news.ids.filter(news.clock.is_live_now()).to_pylist() == live


def test_an_article_with_a_later_time_from_an_edit_keeps_its_age():
    articles = pd.DataFrame({"id": list("aab"), "published": [START - 60 * HOUR, START - HOUR, START - HOUR]})
    news = made([("u", "a", START - 55 * HOUR), ("u", "b", START)], articles)
    assert news.ids.filter(news.clock.is_live_now()).to_pylist() == ["b"]
