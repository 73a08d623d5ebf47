import json
import re

import pytest

from tfseq.config import load_config

COMPLETE = 1  # in Optuna's journal
QUICK = ["model.rerank=false", "model.epochs=1", "model.gradient_steps=1"]


@pytest.mark.slow
def test_it_resumes_without_the_test_file_and_writes_a_config_that_is_ready(tmp_path, write_project, command):
    config, tuned = write_project(tmp_path), tmp_path / "elsewhere/tuned.yaml"
    tuned.parent.mkdir()

    def tune(*arguments):
        return command("tune", config, "-o", tuned, *arguments, *(f"--set={each}" for each in QUICK))

    late = tune("--minutes", 0)
    assert (late.returncode, "Raise --minutes" in late.stderr, tuned.exists()) == (2, True, False)
    assert "1 finished" in tune("--trials", 1).stdout
    assert load_config(tuned).model == load_config(config, QUICK).model
    counts = re.search(r"(\d) finished, (\d) pruned", tune("--trials", 5, "--set=data.test_events=null").stdout)
    assert (int(counts[1]) + int(counts[2]), int(counts[2]) > 0) == (5, True)

    [journal] = (tmp_path / "run/tuning").glob("*.jsonl")
    records = list(map(json.loads, journal.read_text().splitlines()))
    values = {record["trial_id"]: record["values"][0] for record in records if record.get("state") == COMPLETE}
    rates = {r["trial_id"]: r["param_value_internal"] for r in records if r.get("param_name") == "learning_rate"}
    best = load_config(tuned)
    assert best.model.learning_rate == float(f"{rates[max(values, key=values.get)]:.3g}")
    assert (best.model.units, best.data.events.resolve()) == ((16,), tmp_path / "clicks.csv")
    assert best.output.resolve() == tmp_path / "run"

    tuned.write_text("mine")
    assert (tune().returncode, tuned.read_text()) == (2, "mine")
