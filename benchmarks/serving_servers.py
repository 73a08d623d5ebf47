"""Starts the servers of the serving benchmarks, and pushes versions to them."""

import contextlib
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

SERVERS = ("tf-serving", "embedded", "plain")
SWAPS = 5
BROKEN_VERSION = 4


class Server(NamedTuple):
    address: str
    pid: int

    def megabytes(self) -> float:
        """Its resident memory."""
        lines = Path(f"/proc/{self.pid}/status").read_text().splitlines()
        [kilobytes] = (line.split()[1] for line in lines if line.startswith("VmRSS"))
        return int(kilobytes) / 1024


@contextlib.contextmanager
def started(kind: str, serving: Path) -> Iterator[Server]:
    """One of `SERVERS`, once its port is open."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    words = ["tfseq", "serve", serving, f"--{kind}", "--port", port]
    if kind == "plain":
        words = ["benchmarks.plain_server", serving / "1", port]
    with (
        (log := serving / f"{kind}.log").open("w") as output,
        subprocess.Popen([sys.executable, "-m", *map(str, words)], stdout=output, stderr=output) as process,
    ):
        try:
            while not _is_open(port):
                if process.poll() is not None:
                    sys.exit(log.read_text())
                time.sleep(0.1)
            yield Server(f"127.0.0.1:{port}", process.pid)
        finally:
            process.terminate()


def _is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def push(serving: Path, number: int) -> None:
    """Publishes a copy of version 1. The weights of `BROKEN_VERSION` are cut short."""
    draft = shutil.copytree(serving / "1", serving / "draft")
    if number == BROKEN_VERSION:
        (draft / "variables/variables.data-00000-of-00001").write_bytes(b"cut short")
    draft.rename(serving / str(number))
