"""From events to ordered sessions, as Narwhals expressions that DuckDB or Spark runs.

The frames have the columns of `events.Events.rows`.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import duckdb
import narwhals as nw
import pyarrow as pa

from tfseq.data.times import FIRST_CLOCK_TIME, MICROSECONDS
from tfseq.errors import InputError

Frame = nw.LazyFrame[Any]
Engine = Literal["duckdb", "spark"]
REASONS = ("other_event_type", "no_session", "no_item", "no_time", "unreadable_time")
_ROWS_PER_BATCH = 1_000_000


def on_engine(events: duckdb.DuckDBPyRelation, engine: Engine) -> Frame:
    """The events as a lazy frame of DuckDB or Spark, so that the same expressions run on either.

    Args:
        events: as `Events.rows` gives them.
    """
    if engine == "duckdb":
        return nw.from_native(events)
    try:
        from pyspark.errors import PySparkException
        from pyspark.sql import SparkSession
    except ImportError as error:
        raise InputError("data.engine is spark, and PySpark is not installed. Install the `spark` extra.") from error
    try:
        return nw.from_native(SparkSession.builder.getOrCreate().createDataFrame(events.to_arrow_table()))
    except PySparkException as error:
        raise InputError(f"Spark did not start ({error}). It needs Java 17 or later.") from error


def batches_of(frame: Frame) -> Iterator[pa.RecordBatch]:
    """Its rows in order. DuckDB hands them over bit by bit."""
    if frame.implementation.is_duckdb():
        return iter(frame.to_native().to_arrow_reader(_ROWS_PER_BATCH))
    return iter(frame.collect("pyarrow").to_native().to_batches())


def _has(column: str) -> nw.Expr:
    return ~nw.col(column).is_null()


def _requirements() -> list[nw.Expr]:
    """One for each of `REASONS`."""
    return [nw.col("is_wanted"), _has("key"), _has("item"), _has("time") | _has("spelt_time"), _has("time")]


def census(events: Frame) -> dict[str, int]:
    """Counts of the rows as read, with each unusable row under the first thing that it lacks."""
    is_left = _has("key") | _has("item") | _has("time") | _has("spelt_time")
    conditions = {"events": is_left}
    for reason, is_met in zip(REASONS, _requirements(), strict=True):
        conditions[reason] = is_left & ~is_met
        is_left = is_left & is_met
    totals = events.select(
        **{name: condition.cast(nw.Int64).sum() for name, condition in conditions.items()},
        items=nw.col("item").n_unique() - (~_has("item")).cast(nw.Int64).max(),
        keys=nw.col("key").n_unique() - (~_has("key")).cast(nw.Int64).max(),
        by_user=nw.col("by_user").cast(nw.Int64).sum(),
        timed=_has("time").cast(nw.Int64).sum(),
        clock_timed=(nw.col("time") >= FIRST_CLOCK_TIME).cast(nw.Int64).sum(),
    )
    return {name: int(total or 0) for name, total in totals.collect("pyarrow").rows(named=True)[0].items()}


def in_order(events: Frame, gap_minutes: float | None, with_sequence: bool, carried: Sequence[str]) -> Frame:
    """The usable events, key by key and click by click.

    Args:
        gap_minutes: if given, the column `is_cut` marks each event that follows a user's longer pause.
        with_sequence: whether `sequence` orders the events of one time, and is kept.
        carried: further columns that are kept, of `type` and `person`.
    """
    events = events.filter(*_requirements(), ~nw.col("is_resent"))
    order = ["time", "sequence"] if with_sequence else ["time"]
    kept = ["key", "item", *order, *carried]
    if gap_minutes is not None:
        pause = nw.col("time") - nw.col("time").shift(1).over("key", order_by=[*order, "row"])
        is_long = (pause > gap_minutes * 60 * MICROSECONDS).fill_null(False)
        events = events.with_columns(is_cut=is_long & nw.col("by_user"))
        kept.append("is_cut")
    return events.sort("key", *order, "row").select(kept)
