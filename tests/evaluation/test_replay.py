import math

import numpy as np
import pytest
import tensorflow as tf

from tfseq import GRU4Rec, Recommender, Sessions
from tfseq.evaluation import next_click
from tfseq.ranking import retrieve
from tfseq.ranking.sessions import SessionRanker
from tfseq.training.tfrs_access import tfrs_module


def test_figures_of_a_case_worked_by_hand():
    class Fixed:
        vocabulary = Sessions.from_lists([list("aaaaabbbbcccdde")]).vocabulary
        max_history = 5

        def ranker(self):
            return SessionRanker(self)

        def encode(self, clicks, starts, ends):
            return tf.ones([tf.size(ends), 1])

        def item_scorer(self):
            return lambda queries: queries * [1.0, 5.0, 4.0, 3.0, 3.0]

    # Ranks of the targets: b 1, c 2, d tied for 3 and 4, a 5, ? unseen; then, after no known click, a 1.
    evaluation = Recommender(Fixed()).evaluate(Sessions.from_lists([list("abcda?"), list("?a")]), cutoff=3)
    assert evaluation.predictions == 6
    assert evaluation.unseen_targets == 1
    expected = {"recall": 3 / 6, "mrr": 2.5 / 6, "ndcg": (2 + 1 / math.log2(3)) / 6, "coverage": 4 / 5}
    assert evaluation.figures["model"] == pytest.approx(expected)
    assert evaluation.figures["popularity"]["mrr"] == pytest.approx((1 / 2 + 1 / 3 + 1 + 1) / 6)
    assert evaluation.slices["repeats"].predictions == 1
    # Without their histories, b, c and the last a come first, and d is tied for 1 and 2.
    assert evaluation.slices[next_click.NEW_ITEMS].figures["model"]["mrr"] == pytest.approx(3.5 / 5)


@pytest.mark.parametrize("value", [0.0, math.nan])
def test_a_model_without_an_opinion_scores_nothing(shop, value):
    model = GRU4Rec(shop.train.vocabulary, recipe="paper-2018", units=4)
    model.item_space.table.assign(tf.fill(model.item_space.table.shape, value))
    assert Recommender(model).evaluate(shop.train.take(np.arange(20))).figures["model"]["recall"] == 0


def test_the_saved_models_answers_reproduce_the_offline_figures(shop, trained, exported, monkeypatch):
    monkeypatch.setattr(retrieve, "_SCORES_PER_CHUNK", 4000)
    monkeypatch.setattr("tfseq.evaluation.asking._TARGETS_PER_CALL", 300)
    sessions = shop.validation.followed_by(Sessions.from_lists([["?", "maps-2", "?", "maps-3"]]))
    cases = [
        ("\t".join(clicks[:place]), clicks[place].encode())
        for clicks, context in zip(sessions.to_lists().to_pylist(), sessions.context, strict=True)
        for place in range(context, len(clicks))
    ]
    histories, targets = zip(*cases, strict=True)
    shown = tf.saved_model.load(str(exported)).signatures["serving_default"](history=tf.constant(histories))["items"]
    ranks = 1 + np.nonzero(shown.numpy() == np.array(targets, object)[:, None])[1]
    expected = {
        "recall": len(ranks) / len(cases),
        "mrr": np.sum(1 / ranks) / len(cases),
        "ndcg": np.sum(1 / np.log2(1 + ranks)) / len(cases),
        "coverage": len(np.unique(shown)) / len(trained.vocabulary),
    }
    for recommender in (Recommender(trained), Recommender.load(exported)):
        assert recommender.evaluate(sessions).figures["model"] == pytest.approx(expected, abs=1e-6)


def test_tfrs_top_k_metrics_agree(shop, trained):
    sessions = shop.validation.indexed_by(trained.vocabulary)
    targets = sessions.target_events()
    starts = np.maximum(np.repeat(sessions.offsets[:-1], sessions.lengths)[targets], targets - trained.max_history)
    queries = trained.encode(*(tf.constant(part, tf.int32) for part in (sessions.items, starts, targets)))
    vectors, true_items = trained.item_matrix(), sessions.items[targets]
    with tfrs_module() as tfrs:
        metric = tfrs.metrics.FactorizedTopK(tfrs.layers.factorized_top_k.BruteForce().index(vectors), ks=(1, 5, 20))
    metric.update_state(queries, tf.gather(vectors, true_items), true_candidate_ids=true_items)
    ours = [Recommender(trained).evaluate(shop.validation, k).figures["model"]["recall"] for k in (1, 5, 20)]
    assert ours == pytest.approx([float(accuracy) for accuracy in metric.result()], abs=1e-6)
