"""Measures RARE's `default` under each protocol, through its export."""

import argparse
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from benchmarks.news_new_articles import later_clicks, later_reads, text_alone, unread_places
from benchmarks.news_sets import NEWS_SETS, ColdNews, exported, loaded_export, read_set, trained
from tfseq.data.news import News
from tfseq.data.reading.impressions import read_impressions, with_impressions
from tfseq.evaluation.news.impressions import rank_impressions
from tfseq.evaluation.news.reads import judge_of, rank_reads
from tfseq.evaluation.news.served import rank_served
from tfseq.features.news_counters import BASIC, FROM_LOG

DAY = 86_400


def show(title: str, result: object) -> None:
    print(f"{title}\n{result}\n", flush=True)


def live(news: News, seed: int) -> None:
    test = news.with_context(news.reads.filter_events(news.clock.seconds < news.clock.seconds.max() - 2 * DAY).lengths)
    train = test.earlier()
    model = trained(train, seed=seed)
    ranker = loaded_export(model)
    show("text alone", text_alone(ranker, train, *later_reads(test)))
    show("after a refresh", unread_places(model))
    show("served", rank_served(model, test))

    blank = pa.repeat("", len(news.ids))
    without_text = replace(train, articles=replace(news.articles, texts=blank, categories=blank))
    judge = judge_of(test, {"model": ranker, "no text": exported(without_text, seed=seed)})
    judge.add_models({"without the reader's times": ranker}, len(BASIC + FROM_LOG))
    judge.add_models({"with age and one count": ranker}, len(BASIC))
    show("live, the last two days", rank_reads(judge).evaluation())


def impressions(news: News, seed: int, later: Path, earlier: Path | None) -> None:
    """Trains on the whole log, and on any `earlier` lists."""
    model = trained(with_impressions(news, read_impressions(earlier)) if earlier else news, seed=seed)
    ranker = loaded_export(model)
    shown = read_impressions(later)
    show("impressions", rank_impressions({"model": ranker}, news, shown))
    show("text alone", text_alone(ranker, news, *later_clicks(news, shown)))
    show("after a refresh", unread_places(model))


def cold_news(news: News, seed: int) -> None:
    """A tenth of the target articles are cold: the model learns from no read of theirs."""
    cold = ColdNews(news.split().validation)
    rankers = {"model": exported(cold.train, seed=seed)}
    for title, knows_age in {"their age known": True, "with no age": False}.items():
        show(f"cold news, {title}", cold.rank(rankers, knows_age).evaluation())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("set", choices=NEWS_SETS)
    parser.add_argument("protocol", choices=["live", "impressions", "cold-news"])
    parser.add_argument("--later", type=Path, help="for `impressions`: the behaviors file to judge on")
    parser.add_argument("--earlier", type=Path, help="for `impressions`: one to learn from")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    news = read_set(arguments.data, arguments.set, "live" if arguments.protocol == "live" else "paper")
    if arguments.protocol == "impressions":
        impressions(news, arguments.seed, arguments.later, arguments.earlier)
    else:
        (live if arguments.protocol == "live" else cold_news)(news, arguments.seed)


if __name__ == "__main__":
    main()
