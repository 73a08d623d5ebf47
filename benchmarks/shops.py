"""What a catalogue, event types and earlier visits add, through the exported model.

Each trial trains the default model with an input and without it.
"""

import argparse
import functools
import json
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv
from sklearn.feature_extraction.text import TfidfVectorizer

import tfseq
from benchmarks.sets import read_set
from tfseq.data.catalogue import Catalogue
from tfseq.data.indices import UNKNOWN, indices_in
from tfseq.data.sessions import Sessions, equals_before
from tfseq.evaluation.asking import Question, ask, ids_of
from tfseq.evaluation.next_click import judged_targets
from tfseq.support.progress import Progress
from tfseq.training.metrics import MISSED, gains

PURCHASE = "transaction"
CART = "addtocart"
COLD_SHARE = 0.1
# The best of 1, 0.7, 0.4 and 0 on validation.
TF_IDF_DECAY = 0.7
FIRST_CLICKS = 3
CASES_PER_CALL = 500
MOST_LISTED = 64
# One user in so many of Globo's, and the share of their clicks that is held out.
GLOBO_THINNING = 10
GLOBO_HELD_SHARE = 0.03


@dataclass(frozen=True)
class Trial:
    data: Path
    is_validation: bool  # the test events are then left out altogether, and the newest of the rest take their place
    is_ablation: bool
    settings: dict[str, Any]

    def model(self, train: Sessions, catalogue: Catalogue | None = None, **changes: Any) -> tfseq.GRU4Rec:
        started = time.perf_counter()
        model = tfseq.GRU4Rec(train.vocabulary.with_catalogue(catalogue), **{"seed": 0} | self.settings | changes)
        model.fit(train, verbose=0)
        print(f"  trained in {time.perf_counter() - started:.0f} s", flush=True)
        return model

    def served(self, model: tfseq.GRU4Rec) -> tfseq.Recommender:
        if self.is_validation:
            return tfseq.Recommender(model)
        with tempfile.TemporaryDirectory() as folder:
            model.export(folder)
            return tfseq.Recommender.load(folder)

    def events(self, path: str) -> pa.Table:
        options = csv.ParseOptions(delimiter="\t", quote_char=False)
        return csv.read_csv(self.data / path, parse_options=options)

    def split(self, log: Any, share: float) -> tuple[Sessions, Sessions]:
        train, test = log.split(share)
        return train.divided(test.target_count) if self.is_validation else (train, test)


def ranks_of(served: tfseq.Recommender, sessions: Sessions, targets: np.ndarray, **question: Any) -> np.ndarray:
    indexed = sessions.indexed_by_ids(ids_of(served.ranker))
    return ask(served.ranker, indexed, targets, Question(20, **question), Progress("evaluating", len(targets))).ranks


def report(title: str, ranks: np.ndarray, cutoff: int = 20) -> None:
    figures = ", ".join(f"{name} {100 * np.mean(gain):.2f}" for name, gain in gains(ranks, cutoff).items())
    print(f"{title}: {figures} at {cutoff}, over {len(ranks):,}", flush=True)


def rank_in(items: list[str], target: str) -> int:
    return items.index(target) + 1 if target in items else MISSED


def sessions_with_categories(trial: Trial, name: str) -> None:
    train, test = read_set(trial.data / "sessions", name)
    catalogue = tfseq.read_catalogue(trial.data / "sessions" / name / "items.tsv.gz")
    if trial.is_validation:
        train, test = train.divided(test.target_count)
        # As in the test files, every item has clicks in train. Otherwise the catalogue would win by cold items alone.
        test = test.indexed_by(train.vocabulary)
        test = test.filter_events(test.items != UNKNOWN).without_empty()
        test = replace(test, context=np.ones_like(test.context))
        catalogue = catalogue.take(np.flatnonzero(train.vocabulary.indices(catalogue.ids) != UNKNOWN))
    variants = {"with its catalogue": catalogue} | ({"without": None} if trial.is_ablation else {})
    for title, own in variants.items():
        report(f"{name}, {title}", ranks_of(trial.served(trial.model(train, own)), test, test.target_events()))


def beauty_sets(trial: Trial) -> tuple[Sessions, Sessions, Catalogue]:
    """Each user's last item is tested. The one before is not trained on, and serves for validation."""
    events = trial.events("shops/amazon_beauty/events.tsv.gz").drop_columns("time")
    users = tfseq.read_log(events, columns={"time": "position"}).sessions
    from_end = users.lengths[users.owners] - users.positions
    test = users.filter_events(from_end > 1) if trial.is_validation else users
    catalogue = tfseq.read_catalogue(trial.data / "shops/amazon_beauty/items.tsv.gz")
    return users.filter_events(from_end > 2), replace(test, context=test.lengths - 1), catalogue


def beauty(trial: Trial) -> None:
    train, test, catalogue = beauty_sets(trial)
    variants = {"with its catalogue": (catalogue, {})}
    if trial.is_ablation:
        variants |= {"titles alone": (catalogue, {"content_columns": []}), "without": (None, {})}
    for title, (own, changes) in variants.items():
        served = trial.served(trial.model(train, own, **changes))
        report(f"beauty, {title}", ranks_of(served, test, test.target_events(), excludes_history=True), cutoff=10)


def cold(trial: Trial) -> None:
    """A seeded tenth of Beauty's catalogue is never clicked in training."""
    train, test, catalogue = beauty_sets(trial)
    is_cold = np.random.default_rng(0).random(len(catalogue)) < COLD_SHARE
    cold_ids = catalogue.ids.filter(is_cold)
    is_cold_id = indices_in(cold_ids, train.ids) != UNKNOWN
    train = train.filter_events(~is_cold_id[train.items]).without_empty()
    model = trial.model(replace(train, context=np.minimum(train.lengths, 1)), catalogue)
    served = trial.served(model)

    has_cold_target = is_cold_id[test.items[test.target_events()]]
    cases = test.take(has_cold_target).to_lists().to_pylist()
    report("cold items among themselves", ranks_of_last(served, cases, candidates=cold_ids))
    report("TF-IDF likeness", tf_idf_ranks(trial, cases, cold_ids.to_pylist(), decay=1.0))
    report("  with newer clicks weighing more", tf_idf_ranks(trial, cases, cold_ids.to_pylist(), TF_IDF_DECAY))

    ranks = ranks_of(served, test, test.target_events(), excludes_history=True)
    report("cold items in open lists", ranks[has_cold_target])
    report("clicked items in open lists", ranks[~has_cold_target])
    clicked_cases = test.take(~has_cold_target).to_lists().to_pylist()
    report("the same, with the cold ones excluded", ranks_of_last(served, clicked_cases, exclude=cold_ids))


def ranks_of_last(served: tfseq.Recommender, cases: list[list[str]], **filters: Any) -> np.ndarray:
    """Of each case's last item, among those that its history does not hold."""
    ranks = []
    for start in range(0, len(cases), CASES_PER_CALL):
        part = cases[start : start + CASES_PER_CALL]
        answers = served.recommend_many([case[:-1] for case in part], k=MOST_LISTED, **filters)
        for answer, (*history, target) in zip(answers, part, strict=True):
            ranks.append(rank_in([item for item in answer.items if item not in history], target))
    return np.array(ranks)


def tf_idf_ranks(trial: Trial, cases: list[list[str]], cold_ids: list[str], decay: float) -> np.ndarray:
    """By the cosine of title, category and brand to those of the history, each weighing `decay` times the next."""
    items = trial.events("shops/amazon_beauty/items.tsv.gz")
    texts = pc.binary_join_element_wise(items["title"], items["category"], items["brand"], " ").to_pylist()
    vectors = TfidfVectorizer().fit_transform(texts)
    rows = {item: row for row, item in enumerate(items["item_id"].to_pylist())}
    cold_vectors = vectors[[rows[item] for item in cold_ids]]
    ranks = []
    for *history, target in cases:
        weights = decay ** np.arange(len(history))[::-1]
        scores = cold_vectors @ (weights @ vectors[[rows[item] for item in history]])
        scores[np.isin(cold_ids, history)] = -1
        ranks.append(np.count_nonzero(scores >= scores[cold_ids.index(target)]))
    return np.array(ranks)


def buyers(trial: Trial) -> None:
    """The newest tenth's purchases, each from all of its user's earlier events."""
    events = trial.events("shops/retailrocket_buyers/events.tsv.gz")
    train, test = trial.split(tfseq.read_log(events), 0.1)
    purchases = judged_targets(test, PURCHASE)
    starts = test.offsets[test.owners[purchases]]
    ends = test.basket_starts()[purchases]
    is_new = np.array(
        [test.items[own] not in test.items[start:end] for own, start, end in zip(purchases, starts, ends, strict=True)]
    )

    report("buyers, the rule", np.array([rule_rank(test, *case) for case in zip(starts, ends, purchases, strict=True)]))
    # A basket's lines share one list, so only one of them can come first.
    best_possible = 1 + equals_before(np.where(is_new, -1, ends))
    report("the best order of the items seen", np.where(is_new, MISSED, best_possible))
    sold = np.bincount(train.items[train.types == train.type_names.index(PURCHASE)], minlength=len(train.ids))
    by_sales = np.array([np.count_nonzero(sold >= sold[item]) for item in test.items[purchases[is_new]]])
    report("best sellers, for items new to the user", by_sales)
    # The set has no catalogue. A list of its ids stands in, so that items which arrive after training are known.
    id_list = tfseq.read_catalogue(pa.table({"item_id": pc.unique(events["item_id"])}))
    variants = {"with a list of ids": (id_list, {})}
    if trial.is_ablation:
        variants |= {"without types": (id_list, {"use_types": False}), "without the list": (None, {})}
    for title, (catalogue, changes) in variants.items():
        served = trial.served(trial.model(train, catalogue, **changes))
        report(f"buyers, {title}", ranks_of(served, test, purchases, goal=PURCHASE))
        report(
            "  items new to the user", ranks_of(served, test, purchases[is_new], goal=PURCHASE, excludes_history=True)
        )


def rule_rank(sessions: Sessions, start: int, end: int, target: int) -> int:
    """Seen and not bought, carts first, newest first."""
    items = sessions.items[start:end][::-1]
    names = np.array(sessions.type_names)[sessions.types[start:end]][::-1]
    listed = dict.fromkeys([*items[names == CART], *items])
    bought = set(items[names == PURCHASE])
    return rank_in([item for item in listed if item not in bought], sessions.items[target])


def returning(trial: Trial) -> None:
    """The first three clicks of Globo's return visits."""
    events = trial.events("news/globo/reads.tsv.gz")
    log = tfseq.read_log(events.filter(events["user_id"].to_numpy() % GLOBO_THINNING == 0))
    train, test = trial.split(log, GLOBO_HELD_SHARE)
    targets = test.target_events()
    visit_starts = test.visit_starts()[targets]
    is_early = (test.positions[visit_starts] > 0) & (targets - visit_starts < FIRST_CLICKS)
    early = targets[is_early]
    is_first = early == visit_starts[is_early]
    opens_visit = test.opens_visit()
    visit_lengths = np.diff(np.flatnonzero(opens_visit), append=len(opens_visit))
    # The same events, with each visit as a history of its own.
    alone = replace(test, lengths=visit_lengths, context=np.zeros_like(visit_lengths), visits=None)
    untimed = replace(alone, times=None)

    served = trial.served(trial.model(train))
    for title, sessions in (("with their earlier visits", test), ("without", alone)):
        ranks = ranks_of(served, sessions, early)
        report(f"globo, {title}", ranks)
        report("  the second and third alone", ranks[~is_first])
    inside = judged_targets(test)
    report("clicks inside a visit, from that visit's ids alone", ranks_of(served, untimed, inside))
    if trial.is_ablation:
        served = trial.served(trial.model(train, across_visits=False))
        report("the same, by a model of single visits", ranks_of(served, untimed, inside))
        report("  and the first three clicks", ranks_of(served, untimed, early))


TRIALS = {
    "diginetica": functools.partial(sessions_with_categories, name="diginetica"),
    "tmall": functools.partial(sessions_with_categories, name="tmall"),
    "beauty": beauty,
    "cold": cold,
    "buyers": buyers,
    "returning": returning,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds sessions/, shops/ and news/")
    parser.add_argument("trials", nargs="+", choices=list(TRIALS))
    parser.add_argument("--validation", action="store_true", help="for tuning: no test event is ranked")
    parser.add_argument("--ablation", action="store_true", help="also train without each input")
    parser.add_argument("--settings", type=json.loads, default={}, help="of the model, as JSON")
    arguments = parser.parse_args()
    for name in arguments.trials:
        TRIALS[name](Trial(arguments.data, arguments.validation, arguments.ablation, arguments.settings))


if __name__ == "__main__":
    main()
