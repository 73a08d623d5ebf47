import keras
import numpy as np
import pandas as pd
import pyarrow.compute as pc
import pytest
import tensorflow as tf

from tfseq import RARE, InputError, Recommender, read_news
from tfseq.config import Config
from tfseq.data.news.merging import Newest
from tfseq.data.reading.articles import load_articles
from tfseq.data.reading.impressions import read_impressions, with_impressions
from tfseq.data.settings import NewsSettings
from tfseq.evaluation.news.lists import Lists
from tfseq.evaluation.news.reads import judge_of
from tfseq.models.rare.negatives import BARRED, live_choices, shown_choices, trainable_reads
from tfseq.workflows.tasks import task_of

CONFIG = Config(model={"type": "rare"}, data={"events": "none", "articles": "none"}, output="none")
QUICK = {"history_length": 2, "units": 4, "seed": 0}


def quickly_trained(train, epochs=2, **settings):
    model = RARE(train, **QUICK | settings)
    model.compile(jit_compile=False)
    model.fit(model.batches(train), epochs=epochs, shuffle=False, verbose=0)
    return model


def test_it_beats_trending_on_later_reads(rare, news):
    figures = Recommender(rare).evaluate(news.validation).figures
    assert figures["model"]["mrr"] > 1.4 * figures["trending"]["mrr"]


@pytest.mark.parametrize("popularity", [True, False])
def test_unseen_text_tells_a_reader_of_football_from_one_of_food(news, rare, popularity):
    ranker = (rare if popularity else quickly_trained(news.train, epochs=3, popularity=False)).ranker()
    ids = news.train.ids.to_pylist()
    histories = ["\t".join([name for name in ids if name.startswith(topic)][:12]) for topic in ("football", "food")]
    texts = tf.constant(["Keeper in derby final\tChef's cheese soup"] * 2)
    scores = ranker.serving_signatures()["score_text"](tf.constant(histories), texts, tf.constant(["", ""]))["scores"]
    for_football = scores[:, 0] - scores[:, 1]
    assert for_football[0] > for_football[1] + 1


def test_padding_is_masked(rare):
    vectors = np.random.default_rng(0).normal(size=(1, 50, 64)).astype(np.float32)
    is_read = np.arange(50)[None] >= 48
    padded = rare.read(vectors, is_read)
    for part, other in zip(padded, rare.read(vectors * is_read[..., None], is_read), strict=True):
        np.testing.assert_allclose(part, other, atol=1e-6)
    assert rare.attention.attention(tf.ones((1, 3, 8)), np.array([[False, True, True]]))[0].numpy() == pytest.approx(
        [0, 0.5, 0.5], abs=1e-4
    )


def test_changing_later_events_leaves_earlier_scores_alone(rare, site):
    reads, articles = site[0].to_pandas(), site[1].drop_columns("published")
    cut, random = reads.timestamp.iloc[len(reads) // 2], np.random.default_rng(0)
    is_later = reads.timestamp >= cut
    changed = reads.assign(article_id=reads.article_id.mask(is_later, random.permutation(reads.article_id)))
    logs = [reads, reads[~is_later], pd.concat([changed, changed[is_later].assign(user_id=changed.user_id + 999)])]
    ranker, scores = rare.ranker(), []
    for log in logs:
        news = read_news(log, articles, live_hours=48)
        earlier = np.flatnonzero((news.clock.seconds < cut.timestamp()) & (news.reads.positions > 0))
        last = earlier[np.lexsort((news.reads.users[news.reads.owners[earlier]], news.clock.seconds[earlier]))][-50:]
        candidates = np.tile(np.arange(len(news.ids)), (len(last), 1))
        lists = Lists(news.reads.owners[last], last, news.reads.positions[last], news.clock.seconds[last], candidates)
        scores.append(judge_of(news, {"model": ranker}).scores(lists)["model"])
    assert len(np.unique(scores[0])) > 1000
    np.testing.assert_array_equal(scores[0], scores[1])
    np.testing.assert_array_equal(scores[0], scores[2])


def test_a_training_read_is_not_in_its_own_counters(rare, news):
    train = news.train
    _, first_reads = np.unique(
        train.reads.items[order := np.argsort(train.clock.seconds, kind="stable")], return_index=True
    )
    reads = order[first_reads][train.reads.positions[order[first_reads]] > 0]
    assert all(not np.nansum(batch.counters[:, 0, 1]) for batch, _ in rare.batches(train, reads))


def test_a_saved_model_answers_alike_and_trains_on(rare, news, tmp_path):
    rare.save(tmp_path / "rare.keras")
    loaded, history = keras.saving.load_model(tmp_path / "rare.keras"), news.train.ids.to_pylist()[:3]
    assert Recommender(loaded).recommend(history) == Recommender(rare).recommend(history)
    # The second lot has larger batches, for which Keras traces the step again with unknown sizes.
    for later in (news.validation, news.validation.all_as_targets()):
        loaded.fit(loaded.batches(later).take(3), shuffle=False, verbose=0)
    assert int(loaded.optimizer.iterations) == int(rare.optimizer.iterations) + 6


def test_a_log_without_a_clock_and_articles_without_text(site):
    reads = site[0].to_pandas()
    reads["timestamp"] = reads.groupby("user_id").cumcount()
    news = read_news(reads, site[1].select(["article_id"]))
    assert ["no text" in news.notes()[0], "no clock" in news.notes()[1]] == [True, True]
    train, validation = news.split()
    figures = Recommender(quickly_trained(train)).evaluate(validation).figures
    assert figures["model"]["mrr"] > 2 * figures["ItemPop"]["mrr"]
    with pytest.raises(InputError, match="no article has text"):
        RARE(news, recipe="original")


def test_the_original_learns_from_the_users_vectors_and_its_export_scores_as_its_network_does(site):
    topics = pc.replace_substring_regex(site[1]["article_id"], "-.*", "").to_pandas()
    vectors = (pd.get_dummies(topics) + np.random.default_rng(0).normal(0, 0.01, (len(topics), 6))).assign(
        id=site[1]["article_id"].to_pylist()
    )
    train, validation = read_news(*site, vectors, protocol="paper").split()
    model = quickly_trained(train, 12, recipe="original", history_length=4, units=16, tower_units=[32], batch_size=32)
    recommender = Recommender(model)
    assert recommender.evaluate(validation.with_context(validation.reads.lengths // 2)).figures["model"]["hr"] > 0.17

    ids, known = train.ids.to_pylist(), train.articles.vectors
    answer = recommender.recommend(ids[:2], candidates=ids[30:90:20])
    chosen = known[[ids.index(name) for name in answer.items]]
    chances = model((np.r_[0 * known[:2], known[:2]][None], chosen[None]))[0]
    np.testing.assert_allclose(tf.sigmoid(answer.scores), chances, atol=1e-6)


def test_what_it_cannot_take_is_refused(rare, shop):
    with pytest.raises(InputError, match="read_news"):
        RARE()
    with pytest.raises(InputError, match="read_news"):
        rare.batches(shop.train)


def test_a_refresh_keeps_what_its_files_leave_out(site, tmp_path):
    ids, settings = site[1]["article_id"].to_pylist(), NewsSettings()
    model = RARE(read_news(*site, pd.DataFrame({"id": ids, "x": 1.0, "y": 2.0})), **QUICK)

    def refreshed(articles=None, vectors=None):
        newer = None if articles is None else load_articles(pd.DataFrame(articles), settings)[0]
        if vectors:
            (tmp_path / "v.csv").write_text(vectors)
        counts = task_of(CONFIG).take_in(model, Newest(newer, vectors and tmp_path / "v.csv", None, {}))
        table = model.news.articles.to_table().select(["id", "text", "category", "published", "vector"])
        return counts, {row.pop("id"): row for row in table.to_pylist()}

    before = refreshed()[1]
    counts, after = refreshed(
        {"id": [ids[0], "new"], "category": "local", "published": "2025-03-06"}, f"id,x,y\n{ids[1]},3,4"
    )
    assert (counts["new_articles"], counts["articles_without_a_vector"]) == (1, 1)
    assert (after[ids[0]], after[ids[1]]["vector"]) == (before[ids[0]] | {"category": "local"}, [3, 4])
    assert refreshed(vectors="id,x,y\nnew,5,6")[1] == after | {"new": after["new"] | {"vector": [5, 6]}}
    with pytest.raises(InputError, match="have size 3"):
        refreshed(vectors="id,x,y,z\nnew,5,6,7")


def test_a_refresh_with_articles_whose_text_was_not_found_is_refused(rare):
    unnamed, _ = load_articles(pd.DataFrame({"id": ["new"], "标题": "央行"}), NewsSettings())
    with pytest.raises(InputError, match="title or text"):
        task_of(CONFIG).take_in(rare, Newest(unnamed, None, None, {}))


def test_no_negative_is_an_article_that_was_not_yet_out(site):
    news = read_news(site[0], site[1].drop_columns("published"))
    reads = trainable_reads(news, 10**6)
    candidates, corrections = live_choices(news, reads, 23, np.random.default_rng(0))
    first_reads = site[0].to_pandas().groupby("article_id").timestamp.min().reindex(news.ids.to_pylist())
    was_out = first_reads.to_numpy()[candidates] < news.reads.times[reads, None].astype("datetime64[us]")
    is_used = corrections != BARRED
    assert was_out[:, 1:][is_used[:, 1:]].all()
    assert is_used.mean() > 0.5


def test_a_read_is_also_learnt_against_the_rest_of_the_list_that_it_came_from(tmp_path):
    start = pd.Timestamp("2025-03-01")
    rows = [(3, name, 0) for name in "abcde"] + [(1, "a", 5), (1, "b", 20), (2, "a", 6), (2, "b", 21), (2, "c", 200)]
    reads = pd.DataFrame(rows, columns=["user", "item", "time"])
    news = read_news(reads.assign(time=start + pd.to_timedelta(reads.time, "min")), pd.DataFrame({"id": list("abcde")}))
    # The second list comes after its read, and the third hours before it.
    lists = [(1, 19, ["a", "e", "b", "?", "d"], ["b"]), (2, 22, ["b", "c"], ["b"]), (2, 30, ["c", "d"], ["c"])]
    table = pd.DataFrame(lists, columns=["user_id", "impression_time", "article_ids_inview", "article_ids_clicked"])
    table.assign(impression_time=start + pd.to_timedelta(table.impression_time, "min")).to_parquet(
        tmp_path / "b.parquet"
    )
    informed = with_impressions(news, read_impressions(tmp_path / "b.parquet"))

    [read] = np.flatnonzero(informed.shown.lists_of(news.reads, np.arange(len(rows))) >= 0)
    candidates, corrections = shown_choices(informed, np.array([read]), 6, np.random.default_rng(0))
    first, *others = news.ids.take(candidates[corrections != BARRED]).to_pylist()
    assert (first, sorted(others)) == ("b", ["d", "e"])
    model = RARE(informed, **QUICK)
    from_a_list = [
        any((row == 0).sum() == 3 for batch, _ in model.batches(part) for row in batch.corrections.numpy())
        for part in (informed, news)
    ]
    assert from_a_list == [True, False]
    with pytest.raises(InputError, match="no click of the impressions"):
        with_impressions(news.reads_where(news.reads.items != 1), read_impressions(tmp_path / "b.parquet"))
