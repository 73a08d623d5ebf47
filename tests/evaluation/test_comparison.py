import numpy as np
import pytest

from tfseq.evaluation.comparison import Comparison
from tfseq.evaluation.ranks import Ranks


@pytest.mark.parametrize("repeats", [1, 25])
def test_the_interval_is_that_of_the_histories_however_often_each_repeats_its_outcome(repeats):
    is_hit = np.random.default_rng(0).random((2, 400)) < [[0.6], [0.4]]
    model, other = np.repeat(np.where(is_hit, 1, 99), repeats, axis=1)
    ranks = Ranks(
        "next-click", 20, "other", {"model": model, "other": other}, owners=np.repeat(np.arange(400), repeats)
    )
    found = Comparison.of(ranks).differences["recall"]

    leads = is_hit[0].astype(int) - is_hit[1]
    margin = 1.96 * leads.std() / np.sqrt(len(leads))
    assert found.mean == pytest.approx(leads.mean())
    assert found.low == pytest.approx(leads.mean() - margin, abs=0.15 * margin)
    assert found.high == pytest.approx(leads.mean() + margin, abs=0.15 * margin)
