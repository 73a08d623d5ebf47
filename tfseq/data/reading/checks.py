"""What is wrong with a log as it was read: refusals, and notes for its summary."""

import difflib

from tfseq.data.reading.columns import other_user_column
from tfseq.data.reading.events import Events
from tfseq.data.settings import LogSettings
from tfseq.data.times import FIRST_CLOCK_TIME, readable
from tfseq.errors import InputError, NoEventsError

_SHOWN_TYPES = 10
# `views` is this much like `view`, and `view_item_list` is not like `view_item`.
_MISSPELT_LIKENESS = 0.85
_MOST_ANONYMOUS_SHARE = 0.05
_LEAST_OUTAGE_EVENTS = 100


def refuse_if_misread(events: Events, dropped: dict[str, int], rows: int, settings: LogSettings) -> None:
    """Raises if so many rows were dropped that the file or a setting must be wrong.

    Args:
        dropped: how many rows cannot be used, by reason.
        rows: how many there were in all.
    """
    _refuse_unreadable_rows(events, dropped, rows, settings)
    if dropped["no_session"] > _MOST_ANONYMOUS_SHARE * rows and not settings.columns.user:
        _refuse_login_ids(events, dropped["no_session"])
    if rows == sum(dropped.values()):
        raise _error_for_no_usable_row(events, dropped, rows)
    _refuse_misspelt_types(events, settings)
    if dropped["no_item"] >= _LEAST_OUTAGE_EVENTS:
        _refuse_an_outage(events, settings)


def _error_for_no_usable_row(events: Events, dropped: dict[str, int], rows: int) -> InputError:
    advice = "Check the file and data.columns"
    if not rows:
        return NoEventsError(f"{events.source}: it holds no events. {advice}.")
    reason = max(dropped, key=dropped.__getitem__)
    if reason == "other_event_type":
        return InputError(f"{events.source}: no event has one of data.event_types. {_its_types(events)}.")
    return InputError(f"{events.source}: no row can be used; most have {_lack(events, reason)}. {advice}.")


def _refuse_an_outage(events: Events, settings: LogSettings) -> None:
    """A tracker that has stopped sending items would look like a log without news, day after day."""
    wanted = events.rows(settings.event_types).filter(f"is_wanted AND time >= {FIRST_CLOCK_TIME}")
    [(with_item, without_item, last_time)] = wanted.aggregate(
        "count(item), count(*) - count(item), max(time) FILTER (item IS NOT NULL)"
    ).fetchall()
    if not with_item:
        return
    [(since,)] = wanted.filter(f"time > {last_time}").aggregate("count(*)").fetchall()
    usual_run = (without_item - since) / with_item
    if since >= _LEAST_OUTAGE_EVENTS * max(usual_run, 1):
        raise InputError(
            f"{events.source}: its newest {since:,} events have {_lack(events, 'no_item')}, or only a placeholder: "
            f"all those after {readable(last_time)}. Mend what writes them, and mend or remove those rows."
        )


def _refuse_login_ids(events: Events, anonymous_rows: int) -> None:
    user = events.columns.get("user")
    other = other_user_column(list(events.fields), user) if user else None
    if other:
        raise InputError(
            f"{events.source}: {anonymous_rows:,} rows have no {user!r}, as if only some visitors had logged in. "
            f"Set data.columns.user to {other!r}, or to {user!r} to drop those rows."
        )


def _refuse_unreadable_rows(events: Events, dropped: dict[str, int], rows: int, settings: LogSettings) -> None:
    malformed = dropped["malformed_row"]
    unreadable = dropped["unreadable_time"]
    if malformed + unreadable <= settings.max_unreadable_share * rows:
        return
    cause = f"{malformed:,} of {rows:,} rows have more or fewer fields than the header, or are not JSON. Mend them"
    if unreadable > malformed:
        [(example,)] = events.connection.execute("SELECT min(spelt_time) FROM events WHERE time IS NULL").fetchall()
        cause = f"{unreadable:,} of {rows:,} rows have a time that cannot be read, such as {example[:60]!r}. "
        cause += "Set data.time_format or data.columns.time"
        if settings.time_format:
            cause += f" (the format is now {settings.time_format!r})"
    raise InputError(f"{events.source}: {cause}, or raise data.max_unreadable_share to skip them.")


def _refuse_misspelt_types(events: Events, settings: LogSettings) -> None:
    """A type that is merely absent is no fault: there may have been no purchase today."""
    unwanted = set(events.types) - {name.lower() for name in settings.event_types}
    for name in _absent_types(events, settings):
        close = difflib.get_close_matches(name.lower(), unwanted, n=1, cutoff=_MISSPELT_LIKENESS)
        if close:
            raise InputError(
                f"{events.source}: no event has the type {name!r}, and those of {close[0]!r} would be dropped. "
                "Correct it in data.event_types, or remove it."
            )


def _absent_types(events: Events, settings: LogSettings) -> list[str]:
    return [name for name in settings.event_types if name.lower() not in events.types]


def _its_types(events: Events) -> str:
    if not events.types:
        return f"The column {events.columns['type']!r} is empty"
    return f"It has types such as {', '.join(repr(name[:60]) for name in events.types[:_SHOWN_TYPES])}"


def notes_on(events: Events, counts: dict[str, int], settings: LogSettings) -> list[str]:
    """Sentences on what a user may not expect of the log.

    Args:
        counts: as `ordering.census` gives them.
    """
    notes = []
    if events.type_column:
        notes.append(f"events of every {events.type_column!r} count as clicks; data.event_types chooses among them")
    for name in _absent_types(events, settings):
        notes.append(f"no event has the type {name!r} of data.event_types. {_its_types(events)}")
    reason = max(("no_session", "no_item", "no_time"), key=counts.__getitem__)
    if counts[reason] > counts["events"] / 2:
        notes.append(f"most rows have {_lack(events, reason)}; check data.columns")
    regrouped = counts["by_user"] if "session" in events.columns else 0
    if regrouped:
        notes.append(f"{regrouped:,} rows have {_lack(events, 'no_session')}, and are grouped by their user")
    if settings.missing_ids and not (regrouped or counts["no_session"] or counts["no_item"]):
        notes.append("no event has one of data.missing_ids")
    return notes


def _lack(events: Events, reason: str) -> str:
    role = reason.removeprefix("no_")
    column = events.columns.get(role)
    if not column and role == "session":
        column = events.columns["user"]
    return reason.replace("_", " ") + (f" in {column!r}" if column else "")
