"""Suspect events, which later runs leave out until the user accepts them.

They are kept one by one and not as a span of time, so that a mended file for the same day counts as new.
"""

import pyarrow as pa
from pyarrow import parquet

from tfseq.data.log import EVENT_KEYS, Log
from tfseq.data.write import atomically
from tfseq.errors import InputError
from tfseq.workflows.layout import Run

_FORMAT = {"format_version": "1"}


def _stored(run: Run) -> list[pa.Table]:
    try:
        return [parquet.ParquetFile(run.set_aside).read(EVENT_KEYS)] if run.set_aside.exists() else []
    except (OSError, pa.ArrowInvalid) as error:
        raise InputError(f"{run.set_aside}: it cannot be read ({error}). Remove it.") from error


def add(run: Run, events: pa.Table) -> None:
    with atomically(run.set_aside) as draft:
        parquet.write_table(pa.concat_tables([*_stored(run), events]).replace_schema_metadata(_FORMAT), draft)


def left_out(run: Run, log: Log) -> Log:
    """`log` without the events that are set aside."""
    for stored in _stored(run):
        if (is_aside := log.is_among(stored)).all():
            raise InputError(f"{log.summary.source}: all its events are set aside. Mend it, or set gate.accept_events.")
        log = log.where(~is_aside, "set_aside")
    return log
