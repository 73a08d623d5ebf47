"""Progress lines. They go to the logger "tfseq", which the command line shows."""

import logging
import time

logger = logging.getLogger("tfseq")
_SECONDS_BETWEEN_LINES = 10


class Progress:
    """Says how far a task is, but only now and then, so that short tasks stay silent."""

    def __init__(self, task: str, total: int | None) -> None:
        self._task, self._total, self._done = task, total, 0
        self._last_line = time.monotonic()
        self._first: tuple[float, int] | None = None

    def advance(self, amount: int = 1) -> None:
        self._done += amount
        now = time.monotonic()
        # The first step may hold a compilation, so the pace is taken from its end.
        started, done_then = self._first = self._first or (now, self._done)
        if now - max(self._last_line, started) < _SECONDS_BETWEEN_LINES:
            return
        self._last_line = now
        if self._total is None:
            logger.info("  %s: %s done", self._task, f"{self._done:,}")
        elif done_then < self._done < self._total:
            seconds_left = (now - started) * (self._total - self._done) / (self._done - done_then)
            logger.info("  %s: %.0f%%, about %.0f s left", self._task, 100 * self._done / self._total, seconds_left)


class Stopwatch:
    """Times the steps of a run, each of which ends when the next begins."""

    def __init__(self) -> None:
        self._starts: dict[str, float] = {}

    def start(self, step: str) -> None:
        self._starts[step] = time.monotonic()

    def seconds(self) -> dict[str, float]:
        ends = [*self._starts.values(), time.monotonic()][1:]
        return {step: round(end - start, 2) for (step, start), end in zip(self._starts.items(), ends, strict=True)}
