"""From events to ordered sessions, as Narwhals expressions that DuckDB or Spark can run.

The frames have the columns key (session or user), item, time, sequence and row.
"""

from typing import Any

import narwhals as nw

from tfseq.data.times import MICROSECONDS

Frame = nw.LazyFrame[Any]
_CLICK_ORDER = ["time", "sequence", "row"]


def _has(column: str) -> nw.Expr:
    return ~nw.col(column).is_null()


def census(events: Frame) -> dict[str, int]:
    """Counts of the rows as read, with each unusable row under the first thing that it lacks."""
    key, item, time = _has("key"), _has("item"), _has("time")
    is_empty = ~key & ~item & ~time & ~_has("spelt_time")
    conditions = {
        "events": ~is_empty,
        "no_session": ~key & ~is_empty,
        "no_item": key & ~item,
        "no_time": key & item & ~time & ~_has("spelt_time"),
        "unreadable_time": key & item & ~time & _has("spelt_time"),
    }
    totals = events.select(
        **{name: condition.cast(nw.Int64).sum() for name, condition in conditions.items()},
        items=nw.col("item").n_unique() - (~item).cast(nw.Int64).max(),
        keys=nw.col("key").n_unique() - (~key).cast(nw.Int64).max(),
        first_time=nw.col("time").min(),
        last_time=nw.col("time").max(),
    )
    return {name: int(total or 0) for name, total in totals.collect("pyarrow").rows(named=True)[0].items()}


def complete_events(events: Frame) -> Frame:
    return events.filter(_has("key") & _has("item") & _has("time")).drop("spelt_time")


def without_duplicates(events: Frame) -> Frame:
    """One event of those that agree in session, item and time."""
    return events.group_by("key", "item", "time", "sequence").agg(nw.col("row").min())


def in_sessions(events: Frame, gap_minutes: float | None) -> Frame:
    """Item, time, a session number, and its name on one of its rows; sorted by session start, then click by click.

    With `gap_minutes`, a longer pause under one key starts a new session.
    """
    session = ["key"]
    if gap_minutes is not None:
        pause = nw.col("time") - nw.col("time").shift(1).over("key", order_by=_CLICK_ORDER)
        is_new = (pause > gap_minutes * 60 * MICROSECONDS).fill_null(False)
        events = events.with_columns(visit=is_new.cast(nw.Int64))
        events = events.with_columns(nw.col("visit").cum_sum().over("key", order_by=_CLICK_ORDER))
        session.append("visit")
    events = events.with_columns(start=nw.col("time").min().over(session), session=nw.col("row").min().over(session))
    name = nw.when(nw.col("row") == nw.col("session")).then(nw.col("key"))
    return events.sort("start", "key", *_CLICK_ORDER).select("item", "time", "session", name=name)
