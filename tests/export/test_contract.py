"""What every model's export promises, checked wherever it can run.

It runs on TF Serving if that is on PATH. To check a server of your own, set TFSEQ_SERVING_ADDRESS, and
TFSEQ_SERVING_NAME unless the model's name is tfseq. The suite learns the ids from the model itself.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import grpc
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

from ..ranking.table_ranker import table_export
from ..server.tf_serving_process import needs_tf_serving, tf_serving

LOWEST = float(np.finfo(np.float32).min)
# For each way to run an export, the fixture that makes it.
EXPORTS = {
    "gru4rec": "reranking_exported",
    "rare": "rare_exported",
    "gru4rec embedded": "exported",
    "rare embedded": "rare_exported",
    "catalogue embedded": "table_exported",
}
ON_TF_SERVING = {
    "gru4rec real": "reranking_exported",
    "headless real": "exported",
    "rare real": "rare_exported",
    "catalogue real": "table_exported",
}
OWN_SIGNATURES = {"rare": ["similar", "score_live", "score_text"], "catalogue": ["bought_together"]}
INPUTS = {
    "serving_default": ["history"],
    "recommend": ["history", "exclude", "candidates", "k"],
    "recommend_with": ["history", "types", "times", "goal", "exclude", "candidates", "rules", "k"],
    "similar": ["item", "k"],
    "bought_together": ["item", "k"],
    "step": ["state", "clicks", "exclude", "candidates", "k"],
    "step_with": ["state", "clicks", "types", "times", "goal", "exclude", "candidates", "rules", "k"],
    "score_live": ["history", "candidates", "ages", "reads", "counters"],
    "score_text": ["history", "texts", "categories"],
}


@pytest.fixture(scope="module")
def table_exported(once):
    return table_export(once)


def in_a_fresh_process(folder):
    words = [sys.executable, Path(__file__).with_name("session_process.py"), folder]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def run(name, inputs):
            print(json.dumps([name, inputs]), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield run


def over_grpc(address, model="tfseq"):
    with grpc.insecure_channel(address) as channel:

        def run(name, inputs):
            request = predict_pb2.PredictRequest(model_spec={"name": model, "signature_name": name})
            for key, rows in inputs.items():
                values = rows if key == "k" else [row.encode("latin-1") for row in rows]
                request.inputs[key].CopyFrom(tf.make_tensor_proto(values))
            outputs = prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict(request, timeout=30).outputs
            reply = {key: tf.make_ndarray(value).tolist() for key, value in outputs.items()}
            return json.loads(json.dumps(reply, default=lambda value: value.decode("latin-1")))

        yield run


def on_tf_serving(serving):
    with tf_serving(serving) as server:
        yield from over_grpc(server.grpc_address)


@pytest.fixture(
    scope="module",
    params=[*EXPORTS, *(pytest.param(kind, marks=needs_tf_serving) for kind in ON_TF_SERVING), "TF Serving"],
)
def served(request, tmp_path_factory, start_server):
    """Runs rows of a signature, whose inputs are empty unless given. Text stands for bytes, as Latin-1."""
    kind, signatures = request.param, ["serving_default", "recommend", "recommend_with"]
    if kind == "TF Serving":
        if "TFSEQ_SERVING_ADDRESS" not in os.environ:
            pytest.skip("TFSEQ_SERVING_ADDRESS is not set")
        runs = over_grpc(os.environ["TFSEQ_SERVING_ADDRESS"], os.environ.get("TFSEQ_SERVING_NAME", "tfseq"))
    else:
        signatures += OWN_SIGNATURES.get(kind.split()[0], ["similar", "step", "step_with"])
        export = request.getfixturevalue((EXPORTS | ON_TF_SERVING)[kind])
        moved = shutil.copytree(export, tmp_path_factory.mktemp("moved") / "1")
        if kind in ON_TF_SERVING:
            runs = on_tf_serving(moved.parent)
        elif "embedded" in kind:
            runs = over_grpc(start_server(moved.parent).grpc_address)
        else:
            runs = in_a_fresh_process(moved)
    run = next(runs)

    def ask(name, *rows):
        reply = run(name, {key: [row.get(key, 20 if key == "k" else "") for row in rows] for key in INPUTS[name]})
        return [dict(zip(reply, values, strict=True)) for values in zip(*reply.values(), strict=True)]

    ask.signatures, ask.ids = signatures, ask("serving_default", {})[0]["items"]
    yield ask
    next(runs, None)


def assert_alike(row, other):
    """But for padding, and the rounding that differs with a batch's size."""
    scores, other_scores = ([score for score in each["scores"] if score > LOWEST] for each in (row, other))
    assert row["status"] == other["status"]
    assert scores == pytest.approx(other_scores, abs=1e-4)
    assert row.get("items", [])[:3] == other.get("items", [])[:3]


def test_the_default_gives_20_distinct_items_with_falling_scores(served):
    for row in served("serving_default", {"history": served.ids[0]}, {}):
        assert len(set(row["items"]) - {""}) == 20
        assert row["scores"] == sorted(row["scores"], reverse=True)


def test_status_tells_the_cases_apart(served):
    first = served.ids[0]
    rows = served("serving_default", *({"history": text} for text in (first, f"\0?\t{first}", "\0?", "", "\t")))
    assert [row["status"] for row in rows] == ["ok", "skipped_unknown", "unknown_history", *["empty_history"] * 2]
    assert [row["items"] for row in rows] == [rows[0]["items"]] * 2 + [served.ids] * 3


def test_filters_apply_before_the_top_k(served):
    history = {"history": served.ids[0]}
    best = served("recommend", history)[0]["items"]
    excluded, named = served(
        "recommend",
        history | {"exclude": "\t".join(best[:5]), "k": 5},
        history | {"candidates": "\t".join(best[:9:-1]), "exclude": best[10], "k": 3},
    )
    assert excluded["items"] == best[5:10]
    assert named["items"] == [*best[11:14], "", ""]
    assert named["scores"][3:] == [LOWEST] * 2


def test_k_is_clamped(served):
    none, most = served("recommend", {"k": -(2**31)}, {"k": 2**31 - 1})
    assert none["items"] == [""] * 1000
    assert len(most["items"]) == 1000
    assert most["items"][:20] == served.ids
    assert served("recommend", {"k": 0})[0]["items"] == []


def test_a_history_of_any_length_is_answered_from_its_newest_ids(served):
    short, long = served("serving_default", *({"history": "\t".join(served.ids[:4] * n)} for n in (2500, 25_000)))
    assert_alike(short, long)


def test_what_is_asked_for_is_never_ignored(served):
    history = {"history": served.ids[0]}
    faults = [{"goal": "?"}, {"rules": "where\t?\t1"}, {"times": "1\t2"}]
    *refused, plain = served("recommend_with", *(history | fault for fault in faults), history)
    assert [row["status"] for row in refused] == ["unknown_goal", "unknown_column", "bad_input"]
    assert not any(item for row in refused for item in row["items"])
    assert_alike(plain, served("recommend", history)[0])


ANY_BYTES = st.binary(max_size=40).map(lambda text: text.decode("latin-1"))
# Random bytes alone would never get past the grammar.
RULE_VALUES = ANY_BYTES | st.sampled_from(["shoes", "1", "2", "", "1e999", "-0", "nan", "9" * 40])
RULES = st.tuples(
    st.sampled_from(["where", "min", "max", "max_per", "boost", "boost\tcategory"]),
    st.sampled_from(["category", "price"]) | RULE_VALUES,
    RULE_VALUES,
).map("\t".join)


@given(st.lists(st.lists(RULES, max_size=3).map("\n".join), min_size=1, max_size=4), st.booleans())
def test_any_rules_raise_nothing_and_leave_the_other_rows_unchanged(served, texts, has_candidates):
    plain = {"history": served.ids[0], "candidates": "\t".join(served.ids) if has_candidates else ""}
    rows = [plain, *(plain | {"rules": text} for text in (*texts, "max_per\tcategory\t1"))]
    answers = served("recommend_with", *rows)
    assert all(np.isfinite(answer["scores"]).all() for answer in answers)
    assert all(answer["scores"] == sorted(answer["scores"], reverse=True) for answer in answers)
    for place in (0, -1):
        assert_alike(answers[place], served("recommend_with", rows[place])[0])


@given(st.data())
def test_any_bytes_in_any_row_raise_nothing_and_leave_the_other_rows_unchanged(served, data):
    name = data.draw(st.sampled_from(served.signatures))
    field = ANY_BYTES | st.sampled_from([*served.ids[:4], "", "1"])
    values = {
        key: st.integers(-(2**31), 2**31 - 1) if key == "k" else st.lists(field, max_size=3).map("\t".join)
        for key in INPUTS[name]
    }
    rows = data.draw(st.lists(st.fixed_dictionaries(values), min_size=1, max_size=3))
    place = data.draw(st.integers(0, len(rows)))
    plain = dict.fromkeys(("history", "clicks", "item"), served.ids[0]) | {
        "candidates": "\t".join(served.ids[1:6]),
        "texts": "News",
    }
    answers = served(name, *rows[:place], plain, *rows[place:])
    assert all(np.isfinite(answer["scores"]).all() for answer in answers)
    assert_alike(answers[place], served(name, plain)[0])
