import json
import subprocess
import sys
from pathlib import Path

import pytest

from tfseq import Recommender


@pytest.mark.parametrize(("fixture", "data"), [("reranking", "shop"), ("rare", "news")])
@pytest.mark.slow
def test_two_devices_train_to_the_accuracy_of_one(request, fixture, data):
    settings = request.getfixturevalue(fixture).settings
    words = [sys.executable, Path(__file__).with_name("distributed_fit.py"), settings.type, settings.model_dump_json()]
    two = json.loads(subprocess.check_output(words))
    evaluation = Recommender.load(request.getfixturevalue(f"{fixture}_exported")).evaluate(
        request.getfixturevalue(data).validation
    )
    one, baseline = (evaluation.figures[name]["mrr"] for name in ("model", evaluation.baseline))
    assert two["in_step"]
    assert abs(two["mrr"] - one) < 0.15 * (one - baseline)
