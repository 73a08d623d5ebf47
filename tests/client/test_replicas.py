"""A headless Service is a name with an address for each pod. Here a DNS server of our own gives loopback addresses."""

import collections
import socket
import socketserver
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from tfseq import Client
from tfseq.client.predict_pb2 import PredictResponse, Tensor

DNS_HEADER_BYTES = 12
IPV4_RECORD = 1
PATIENCE_SECONDS = 60


class NameServer(socketserver.BaseRequestHandler):
    """Answers any question for IPv4 addresses with those of the server's `hosts`."""

    def handle(self):
        query, sock = self.request
        name_end = query.index(0, DNS_HEADER_BYTES) + 1
        kind, _ = struct.unpack_from("!HH", query, name_end)
        hosts = list(self.server.hosts) if kind == IPV4_RECORD else []
        is_an_answer, same_name, internet, no_caching = 0x8180, 0xC000 + DNS_HEADER_BYTES, 1, 0
        header = query[:2] + struct.pack("!5H", is_an_answer, 1, len(hosts), 0, 0)
        record = struct.pack("!HHHIH", same_name, IPV4_RECORD, internet, no_caching, 4)
        records = b"".join(record + socket.inet_aton(host) for host in hosts)
        sock.sendto(header + query[DNS_HEADER_BYTES : name_end + 4] + records, self.client_address)


class Service:
    """Replica n listens on 127.0.0.n, and gives n as its version. All have one port."""

    def __init__(self, names):
        self.names, self.port, self.replicas = names, 0, {}

    @property
    def address(self):
        return f"dns://127.0.0.1:{self.names.server_address[1]}/tfseq.test.:{self.port}"

    def add(self, number, options=()):
        def column(kind, width, **values):
            return Tensor(kind=kind, shape={"axes": [{"size": size} for size in (1, *width)]}, **values)

        outputs = {
            "items": column(Tensor.STRING, [0]),
            "scores": column(Tensor.FLOAT, [0]),
            "status": column(Tensor.STRING, [], strings=[b"ok"]),
        }
        reply = PredictResponse(spec={"version": {"value": number}}, outputs=outputs).SerializeToString()
        methods = {"Predict": grpc.unary_unary_rpc_method_handler(lambda *_: reply)}
        handler = grpc.method_handlers_generic_handler("tensorflow.serving.PredictionService", methods)
        server = self.replicas[number] = grpc.server(ThreadPoolExecutor(2), [handler], options=options)
        self.port = server.add_insecure_port(f"127.0.0.{number}:{self.port}")
        server.start()
        self.names.hosts.append(f"127.0.0.{number}")

    def remove(self, number):
        self.names.hosts.remove(f"127.0.0.{number}")
        self.replicas.pop(number).stop(PATIENCE_SECONDS).wait()


@pytest.fixture
def service():
    with socketserver.UDPServer(("127.0.0.1", 0), NameServer) as names:
        names.hosts = []
        threading.Thread(target=names.serve_forever, args=[0.01]).start()
        yield (service := Service(names))
        for number in list(service.replicas):
            service.remove(number)
        names.shutdown()


def ask_until_answered_by(client, numbers):
    """Connections open in the background, so the first calls may reach only some replicas. No call may fail."""
    waiting, deadline = set(numbers), time.monotonic() + PATIENCE_SECONDS
    while waiting and time.monotonic() < deadline:
        waiting.discard(client.recommend([]).version)
    assert not waiting


def shares(client, calls):
    return collections.Counter(client.recommend([]).version for _ in range(calls))


def test_calls_are_spread_evenly_and_follow_a_rollout(service):
    for number in (1, 2, 3):
        service.add(number)
    with Client(service.address, timeout=PATIENCE_SECONDS) as client:
        ask_until_answered_by(client, [1, 2, 3])
        assert shares(client, 30) == {1: 10, 2: 10, 3: 10}
        service.add(4)
        service.remove(1)
        ask_until_answered_by(client, [4])
        assert set(shares(client, 30)) == {2, 3, 4}


def test_an_added_replica_is_found_once_a_server_renews_its_connections(service):
    service.add(1, [("grpc.max_connection_age_ms", 300)])
    with Client(service.address, timeout=PATIENCE_SECONDS) as client:
        assert client.recommend([]).version == 1
        service.add(2)
        ask_until_answered_by(client, [2])
