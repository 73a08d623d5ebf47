"""Measures RARE's `default` under the three protocols, through its export, with and without the popularity terms."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import tensorflow as tf

from benchmarks.news_sets import NEWS_SETS, ColdNews, exported, read_set
from tfseq.data.news import News
from tfseq.data.reading.impressions import read_impressions
from tfseq.evaluation.news.impressions import rank_impressions
from tfseq.evaluation.news.lists import Lists, Scorer
from tfseq.evaluation.news.reads import judge_of, rank_reads
from tfseq.features.news_counters import BASIC, FROM_LOG
from tfseq.ranking.ranker import Ranker

DAY = 86_400


def both_models(train: News, seed: int) -> dict[str, Ranker]:
    return {"model": exported(train, seed=seed), "text alone": exported(train, seed=seed, popularity=False)}


def as_stored(ranker: Ranker, news: News) -> Scorer:
    """Scores through `recommend`, and so with the counters as they stood at the end of training."""
    ids = np.array(news.ids.to_pylist(), object)

    def score(lists: Lists, _: np.ndarray) -> np.ndarray:
        histories = [
            ids[news.reads.items[end - length : end]] for end, length in zip(lists.ends, lists.lengths, strict=True)
        ]
        history, candidates = (tf.constant(list(map("\t".join, part))) for part in (histories, ids[lists.candidates]))
        answer = ranker.recommend(history, tf.fill(history.shape, ""), candidates, tf.fill(history.shape, 101))
        rows = zip(answer["items"].numpy(), answer["scores"].numpy(), ids[lists.candidates], strict=True)
        by_id = [(dict(zip(items, scores, strict=True)), names) for items, scores, names in rows]
        return np.array([[scores[name.encode()] for name in names] for scores, names in by_id])

    return score


def live(data: Path, name: str, seed: int) -> None:
    news = read_set(data, name, "live")
    test = news.with_context(news.reads.filter_events(news.clock.seconds < news.clock.seconds.max() - 2 * DAY).lengths)
    rankers = both_models(test.earlier(), seed)
    blank = pa.repeat("", len(news.ids))
    rankers["no text"] = exported(
        replace(test.earlier(), articles=replace(news.articles, texts=blank, categories=blank)), seed=seed
    )
    judge = judge_of(test, rankers)
    judge.add_models({"without the reader's times": rankers["model"]}, len(BASIC + FROM_LOG))
    judge.add_models({"with age and one count": rankers["model"]}, len(BASIC))
    print(f"{name}, live, the last two days\n{rank_reads(judge).evaluation()}\n", flush=True)


def paper(data: Path, name: str, seed: int, impressions: Path | None) -> None:
    train, test = read_set(data, name, "paper").split()
    rankers = both_models(train, seed)
    judge = judge_of(test, rankers)
    judge.scorers["through `recommend`"] = as_stored(rankers["model"], test)
    print(f"{name}, paper\n{rank_reads(judge).evaluation()}\n", flush=True)
    if impressions:
        print(f"{name}, impressions\n{rank_impressions(rankers, test, read_impressions(impressions))}\n", flush=True)


def cold_news(data: Path, name: str, seed: int) -> None:
    cold = ColdNews(read_set(data, name, "paper").split().validation)
    rankers = {"model": exported(cold.train, seed=seed)}
    cases = {
        "age known, reads unknown": (True, True),
        "age known, zero reads": (True, False),
        "neither": (False, False),
    }
    for title, known in cases.items():
        print(f"{name}, paper, cold news: {title}\n{cold.rank(rankers, *known).evaluation()}\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("set", choices=NEWS_SETS)
    parser.add_argument("protocol", choices=["live", "paper", "cold-news"])
    parser.add_argument("--impressions", type=Path, help="with `paper`: the set's behaviors file")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if arguments.protocol == "paper":
        paper(arguments.data, arguments.set, arguments.seed, arguments.impressions)
    else:
        (live if arguments.protocol == "live" else cold_news)(arguments.data, arguments.set, arguments.seed)


if __name__ == "__main__":
    main()
