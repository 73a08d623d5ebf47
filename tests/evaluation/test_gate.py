import math
from dataclasses import replace

import numpy as np
import tensorflow as tf

import tfseq
from tfseq.config import Config
from tfseq.evaluation import gate
from tfseq.evaluation.ranks import Ranks
from tfseq.workflows.steps.plan import Plan
from tfseq.workflows.steps.review import review_of
from tfseq.workflows.store.layout import Candidate
from tfseq.workflows.store.record import LearntLog

FIRST = Plan("first_run", "from scratch", LearntLog("", 0, 0, 0))


def reviewed(folder, judged, final, validation):
    candidate = Candidate(folder)
    tfseq.export_model(judged, candidate.judged)
    tfseq.export_model(final, candidate.final)
    return review_of(candidate, validation, Config(data={"events": "none"}, output="none"), FIRST)[0]


def test_a_final_model_that_got_worse_is_refused(shop, trained, tmp_path):
    untrained = tfseq.GRU4Rec(trained.vocabulary, recipe="paper-2018", units=4, seed=0)
    review = reviewed(tmp_path, trained, untrained, shop.validation)
    assert "lowered its MRR" in review.objections[0]
    assert gate.lift_objections(review.validation, 0) == []
    assert "that of popularity" in gate.lift_objections(tfseq.Recommender(untrained).evaluate(shop.validation), 0)[0]


def test_one_weight_that_is_not_finite_is_refused(shop, trained, tmp_path):
    broken = trained.grown(trained.vocabulary)
    table = broken.item_space.table
    table.assign(tf.tensor_scatter_nd_update(table.value, [[table.shape[0] - 1, 0]], [math.nan]))
    assert "not all finite" in reviewed(tmp_path, trained, broken, shop.validation).objections[0]


def test_a_tie_with_popularity_is_no_pass(trained):
    only_misses = tfseq.Recommender(trained).evaluate(tfseq.Sessions.from_lists([["maps-3", "unknown"]]))
    assert gate.lift_objections(only_misses, 0)


def drawn(random, count, **hit_rates):
    """Ranks in which each name's target comes first so often, and is missed otherwise."""
    ranks = {name: np.where(random.random(count) < rate, 1, 99) for name, rate in hit_rates.items()}
    return Ranks("next-click", 20, "model", ranks)


def test_sampling_noise_is_allowed_for_and_a_real_drop_is_not():
    random = np.random.default_rng(0)

    def refusals(own, max_drop=0.0):
        """Of 200 days, beside the live model and beside its recorded figure."""
        days = [drawn(random, 2000, model=own, live=0.3) for _ in range(200)]
        records = [gate.Recorded(random.binomial(500, 0.3) / 500, 500) for _ in days]
        return (
            sum(bool(gate.live_objections(day, None, max_drop)) for day in days),
            sum(
                bool(gate.live_objections(day.without("live"), each, max_drop))
                for day, each in zip(days, records, strict=True)
            ),
        )

    assert max(refusals(0.3)) <= 2
    assert min(refusals(0.17)) >= 195
    assert max(refusals(0.17, max_drop=0.5)) <= 2


def test_beside_a_live_model_a_tie_with_the_baseline_passes_and_a_real_shortfall_does_not():
    random = np.random.default_rng(0)

    def passes(own):
        runs = (replace(drawn(random, 1000, model=own, live=own, base=0.3), baseline="base") for _ in range(200))
        return sum(not gate.lift_objections(ranks.evaluation(), -gate.lift_allowance(ranks)) for ranks in runs)

    assert passes(0.3) >= 198
    assert passes(0.15) == 0
    assert gate.lift_allowance(drawn(random, 1000, model=0.3)) == 0


def test_a_first_model_must_lead_its_baseline_beyond_chance_and_on_enough_cases():
    random = np.random.default_rng(0)

    def passes(count, own, has_rival=False, min_lift=0.0):
        """Of 200 runs, with a baseline that hits a tenth of the time."""
        runs = (replace(drawn(random, count, model=own, base=0.1), baseline="base") for _ in range(200))
        return sum(
            not gate.lift_objections(ranks.evaluation(), min_lift)
            + gate.evidence_objections(ranks, min_lift, has_rival)
            for ranks in runs
        )

    assert passes(1000, 0.1) <= 10
    assert passes(1000, 0.1, has_rival=True) > 70
    assert passes(1000, 0.2) == 200
    assert passes(78, 0.9) == 0
    assert passes(78, 0.9, has_rival=True) == 0
    assert passes(78, 0.9, min_lift=-1) == 200
