"""Reruns the RARE paper's experiments with the recipe `original`: baselines for K = 1..10, ablations and cold start."""

import argparse
from dataclasses import replace
from pathlib import Path

from matplotlib import pyplot

import tfseq
from benchmarks.news_sets import NEWS_SETS, ColdNews, exported, read_set
from tfseq.evaluation.baselines.news import NEWS_BASELINES
from tfseq.evaluation.protocols import measure
from tfseq.evaluation.ranks import Ranks

ABLATIONS = {
    "Encoders and cells": {
        "generic alone": {"encoders": "generic"},
        "specific alone": {"encoders": "specific"},
        "GRU": {"cell": "gru"},
        "RNN": {"cell": "rnn"},
    },
    "History and towers": {
        "history of 4": {"history_length": 4},
        "history of 20": {"history_length": 20},
        "towers of 1 layer": {"tower_units": [128]},
        "towers of 3 layers": {"tower_units": [128, 64, 32]},
    },
}
REFERENCE = "RARE, as few reads"
CUTOFFS = range(1, 11)


def plot(panels: dict[str, dict[str, tuple[Ranks, str]]], title: str, file: Path) -> None:
    figure, axes = pyplot.subplots(2, len(panels), figsize=(13, 6), sharex=True, layout="constrained")
    for column, (heading, lines) in zip(axes.T, panels.items(), strict=True):
        for axis, (key, label) in zip(column, {"recall": "HR@K", "ndcg": "NDCG@K"}.items(), strict=True):
            for name, (ranks, row) in lines.items():
                axis.plot(CUTOFFS, [ranks.at(k).gains(row)[key].mean() for k in CUTOFFS], marker=".", label=name)
            axis.set(ylabel=label)
        column[0].set(title=heading)
        column[1].set(xlabel="K")
        column[1].legend(fontsize="small")
    figure.suptitle(title)
    figure.savefig(file, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("plots", type=Path, help="the folder for the plots")
    parser.add_argument("--sets", nargs="+", choices=NEWS_SETS, default=NEWS_SETS)
    parser.add_argument("--reads", type=int, default=100_000, help="RARE trains on so many of the newest")
    parser.add_argument("--variant-reads", type=int, default=25_000, help="the same, for ablations and cold news")
    parser.add_argument("--epochs", type=int, default=3, help="at most")
    arguments = parser.parse_args()
    budget = {"recipe": "original", "max_reads": arguments.variant_reads, "epochs": arguments.epochs}
    for name in arguments.sets:
        train, test = read_set(arguments.data, name, "paper").split()
        # doc2vec runs once, and all the variants take its vectors.
        articles = tfseq.RARE(train, recipe="original", seed=0).news.articles
        train, test = (replace(news, articles=articles) for news in (train, test))
        variants = {"model": {"max_reads": arguments.reads}, REFERENCE: {}} | {
            label: change for group in ABLATIONS.values() for label, change in group.items()
        }
        rankers = {label: exported(train, **budget | change) for label, change in variants.items()}
        ranks = measure(rankers, test, baselines_from=train)
        cold = ColdNews(test)
        cold_ranks = cold.rank({"model": exported(cold.train, **budget)}, knows_age=False)
        ranks = replace(ranks, slices=ranks.slices | {"cold news": cold_ranks})
        print(f"{name}\n{ranks.evaluation()}\n", flush=True)

        groups = {"Baselines": ["model", "ItemPop", *NEWS_BASELINES]}
        groups |= {heading: [REFERENCE, *group] for heading, group in ABLATIONS.items()}
        panels = {
            heading: {"RARE" if row == "model" else row: (ranks, row) for row in group}
            for heading, group in groups.items()
        }
        cold = {label: part for label, part in ranks.slices.items() if label.startswith("cold")}
        panels["Cold start"] = {label: (part, "model") for label, part in ({"all": ranks} | cold).items()}
        plot(panels, f"RARE's original recipe on {name}", arguments.plots / f"rare-{name}.png")


if __name__ == "__main__":
    main()
