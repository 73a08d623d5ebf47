import math

import tensorflow as tf

import tfseq
from tfseq.evaluation import gate
from tfseq.workflows import release
from tfseq.workflows.layout import Candidate


def reviewed(folder, judged, final, validation):
    candidate = Candidate(folder)
    tfseq.export_model(judged, candidate.judged)
    tfseq.export_model(final, candidate.final)
    return release.review(candidate, validation)[0]


def test_a_final_model_that_got_worse_is_refused(shop, trained, tmp_path):
    untrained = tfseq.GRU4Rec(trained.vocabulary, recipe="paper-2018", units=4, seed=0)
    review = reviewed(tmp_path, trained, untrained, shop.validation)
    assert "lowered its MRR" in review.final_objections[0]
    assert gate.lift_objections(review.validation, 0) == []
    assert "that of popularity" in gate.lift_objections(tfseq.Recommender(untrained).evaluate(shop.validation), 0)[0]


def test_one_weight_that_is_not_finite_is_refused(shop, trained, tmp_path):
    broken = trained.grown(trained.vocabulary)
    table = broken.item_space.table
    table.assign(tf.tensor_scatter_nd_update(table.value, [[table.shape[0] - 1, 0]], [math.nan]))
    assert "not all finite" in reviewed(tmp_path, trained, broken, shop.validation).final_objections[0]


def test_a_tie_with_popularity_is_no_pass(trained):
    only_misses = tfseq.Recommender(trained).evaluate(tfseq.Sessions.from_lists([["maps-3", "unknown"]]))
    assert gate.lift_objections(only_misses, 0)
