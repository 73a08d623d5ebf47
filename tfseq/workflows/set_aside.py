"""Suspect events, which later runs leave out until the user accepts them.

They are kept one by one and not as a span of time, so that a mended file for the same day counts as new.
"""

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from tfseq.data.log import Log
from tfseq.data.news import hash_readers
from tfseq.data.write import atomically
from tfseq.errors import InputError
from tfseq.workflows.layout import Run

_KEYS = ["session", "item", "time"]
_FORMAT = {"format_version": "1"}


def _events(log: Log, places: np.ndarray) -> pa.Table:
    sessions = log.all_sessions
    owners, numbers = np.unique(sessions.owners[places], return_inverse=True)
    columns = [hash_readers(log.names.take(owners))[numbers], sessions.ids.take(sessions.items[places])]
    return pa.table([*columns, log.times[places]], _KEYS)


def _stored(run: Run) -> list[pa.Table]:
    try:
        return [parquet.ParquetFile(run.set_aside).read(_KEYS)] if run.set_aside.exists() else []
    except (OSError, pa.ArrowInvalid) as error:
        raise InputError(f"{run.set_aside}: it cannot be read ({error}). Remove it.") from error


def add(run: Run, log: Log, after: int) -> int:
    """Sets aside the events of `log` that come after this time, and counts them."""
    events = _events(log, np.flatnonzero(log.times > after))
    with atomically(run.set_aside) as draft:
        parquet.write_table(pa.concat_tables([*_stored(run), events]).replace_schema_metadata(_FORMAT), draft)
    return len(events)


def left_out(run: Run, log: Log) -> Log:
    """`log` without the events that are set aside."""
    for stored in _stored(run):
        places = np.flatnonzero(np.isin(log.times, stored["time"].to_numpy()))
        found = _events(log, places).append_column("place", [places]).join(stored, _KEYS, join_type="left semi")
        if len(found) == len(log.times):
            raise InputError(f"{log.summary.source}: all its events are set aside. Mend it, or set gate.accept_events.")
        log = log.where(np.bincount(found["place"].to_numpy(), minlength=len(log.times)) == 0, "set_aside")
    return log
