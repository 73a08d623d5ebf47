import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import ndcg_score, roc_auc_score

from tfseq import InputError, read_news
from tfseq.data.reading.impressions import read_impressions
from tfseq.evaluation.news.impressions import list_figures, rank_impressions
from tfseq.evaluation.news.reads import sampled_rivals
from tfseq.evaluation.protocols import measure

HOUR = 3600


def test_trending_under_the_live_protocol_is_that_of_a_plain_replay(site):
    _, news = read_news(site[0], site[1].drop_columns("published"), live_hours=12).split(0.1)
    reads = pd.DataFrame({"reader": news.reads.owners, "article": news.reads.items, "time": news.clock.seconds})
    ranks = []
    for read in news.reads.target_events():
        reader, article, time = news.reads.owners[read], news.reads.items[read], news.clock.seconds[read]
        known, history = reads[reads.time < time], news.reads.items[news.reads.offsets[reader] : read]
        heat = np.exp((known.time - time) / 1800).groupby(known.article).sum()
        live = heat[known.groupby("article").time.min() >= time - 12 * HOUR].drop(history, errors="ignore")
        if len(history) and article in live.index:
            ranks.append((live >= live[article]).sum())
    evaluation = measure({}, news).evaluation()
    assert (evaluation.predictions, evaluation.unseen_targets) == (len(ranks), news.target_count - len(ranks))
    assert 0 < evaluation.unseen_targets < len(ranks)
    expected = {"hr": np.mean([r <= 10 for r in ranks]), "ndcg": np.mean([(r <= 10) / math.log2(1 + r) for r in ranks])}
    assert {key: evaluation.figures["trending"][key] for key in expected} == pytest.approx(expected, abs=1e-6)


def test_the_papers_rivals_are_100_distinct_articles_that_the_reader_never_reads(news):
    news, reads = news.validation, news.validation.reads.target_events()[:50]
    for read, rivals in zip(
        reads, sampled_rivals(news, reads, np.unique(news.reads.items), np.random.default_rng(0)), strict=True
    ):
        assert len(set(rivals) - set(news.reads.items[news.reads.owners == news.reads.owners[read]]) - {-1}) == 100


def test_the_collaborative_baselines_find_two_camps_of_readers():
    random = np.random.default_rng(0)
    rows = [
        (reader, 12 * (reader % 10) + article, place)
        for reader in range(400)
        for place, article in enumerate(random.permutation(12)[:11])
    ]
    news = read_news(pd.DataFrame(rows, columns=["user", "item", "time"]), pd.DataFrame({"id": range(120)}))
    train, validation = news.split()
    figures = measure({}, validation, baselines_from=train).evaluation().figures
    assert figures.pop("ItemPop")["hr"] < 0.2
    assert {name: row["hr"] > 0.8 for name, row in figures.items()} == {"BPR-MF": True, "eALS": True, "NeuMF": True}


def test_slices(rare, news):
    evaluation = measure({"model": rare.ranker()}, news.validation).evaluation()
    judged = news.validation.reads.items[news.validation.judgeable_reads()]
    assert evaluation.slices["cold news"].predictions == (~np.isin(judged, news.train.reads.items)).sum()
    cold = evaluation.slices["cold users"].figures
    assert cold["trending"]["mrr"] < cold["model"]["mrr"] != evaluation.figures["model"]["mrr"]


def test_figures_within_lists_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    scores, is_clicked = random.normal(size=(40, 15)), random.random((40, 15)) < 0.15
    is_listed = np.arange(15) < random.integers(2, 16, (40, 1))
    lists = [(clicks[kept], row[kept]) for clicks, row, kept in zip(is_clicked, scores, is_listed, strict=True)]
    expected = [
        [
            roc_auc_score(clicks, row),
            np.mean(1 / (1 + np.flatnonzero(clicks[np.argsort(-row)]))),
            *(ndcg_score([clicks], [row], k=k) for k in (5, 10)),
        ]
        for clicks, row in lists
        if 0 < clicks.sum() < len(clicks)
    ]
    np.testing.assert_allclose(list_figures(scores, is_clicked & is_listed, is_listed), expected)
    tied = list_figures(np.zeros((1, 4)), np.array([[True, False, False, False]]), np.ones((1, 4), bool))
    assert tied[0, :2].tolist() == [0.5, 0.25]


def test_impressions_in_both_formats(rare, news, site, tmp_path):
    reads, ids, random = site[0].to_pandas(), site[1].to_pandas().set_index("article_id"), np.random.default_rng(0)
    later = reads[reads.timestamp > pd.to_datetime(news.train.clock.now, unit="s")].iloc[:300]
    newest = [ids.index[ids.published < time][-30:] for time in later.timestamp]
    shown = [sorted({click, *random.choice(out, 6)}) for click, out in zip(later.article_id, newest, strict=True)]
    lists = pd.DataFrame({"user_id": later.user_id, "impression_time": later.timestamp, "article_ids_inview": shown})
    lists.assign(article_ids_clicked=[[click] for click in later.article_id]).to_parquet(tmp_path / "b.parquet")
    (tmp_path / "b.tsv").write_text(
        "".join(
            f"1\t{read.user_id}\t{read.timestamp:%-m/%-d/%Y %-I:%M:%S %p}\t\t"
            + " ".join(f"{name}-{int(name == read.article_id)}" for name in names)
            + "\n"
            for read, names in zip(later.itertuples(), shown, strict=True)
        )
    )
    rankers = {"model": rare.ranker()}
    ebnerd, mind = (
        rank_impressions(rankers, news.train, read_impressions(tmp_path / f)) for f in ("b.parquet", "b.tsv")
    )
    assert ebnerd == mind
    assert mind.predictions == 300
    assert mind.figures["model"]["auc"] > mind.figures["trending"]["auc"] > 0.5
    without_clock = rank_impressions(
        {}, news.train.with_reads(replace(news.train.reads, times=None)), read_impressions(tmp_path / "b.tsv")
    )
    assert without_clock.figures["ItemPop"] == mind.figures["ItemPop"]
    with pytest.raises(InputError, match="before the log ends"):
        rank_impressions(rankers, news.validation, read_impressions(tmp_path / "b.tsv"))
