"""Sends a news model the heaviest requests that the limits allow, and one past them, beside a plain caller."""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import grpc
import tensorflow as tf

from benchmarks.serving_servers import Server, started
from tfseq import Client
from tfseq.client import wire
from tfseq.client.limits import MAX_CANDIDATES, MAX_TEXT_BYTES, MAX_TEXTS
from tfseq.export.graph_runner import VARIABLES
from tfseq.export.versions import find_model
from tfseq.server.batcher import MAX_BATCH_ROWS

_PROSE = "The council has voted for a new bridge over the harbour, after ten years of talks. "


def heavy_rows(ids: list[str]) -> dict[str, tuple[str, dict]]:
    """A signature and a row, by their title."""

    def texts(count: int, length: int) -> tuple[str, dict]:
        text = (_PROSE * length)[:length]
        return "score_text", {"history": ids[0], "texts": "\t".join([text] * count), "categories": ""}

    named = {"history": ids[0], "exclude": "", "candidates": "\t".join(ids[:MAX_CANDIDATES]), "k": 20}
    return {
        "5,000 texts of a letter": texts(5000, 1),
        "the most texts, of 15 bytes": texts(MAX_TEXTS, 15),
        "the most bytes of text": texts(MAX_TEXT_BYTES // 4001, 4000),
        "the most candidates": ("recommend", named),
    }


def report(server: Server, title: str, request: bytes) -> None:
    with (
        grpc.insecure_channel(server.address, [("grpc.max_receive_message_length", -1)]) as channel,
        Client(server.address, retries=0, timeout=60) as client,
    ):
        client.recommend([])
        waits = []
        memory = [server.megabytes()]
        sent = time.perf_counter()
        heavy = channel.unary_unary(wire.PREDICT).future(request, timeout=60)
        while not waits or not heavy.done():
            asked = time.perf_counter()
            client.recommend([])
            waits.append(time.perf_counter() - asked)
            memory.append(server.megabytes())
            time.sleep(0.01)
        print(
            f"{title}: {heavy.code().name} after {time.perf_counter() - sent:.1f} s, "
            f"{max(memory) - memory[0]:,.0f} MB more; the slowest of {len(waits)} plain calls took {max(waits):.2f} s",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a RARE run, serving folder or export")
    parser.add_argument("server", choices=["tf-serving", "embedded"])
    arguments = parser.parse_args()
    export = find_model(arguments.run)
    ids = tf.train.load_variable(str(export / VARIABLES), "ids/.ATTRIBUTES/VARIABLE_VALUE")
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(export, Path(folder, "1"))
        with started(arguments.server, Path(folder)) as server:
            for title, (signature, row) in heavy_rows([item.decode() for item in ids]).items():
                report(server, title, wire.encode({"name": "tfseq"}, signature, [row] * MAX_BATCH_ROWS))


if __name__ == "__main__":
    main()
