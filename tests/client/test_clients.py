import asyncio
import inspect
import pickle
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

import grpc
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

import tfseq.client
from tfseq import AsyncClient, Client, InputError, Recommender, ServingError
from tfseq.client.events import event_list
from tfseq.client.inputs import join_ids, pack_counters

HISTORY = ["maps-3", "skis-1", "boots-1"]


@pytest.fixture(scope="module")
def address(exported, tmp_path_factory, start_server):
    return start_server(shutil.copytree(exported, tmp_path_factory.mktemp("serving") / "0000007").parent).grpc_address


@pytest.mark.parametrize("kind", [iter, tuple, np.array, pd.Series, tf.constant, lambda ids: map(str.encode, ids)])
def test_any_sequence_of_ids_gives_the_answer_of_a_list(address, kind):
    with Client(address) as client:
        best, *others = client.recommend(HISTORY, 4).items
        answer = client.recommend(kind(HISTORY), 4, exclude=kind([best]), candidates=kind([best, *others]))
        assert answer.items == others
        assert answer.status == "ok"
        assert answer.version == 7
        assert client.step(kind(HISTORY), k=1).items == [best]


@pytest.mark.parametrize("history", [[101.0], np.array([1.0, np.nan]), [None], {"a", "b"}, "maps-3", 7, [["a"]]])
def test_what_is_no_list_of_ids_is_refused(address, history):
    with Client(address) as client, pytest.raises(InputError, match="list of ids"):
        client.recommend(history)


def test_more_candidates_than_a_row_holds_give_the_answer_of_one_list(address):
    with Client(address) as client:
        expected = client.recommend(HISTORY, 3).items
        unknown = [f"?{number}" for number in range(12_000)]
        candidates = [expected[2], *unknown, expected[0], expected[2], *map(str.upper, unknown), expected[1]]
        assert client.recommend(HISTORY, 3, candidates=candidates).items == expected
        assert client.step(HISTORY, k=2, candidates=candidates).items == expected[:2]


def test_whole_numbers_of_any_type_are_their_digits():
    assert {join_ids(ids) for ids in ([7, 12], np.array([7, 12]), tf.constant([7, 12]), [np.int8(7), "12"])} == {
        "7\t12"
    }


class Scripted(prediction_service_pb2_grpc.PredictionServiceServicer):
    """A server on the official protos that fails as it is told, and keeps what it was sent."""

    def __init__(self):
        self.requests, self.failures, self.is_free = [], [], threading.Event()
        self.is_free.set()
        self.server = grpc.server(ThreadPoolExecutor())
        prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(self, self.server)

    def start(self, credentials=None):
        add = (
            (lambda port: self.server.add_secure_port(port, credentials))
            if credentials
            else self.server.add_insecure_port
        )
        port = add("127.0.0.1:0")
        self.server.start()
        return f"127.0.0.1:{port}"

    def Predict(self, request, context):
        self.requests.append(request)
        self.is_free.wait(30)
        if self.failures:
            context.abort(self.failures.pop(0), "as told")
        outputs = {"items": [["ø", "b", ""]], "scores": [[2.0, 1.0, tf.float32.min]], "status": ["ok"]}
        tensors = {name: tf.make_tensor_proto(rows) for name, rows in outputs.items()}
        return predict_pb2.PredictResponse(model_spec={"version": {"value": 3}}, outputs=tensors)


@pytest.fixture
def scripted():
    yield (server := Scripted())
    server.is_free.set()
    server.server.stop(None)


def test_it_answers_as_the_model_does(address, exported):
    local, filters = (
        Recommender.load(exported),
        {"k": 3, "exclude": ["boots-2"], "candidates": ["boots-2", "maps-1", 7]},
    )
    with Client(address, version=7) as client:
        for arguments in ({}, filters, {"candidates": []}):
            answer, expected = client.recommend(HISTORY, **arguments), local.recommend(HISTORY, **arguments)
            assert answer.items == expected.items
            assert answer.status == "ok"
            assert answer.version == 7
            assert answer.scores == pytest.approx(expected.scores, abs=1e-5)
        assert [answer.status for answer in client.recommend_many([[], ["?"]] * 150)] == [
            "empty_history",
            "unknown_history",
        ] * 150
        with pytest.raises(InputError, match="list of ids"):
            client.recommend("maps-3")


def test_recommender_and_the_clients_have_the_same_methods():
    def methods(kind, own):
        public = (name for name in dir(kind) if not name.startswith("_") and name not in own)
        return {name: inspect.signature(getattr(kind, name)) for name in public}

    shared = methods(Recommender, own={"load", "evaluate"})
    assert {"recommend_many", "similar", "bought_together", "step", "score_text"} <= set(shared)
    assert methods(Client, own={"close"}) == shared
    assert methods(AsyncClient, own={"close"}) == shared


def test_recommender_steps_and_batches_as_the_client_does(address, exported):
    local, histories = Recommender.load(exported), [HISTORY, [], ["half an emoji \ud83d"]] * 30
    with Client(address) as client:
        served = client.recommend_many(histories, k=3)
        state = client.step(HISTORY[:2]).state
    assert [answer.items for answer in local.recommend_many(histories, k=3)] == [answer.items for answer in served]
    assert local.step(["?", HISTORY[2]], state, k=3).items == served[0].items
    with pytest.raises(InputError, match="no `score_text`"):
        local.score_text(HISTORY, ["Storm warning"])


def test_step_sends_one_click_and_replays_when_the_state_is_no_good(address):
    async def main():
        async with AsyncClient(address) as client:
            whole, state = await client.recommend(HISTORY), (await client.step(HISTORY[:2])).state
            # With a sound state the earlier clicks are not looked at.
            cases = [(["?", "?", HISTORY[2]], state), (HISTORY, state[:-1]), (HISTORY, "")]
            return whole, await asyncio.gather(*(client.step(*case) for case in cases))

    whole, answers = asyncio.run(main())
    assert [(answer.items, answer.status) for answer in answers] == [(whole.items, "ok")] * 3


def test_scoring_news(rare_exported, tmp_path, start_server):
    with Client(start_server(shutil.copytree(rare_exported, tmp_path / "1").parent).grpc_address) as client:
        read, other, *_ = client.recommend([]).items
        hot, cold, *unscored = client.score_live(
            [read], [other, other, read, "?"], [60, 1e5, None, float("nan")], [3.5, 1e-9, 0, 0]
        ).scores
        assert hot > cold
        assert unscored == [None, None]
        texts = ["Storm\twarning", "", "Derby final"]
        served = client.score_text([read], texts).scores
        assert len(set(served) - {None}) == 3
        assert Recommender.load(rare_exported).score_text([read], texts).scores == pytest.approx(served, abs=1e-4)
        long_text = "Derby final " * 1000
        many = client.score_text([read], [long_text] * 20 + texts * 400).scores
        assert many == pytest.approx(client.score_text([read], [long_text]).scores * 20 + served * 400, abs=1e-4)
        for ages, candidates in (([1, 2], [other]), ([0] * 10_001, [other] * 10_001)):
            with pytest.raises(InputError, match="for each"):
                client.score_live([read], candidates, ages, [])


@pytest.mark.parametrize("table", [list, np.array, pd.DataFrame])
def test_counters_are_packed_as_numpy_packs_them(table):
    rows = [[1, 2.5, None], [0.1, float("nan"), 1e9]]
    assert pack_counters(table(rows)) == np.array(rows, "<f4").tobytes()


def test_a_serving_error_survives_a_task_queue():
    error = pickle.loads(pickle.dumps(ServingError("NOT_FOUND", "no such model")))
    assert error.code == "NOT_FOUND"
    assert str(error) == "NOT_FOUND: no such model"


def test_the_official_protos_read_what_it_sends(scripted):
    with Client(scripted.start(), "shop", label="stable") as client:
        answer = client.recommend(["ø", 7], k=5)
    assert answer.items == ["ø", "b"]
    assert answer.scores == [2, 1]
    assert answer.version == 3
    inputs = {"history": ["ø\t7"], "exclude": [""], "candidates": [""], "k": [5]}
    spec = {"name": "shop", "version_label": "stable", "signature_name": "recommend"}
    tensors = {name: tf.make_tensor_proto(rows) for name, rows in inputs.items()}
    assert scripted.requests == [predict_pb2.PredictRequest(model_spec=spec, inputs=tensors)]


def sent(request):
    """Its signature, and the inputs of its one row that are not empty."""
    inputs = {name: tensor.string_val[0].decode() for name, tensor in request.inputs.items() if name != "k"}
    return request.model_spec.signature_name, {name: text for name, text in inputs.items() if text}


def test_types_times_goal_and_rules_travel_only_when_they_are_given(scripted):
    events = {"types": ["View", "view", None, "cart"], "times": [1, 2, None, 1709280000.25]}
    rules = {"where": {"tag": "a\tb\nc", "price": {"max": 5}}, "max_per": {"tag": 2}, "boost": {"new": {True: 1.5}}}
    history = ["a", "", "b", "c"]
    with Client(scripted.start()) as client:
        client.recommend(history, goal="Purchase", **events, **rules)
        client.step(history, "state", **events)
        client.recommend_many([["a"]], types=[["cart"]], times=[None])
        client.step(["a", "b"], types=[None, np.nan], times=[pd.NA, pd.NaT], where={}, max_per={}, boost={})
    text = "where\ttag\ta b c\nmax\tprice\t5.0\nmax_per\ttag\t2\nboost\tnew\tTrue\t1.5"
    whole = {"history": "a\tb\tc", "types": "view\t\tcart", "times": "1.000000\t\t1709280000.250000"}
    assert [sent(request) for request in scripted.requests] == [
        ("recommend_with", whole | {"goal": "purchase", "rules": text}),
        ("step_with", {"state": "state", "clicks": "c", "types": "cart", "times": "1709280000.250000"}),
        ("recommend_with", {"history": "a", "types": "cart"}),
        ("step", {"clicks": "a\tb"}),
    ]


MARCH = pd.Series(pd.to_datetime(["2024-03-01", None])).astype("datetime64[ns]")


@pytest.mark.parametrize(
    "times",
    [
        np.array([1709251200, np.nan]),
        [datetime(2024, 3, 1, tzinfo=UTC), None],
        iter([date(2024, 3, 1), None]),
        MARCH,
        MARCH.to_numpy(),
        list(MARCH),
        list(MARCH.to_numpy()),
        MARCH.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        pd.Series([1709251200, None], dtype="Int64"),
    ],
)
def test_times_of_any_kind_become_unix_seconds(times):
    assert [event.time for event in event_list(["a", "b"], None, times)] == ["1709251200.000000", ""]


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"types": ["view"]}, "`types` needs one for each of the history's 2 ids"),
        ({"times": [1, 2, 3]}, "`times` needs one for each"),
        ({"types": "ab"}, "list of types"),
        ({"times": [1709251200_000, None]}, "milliseconds"),
        ({"times": ["2024-03-01", None]}, "Unix seconds or as datetimes"),
    ],
)
def test_types_and_times_that_do_not_fit_are_refused(address, keywords, cause):
    with Client(address) as client, pytest.raises(InputError, match=cause):
        client.step(["a", "b"], "state", **keywords)


def test_a_model_that_lacks_a_signature_says_why(address, trained, scripted):
    with pytest.raises(InputError, match="log has purchases"):
        Recommender(trained).bought_together("maps-3")
    with Client(address) as client, pytest.raises(ServingError, match="log has purchases"):
        client.bought_together_many(["maps-3"])
    scripted.failures = [grpc.StatusCode.FAILED_PRECONDITION]
    with Client(scripted.start()) as client, pytest.raises(ServingError, match="older tfseq"):
        client.recommend([], goal="cart")


@pytest.mark.parametrize(
    ("failures", "retries", "sent", "raised"),
    [
        (["UNAVAILABLE"] * 2, 2, 3, None),
        (["UNAVAILABLE"] * 3, 2, 3, "UNAVAILABLE"),
        (["UNAVAILABLE"], 0, 1, "UNAVAILABLE"),
        (["RESOURCE_EXHAUSTED", "UNAVAILABLE"], 2, 3, None),
        (["RESOURCE_EXHAUSTED"], 0, 1, "RESOURCE_EXHAUSTED"),
        (["NOT_FOUND"], 2, 1, "NOT_FOUND"),
    ],
)
def test_only_a_server_that_is_away_or_busy_is_asked_again(scripted, failures, retries, sent, raised):
    scripted.failures, code = [grpc.StatusCode[name] for name in failures], None
    with Client(scripted.start(), retries=retries, timeout=30) as client:
        try:
            client.recommend([])
        except ServingError as error:
            code = error.code
    assert len(scripted.requests) == sent
    assert code == raised


def test_a_deadline(scripted):
    async def main():
        async with AsyncClient(scripted.start(), timeout=0.2) as client:
            await client.recommend([])

    scripted.is_free.clear()
    with pytest.raises(ServingError, match="DEADLINE_EXCEEDED"):
        asyncio.run(main())


def test_tls(scripted):
    key, name, now = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string("CN=test"),
        datetime.now(UTC),
    )
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    hosts = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    certificate = (
        builder.add_extension(hosts, False).sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    )
    secret = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    address = scripted.start(grpc.ssl_server_credentials([(secret, certificate)]))
    with Client(address, credentials=grpc.ssl_channel_credentials(certificate)) as client:
        assert client.recommend([]).version == 3
    with Client(address, credentials=grpc.ssl_channel_credentials(), retries=0) as client, pytest.raises(ServingError):
        client.recommend([])


def test_it_needs_no_tensorflow(address):
    program = f"import sys, tfseq; print(tfseq.Client({address!r}).recommend([]).status, 'tensorflow' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["empty_history", "False"]


def test_the_folder_works_alone_under_its_own_name(address, tmp_path):
    shutil.copytree(Path(tfseq.client.__file__).parent, tmp_path / "tfseq_client")
    program = f"""
import sys
sys.modules.update(tfseq=None, numpy=None)  # importing them now fails
import tfseq_client
print(tfseq_client.Client({address!r}).recommend([]).status)
del sys.modules["tfseq"], sys.modules["numpy"]
import tfseq
print(tfseq.Client({address!r}).recommend([]).status)
"""
    said = subprocess.check_output([sys.executable, "-c", program], text=True, cwd=tmp_path)
    assert said.split() == ["empty_history"] * 2
