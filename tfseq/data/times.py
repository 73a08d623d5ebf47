"""Times in memory are microseconds since 1970 (UTC)."""

from datetime import UTC, datetime, timedelta

MICROSECONDS = 1_000_000
DAY = 86_400 * MICROSECONDS
# Numbers below 10^8 are no plausible Unix time, and give order only. They are scaled like seconds.
FIRST_CLOCK_TIME = 10**8 * MICROSECONDS


def readable(time: int) -> str | float:
    """A time in microseconds as people read it: a date and time, or the counter that the log gave."""
    if time >= FIRST_CLOCK_TIME:
        return (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=time)).isoformat(timespec="seconds")
    return time / MICROSECONDS if time % MICROSECONDS else time // MICROSECONDS
