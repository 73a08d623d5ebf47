"""Finds a log's suspect events, and remembers their spans of time. No TensorFlow.

Each run judges the remembered spans again, so events count as soon as they are mended or their articles have come.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from tfseq.config import Config
from tfseq.data.indices import UNKNOWN, indices_in
from tfseq.data.log import Log
from tfseq.data.sessions import Sessions
from tfseq.data.times import DAY
from tfseq.errors import InputError
from tfseq.screening.spans import Span, is_within, suspect_spans
from tfseq.screening.stretch import Signs, Site, usual_signs
from tfseq.screening.trail import Trail
from tfseq.support.atomic import atomically
from tfseq.workflows.store.layout import Run
from tfseq.workflows.store.live import Live
from tfseq.workflows.store.record import LearntLog, bearing_of

_FORMAT_VERSION = 2
# Format 1 lists single events. A longer pause between two of them ends a span.
_LONGEST_PAUSE_IN_A_SPAN = DAY // 2
_MOST_DAYS_JUDGED_AGAIN = 30


@dataclass(frozen=True)
class Suspects:
    """The spans of a log that screening has set aside."""

    spans: list[Span] = field(default_factory=list)  # whose events are left out
    fresh: list[Span] = field(default_factory=list)  # those of them that no earlier run has reported
    absent: list[Span] = field(default_factory=list)  # of which the log holds nothing for now


def read_spans(run: Run) -> list[Span]:
    """The spans that earlier runs set aside, from a file of either format."""
    file = run.set_aside_events if run.set_aside_events.exists() else run.set_aside
    try:
        if file == run.set_aside_events:
            return _spans_of(parquet.ParquetFile(file).read(["time"])["time"].to_numpy())
        return [Span(**span) for span in json.loads(file.read_bytes())["spans"]] if file.exists() else []
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{file}: it cannot be read ({error}). Remove it.") from error


def write_spans(run: Run, spans: Sequence[Span]) -> None:
    """Replaces the stored spans, and removes a file of format 1. With no spans, no file is left."""
    if spans:
        stored = [asdict(span) for span in sorted(spans, key=lambda span: span.first)]
        with atomically(run.set_aside) as draft:
            draft.write_text(json.dumps({"format_version": _FORMAT_VERSION, "spans": stored}, indent=2))
    else:
        run.set_aside.unlink(missing_ok=True)
    run.set_aside_events.unlink(missing_ok=True)


def _spans_of(times: np.ndarray) -> list[Span]:
    times = np.sort(times)
    runs = np.split(times, np.flatnonzero(np.diff(times) > _LONGEST_PAUSE_IN_A_SPAN) + 1)
    return [Span(int(run[0]), int(run[-1])) for run in runs if len(run)]


def suspects_in(config: Config, log: Log, required_ids: pa.Array | None, live: Live | None) -> Suspects:
    """Screens the events that the live model has not learnt from. Without a live model nothing is suspect.

    Args:
        config: its `gate` says how strict to be.
        log: all events, old and new.
        required_ids: for news, the ids of the articles; otherwise None.
        live: the version that is served now, if there is one.
    """
    if live is None or config.gate.accept_events or not log.has_global_time:
        return Suspects()
    stored = read_spans(live.run)
    after = _judged_until(live.record.learnt, log) if live.record else int(log.times.max())
    late_days = []
    if _reads_as_live(config, live) and live.record:
        late_days = live.record.learnt.grown_days(log.times[~is_within(stored, log.times)])

    sessions = log.all_sessions
    site = site_of(config, sessions, required_ids, live)
    spans = suspect_spans(Trail.of(sessions), sessions.ids, after, stored, site, late_days)
    fresh = [span for span in spans if not any(_reports(earlier, span) for earlier in stored)]
    absent = [span for span in stored if span.first > log.times.min() and not is_within([span], log.times).any()]
    return Suspects(spans, fresh, absent)


def _judged_until(learnt: LearntLog, log: Log) -> int:
    """A record of format 2 may end with a stray, and then does not tell which days have come since."""
    first = int(log.times.min())
    last = int(log.times.max())
    if learnt.days or learnt.last_time <= last:
        return learnt.last_time
    return max(first + DAY, last - _MOST_DAYS_JUDGED_AGAIN * DAY)


def _reports(stored: Span, span: Span) -> bool:
    """Whether the user has heard of these very events. A span from format 1 has no reason and no fingerprint."""
    is_inside = stored.first <= span.first and span.last <= stored.last
    return is_inside and (not stored.reason or stored.fingerprint == span.fingerprint)


def usual_of(config: Config, log: Log, required_ids: pa.Array | None, live: Live | None) -> Signs:
    """For the record, so that a later log of one day has something to be compared with."""
    sessions = log.all_sessions
    return usual_signs(Trail.of(sessions), site_of(config, sessions, required_ids, live))


def site_of(config: Config, sessions: Sessions, required_ids: pa.Array | None, live: Live | None) -> Site:
    """What screening knows of the items of `sessions` apart from their events. See `suspects_in` for the rest."""
    is_live = np.zeros(len(sessions.ids), bool)
    recorded = {}
    if live and live.record and _reads_as_live(config, live):
        is_live = indices_in(live.item_ids, sessions.ids) != UNKNOWN
        recorded = live.record.learnt.usual
    is_catalogued = None if required_ids is None else indices_in(required_ids, sessions.ids) != UNKNOWN
    return Site(is_live, is_catalogued, recorded, config.gate.suspect_share)


def _reads_as_live(config: Config, live: Live) -> bool:
    """Whether the live model's record is of the same kind of events. If so, the two can be compared."""
    if live.record is None or config.gate.accept_events:
        return False
    return live.record.settings.reading == bearing_of(config).reading
