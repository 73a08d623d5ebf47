"""Names what has changed in a log since the live version learnt from it. The gate, not this, stops a run."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tfseq.data.indices import indices_in
from tfseq.data.log import Log
from tfseq.data.times import DAY

Profile = dict[str, Any]
_TOP_ITEMS = 50
_MOST_FACTOR = {"clicks a session": 1.5, "events a day": 3.0}
_MOST_SHIFT = 0.1
_LEAST_DAYS_OF_A_RATE = 0.5
# The most clicked items must keep this much of their share.
_LEAST_KEPT_BY_TOP_ITEMS = 0.25
# These are the run's own doing, or follow from the sessions' length.
_NO_FAULT_OF_THE_LOG = {"set_aside", "retired_item", "too_few_to_judge", "single_click_session"}


def profile_of(log: Log, has_lasting_items: bool) -> Profile:
    """For the manifest.

    Args:
        has_lasting_items: false for news, whose most read items change daily and whose histories only grow.
    """
    sessions = log.all_sessions
    rates = {}
    days = np.ptp(log.times) / DAY
    if log.has_clock and days > _LEAST_DAYS_OF_A_RATE:
        rates["events a day"] = len(log.times) / days
    top_items = {}
    if has_lasting_items:
        rates["clicks a session"] = len(log.times) / len(sessions)
        counts = np.bincount(sessions.items)
        top = np.argsort(-counts, kind="stable")[:_TOP_ITEMS]
        shares = (counts[top] / len(log.times)).tolist()
        top_items = dict(zip(sessions.ids.take(top).to_pylist(), shares, strict=True))
    return {
        "fields": log.summary.fields,
        "columns": log.summary.columns,
        "time_kind": log.summary.time_kind,
        "rates": rates,
        "events": log.summary.events,
        "dropped": log.summary.dropped,
        "top_items": top_items,
    }


def anomalies(old: Profile, new_events: Log, has_lasting_items: bool) -> list[str]:
    new = profile_of(new_events, has_lasting_items)
    return [*_of_schema(old, new), *_of_rows(old, new), *_of_values(old, new, new_events)]


def _of_schema(old: Profile, new: Profile) -> Iterator[str]:
    for name in new["fields"]:
        if name not in old["fields"]:
            yield f"schema, column {name!r}: it is new"
    for name, was_in_all in old["fields"].items():
        if was_in_all and not new["fields"].get(name):
            yield f"schema, column {name!r}: it is missing from some or all of the files"
    for role, name in new["columns"].items():
        if name != old["columns"].get(role):
            yield f"schema, {role}: it is now read from {name!r}"
    if new["time_kind"] != old["time_kind"]:
        yield f"schema, time: it gives {new['time_kind']}, and gave {old['time_kind']}"


def _of_rows(old: Profile, new: Profile) -> Iterator[str]:
    # A log that has not grown has lost old files, and is compared whole.
    since: Profile = old if new["events"] > old["events"] else {"events": 0, "dropped": {}}
    for reason in sorted(new["dropped"].keys() - _NO_FAULT_OF_THE_LOG):
        share = (new["dropped"][reason] - since["dropped"].get(reason, 0)) / (new["events"] - since["events"])
        before = old["dropped"].get(reason, 0) / old["events"]
        if share - before > _MOST_SHIFT:
            yield f"drift, rows dropped as {reason}: {min(share, 1):.0%} of the new ones, against {before:.0%} before"


def _of_values(old: Profile, new: Profile, events: Log) -> Iterator[str]:
    for name in sorted(new["rates"].keys() & old["rates"].keys()):
        now = new["rates"][name]
        before = old["rates"][name]
        if max(now / before, before / now) > _MOST_FACTOR[name]:
            yield f"drift, {name}: {now:,.1f}, against {before:,.1f} before"
    for item, share in new["top_items"].items():
        if share - old["top_items"].get(item, 0) > _MOST_SHIFT:
            yield f"drift, item {item!r}: it has {share:.0%} of the new clicks"
    before = sum(old["top_items"].values())
    if before:
        sessions = events.all_sessions
        now = np.isin(sessions.items, indices_in(sessions.ids, list(old["top_items"]))).mean()
        if now < _LEAST_KEPT_BY_TOP_ITEMS * before:
            yield f"drift, the most clicked items: they have {now:.0%} of the new clicks, against {before:.0%} before"
