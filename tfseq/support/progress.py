"""Progress lines. They go to the logger "tfseq", which the command line shows."""

import logging
import time

logger = logging.getLogger("tfseq")
_SECONDS_BETWEEN_LINES = 10


class Progress:
    """Says how far a task is, but only now and then, so that short tasks stay silent.

    Args:
        task: its name, which starts each line.
        total: how many units of work it has, or None if that is not known.
    """

    def __init__(self, task: str, total: int | None) -> None:
        self._task = task
        self._total = total
        self._done = 0
        self._last_line = time.monotonic()
        self._first: tuple[float, int] | None = None

    def advance(self, amount: int = 1) -> None:
        """Counts so many more units as done."""
        self._done += amount
        now = time.monotonic()
        # The first step may hold a compilation, so the pace is taken from its end.
        if self._first is None:
            self._first = (now, self._done)
        started, done_then = self._first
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
        """Begins this step, and so ends the one before."""
        self._starts[step] = time.monotonic()

    def seconds(self) -> dict[str, float]:
        """How long each step took. The last one counts up to now."""
        ends = [*self._starts.values(), time.monotonic()][1:]
        return {step: round(end - start, 2) for (step, start), end in zip(self._starts.items(), ends, strict=True)}
