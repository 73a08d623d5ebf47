from dataclasses import replace

import keras
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tfseq import RARE, InputError, read_news
from tfseq.text.subwords import Subwords

TOPICS = {
    "chinese": ("足球 比赛 冠军 球员 教练 进球", "天气 暴雨 台风 气温 预报 降雪"),
    "thai": ("ฟุตบอล นักเตะ ประตู โค้ช แชมป์ สนาม", "อากาศ ฝนตก พายุ ร้อน หนาว น้ำท่วม"),
    "japanese": ("サッカー 試合 ゴール 選手 監督 優勝", "天気 たいふう 大雨 気温 予報 ゆき"),
}


def topic_gap(vectors, topics):
    """How much closer the articles of one topic lie than those of two."""
    centred = vectors - vectors.mean(axis=0)
    unit = centred / np.linalg.norm(centred, axis=1, keepdims=True)
    is_same = topics[:, None] == topics
    return (unit @ unit.T)[is_same].mean() - (unit @ unit.T)[~is_same].mean()


@pytest.mark.parametrize("language", TOPICS)
def test_unseen_text_without_spaces_lands_by_its_topic(language):
    random, topics = np.random.default_rng(0), np.arange(3100) % 2
    texts = pa.array(["".join(random.choice(TOPICS[language][topic].split(), 12)) for topic in topics])
    subwords = Subwords.learn(texts[:3000])
    embeddings = subwords.latent_vectors(texts[:3000], 4)
    vectors = np.array([embeddings[tokens].sum(axis=0) for tokens in subwords.tokens(texts[3000:]).to_list()])
    assert topic_gap(vectors, topics[3000:]) > 0.5


def test_letter_case_makes_no_difference():
    subwords = Subwords.learn(pa.array(["Ærø i sne", "sne på ærø"]))
    upper, lower = subwords.tokens(pa.array(["ÆRØ I SNE", "ærø i sne"])).to_list()
    assert upper == lower != []


def test_doc2vec_places_new_text_after_a_round_trip_without_pickles(site, tmp_path):
    articles = pd.concat([site[1].to_pandas()] * 8, ignore_index=True)
    articles.loc[160:, "article_id"] += articles.index[160:].astype(str)
    RARE(read_news(site[0], articles), recipe="original", vector_size=16, units=4, seed=0).save(tmp_path / "m.keras")
    model = keras.saving.load_model(tmp_path / "m.keras", compile=False)
    known = model.news.articles
    renamed = replace(known, ids=pa.array([f"new {name}" for name in known.ids.to_pylist()]), vectors=None)
    inferred = model.article_encoder.completed(renamed, known).vectors
    topics = np.array([name.partition("-")[0] for name in known.ids.to_pylist()])
    assert topic_gap(np.r_[known.vectors, inferred], np.r_[topics, topics]) > 0.2


def test_vectors_must_have_the_size_that_the_settings_name(site):
    vectors = pd.DataFrame({"id": site[1]["article_id"].to_pylist(), "x": 1.0, "y": 2.0})
    news = read_news(*site, vectors)
    assert RARE(news, units=4).settings.vector_size == 2
    with pytest.raises(InputError, match=r"size 2, and must have model\.vector_size: 3"):
        RARE(news, vector_size=3)
    with pytest.raises(InputError, match=r"Set data\.vectors"):
        RARE(read_news(*site), text="vectors")


def test_the_tokeniser_outlives_reseeding_and_a_cleared_session():
    subwords, texts = Subwords.learn(pa.array(["snow on the isle", "the isle in snow"])), pa.array(["snow isle"])
    before = subwords.tokens(texts).to_list()
    keras.utils.set_random_seed(0)
    keras.backend.clear_session()
    assert subwords.tokens(texts).to_list() == before
