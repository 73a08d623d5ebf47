"""Runs the real TF Serving for a test, as `tfseq serve --tf-serving` starts it."""

import contextlib
import shutil
import socket
import subprocess
import sys
import time

import pytest

from tfseq.server.embedded import Addresses
from tfseq.server.tf_serving import PROGRAM

needs_tf_serving = pytest.mark.skipif(not shutil.which(PROGRAM), reason=f"{PROGRAM} is not on PATH")


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def tf_serving(serving):
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        port, rest_port = first.getsockname()[1], second.getsockname()[1]
    words = ["-m", "tfseq", "serve", serving, "--tf-serving", "--port", port, "--rest-port", rest_port]
    with subprocess.Popen([sys.executable, *map(str, words)]) as process:
        try:
            # It opens this port last.
            eventually(lambda: is_open(rest_port) or process.poll() is not None)
            assert process.poll() is None
            yield Addresses(f"127.0.0.1:{port}", f"http://127.0.0.1:{rest_port}")
        finally:
            process.terminate()
