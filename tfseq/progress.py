"""Progress lines. They go to the logger "tfseq", which the command line shows."""

import logging
import time

logger = logging.getLogger("tfseq")
_SECONDS_BETWEEN_LINES = 10


class Progress:
    """Says how far a task is, but only now and then, so that short tasks stay silent."""

    def __init__(self, task: str, total: int) -> None:
        self._task, self._total, self._done = task, total, 0
        self._started = self._last_line = time.monotonic()

    def advance(self, amount: int = 1) -> None:
        self._done += amount
        now = time.monotonic()
        if now - self._last_line >= _SECONDS_BETWEEN_LINES and 0 < self._done < self._total:
            self._last_line = now
            share = self._done / self._total
            seconds_left = (now - self._started) * (1 / share - 1)
            logger.info("  %s: %.0f%%, about %.0f s left", self._task, 100 * share, seconds_left)


class Stopwatch:
    """Times the steps of a run, each of which ends when the next begins."""

    def __init__(self) -> None:
        self._starts: dict[str, float] = {}

    def start(self, step: str) -> None:
        self._starts[step] = time.monotonic()

    def seconds(self) -> dict[str, float]:
        ends = [*self._starts.values(), time.monotonic()][1:]
        return {step: round(end - start, 2) for (step, start), end in zip(self._starts.items(), ends, strict=True)}
