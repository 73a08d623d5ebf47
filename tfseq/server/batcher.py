"""Dynamic batching: whatever has come in while a worker was busy goes to the model together."""

import asyncio
import collections
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfseq.errors import ServingError
from tfseq.server.versions import Version

MAX_REQUEST_BYTES = 4 * 2**20
MAX_BATCH_ROWS = 256
MAX_QUEUED_ROWS = 4096
MAX_QUEUED_BYTES = 16 * MAX_REQUEST_BYTES
_MOST_WORKERS = 8
# A batch that runs for longer is a heavy one.
_HEAVY_SECONDS = 0.1

Outputs = dict[str, np.ndarray]


@dataclass(slots=True, eq=False)
class Job:
    """One request, while it waits for the model."""

    version: Version
    signature: str
    inputs: dict[str, list[Any]]
    rows: int
    size: int  # of the request, in bytes
    result: "asyncio.Future[Outputs]"


class Batcher:
    """Runs jobs in batches, on threads of its own. Make it, and call `submit`, in the event loop's thread.

    Args:
        on_batch: is told the number of rows in each batch.
    """

    def __init__(self, on_batch: Callable[[int], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._on_batch = on_batch
        self._queue: collections.deque[Job] = collections.deque()
        self._changed = threading.Condition()
        self._is_open = True
        self.queued_rows = 0
        self._queued_bytes = 0
        # The other cores are for reading and writing requests.
        self._worker_count = min(max((os.cpu_count() or 1) // 2, 1), _MOST_WORKERS)
        self._started: dict[Job, float] = {}  # when each running batch began, by its first job
        self._workers = [threading.Thread(target=self._work) for _ in range(self._worker_count)]
        self._workers.append(threading.Thread(target=self._stand_in))
        for worker in self._workers:
            worker.start()

    def submit(self, job: Job) -> None:
        """Queues a job, whose `result` will get its outputs. Raises if it is too large or the queue is full."""
        if job.rows > MAX_BATCH_ROWS:
            raise ServingError("INVALID_ARGUMENT", f"a request may have {MAX_BATCH_ROWS} rows, and this has {job.rows}")
        with self._changed:
            if self.queued_rows + job.rows > MAX_QUEUED_ROWS or self._queued_bytes + job.size > MAX_QUEUED_BYTES:
                raise ServingError("UNAVAILABLE", "the server is overloaded: its queue is full")
            self._count(job, 1)
            self._queue.append(job)
            self._changed.notify()

    def close(self) -> None:
        """Waits for the running batches, and starts no more."""
        with self._changed:
            self._is_open = False
            self._changed.notify_all()
        for worker in self._workers:
            worker.join()

    def _count(self, job: Job, sign: int) -> None:
        self.queued_rows += sign * max(job.rows, 1)
        self._queued_bytes += sign * job.size

    def _work(self) -> None:
        while self._is_open:
            self._run_next()

    def _stand_in(self) -> None:
        """Works only while heavy batches hold every worker. At other times it would just make the batches smaller."""
        while self._is_open:
            with self._changed:
                heavy = sum(time.monotonic() - start > _HEAVY_SECONDS for start in self._started.values())
            if heavy >= self._worker_count:
                self._run_next()
            else:
                time.sleep(_HEAVY_SECONDS / 2)

    def _run_next(self) -> None:
        """Waits for a batch, and runs it."""
        with self._changed:
            self._changed.wait_for(lambda: self._queue or not self._is_open)
            if not self._is_open:
                return
            jobs = self._take_batch()
            if not jobs:
                return
            self._started[jobs[0]] = time.monotonic()
        try:
            inputs = {name: [value for job in jobs for value in job.inputs[name]] for name in jobs[0].inputs}
            outputs: Outputs | Exception = jobs[0].version.model.run(jobs[0].signature, inputs)
        # A worker that died would leave every later caller waiting.
        except Exception as error:
            outputs = error
        with self._changed:
            del self._started[jobs[0]]
        self._loop.call_soon_threadsafe(self._answer, jobs, outputs)

    def _take_batch(self) -> list[Job]:
        """The oldest job, and those behind it for the same signature that fit. Callers that have left are dropped."""
        first = self._queue[0]
        rows = 0
        size = 0
        jobs: list[Job] = []
        passed: list[Job] = []
        while self._queue and len(passed) < MAX_BATCH_ROWS:
            job = self._queue[0]
            if job is not first and (rows + job.rows > MAX_BATCH_ROWS or size + job.size > MAX_REQUEST_BYTES):
                break
            self._queue.popleft()
            if (job.version, job.signature) != (first.version, first.signature):
                passed.append(job)
                continue
            self._count(job, -1)
            if not job.result.cancelled():
                jobs.append(job)
                rows += job.rows
                size += job.size
        self._queue.extendleft(reversed(passed))
        return jobs

    def _answer(self, jobs: list[Job], outputs: Outputs | Exception) -> None:
        start = 0
        for job in jobs:
            rows = slice(start, start + job.rows)
            start = rows.stop
            if job.result.cancelled():
                continue
            if isinstance(outputs, Exception):
                job.result.set_exception(ServingError("INTERNAL", str(outputs)[:500]))
            else:
                job.result.set_result({name: values[rows] for name, values in outputs.items()})
        self._on_batch(start)
