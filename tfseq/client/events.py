"""A history with each event's type and time, as the signatures take them."""

import math
from collections.abc import Iterable
from datetime import UTC, date, datetime
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

from .errors import InputError
from .inputs import SEPARATOR, Ids, as_list, history_list
from .rules import as_field

# One for each id of a history, with None for one that is not known.
Types = Iterable[str | int | None]
Times = Iterable[Any]

# The year 5138. A larger number counts in a finer unit than seconds.
_MOST_SECONDS = 1e11


class Event(NamedTuple):
    """The fields of one event. One that is not known is empty."""

    item: str
    type: str
    time: str


def event_list(history: Ids, types: Types | None, times: Times | None) -> list[Event]:
    """Raises unless `types` and `times`, where given, are as long as the history."""
    items = history_list(history)
    blanks = [""] * len(items)
    names = blanks if types is None else [type_field(name) for name in as_list(types, "types")]
    seconds = blanks if times is None else [_time_field(time) for time in as_list(_in_microseconds(times), "times")]
    for keyword, fields in (("types", names), ("times", seconds)):
        if len(fields) != len(items):
            raise InputError(f"`{keyword}` needs one for each of the history's {len(items):,} ids, not {len(fields):,}")
    return [Event(*fields) for fields in zip(items, names, seconds, strict=True)]


def join_events(events: list[Event]) -> tuple[str, dict[str, str]]:
    """The history's one string, and the inputs `types` and `times`. A list with nothing in it is left empty."""
    # A signature does not count empty ids.
    events = [event for event in events if event.item]
    lists = {"types": [event.type for event in events], "times": [event.time for event in events]}
    details = {name: SEPARATOR.join(fields) if any(fields) else "" for name, fields in lists.items()}
    return SEPARATOR.join(event.item for event in events), details


def type_field(name: Any) -> str:
    """An event type as a model spells it."""
    if _is_missing(name):
        return ""
    if isinstance(name, bytes):
        name = name.decode(errors="replace")
    if not isinstance(name, str | int):
        raise InputError(f'an event type is a name such as "view", and not {name!r:.60}')
    return as_field(str(name)).lower()


def _time_field(time: Any) -> str:
    if _is_missing(time):
        return ""
    if isinstance(time, date) and not isinstance(time, datetime):
        time = datetime(time.year, time.month, time.day, tzinfo=UTC)
    if isinstance(time, datetime):
        time = (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
    if isinstance(time, bool) or not isinstance(time, Real | Decimal):
        raise InputError(f"give times as Unix seconds or as datetimes, and not as {time!r:.60}")
    if not 0 <= float(time) < _MOST_SECONDS:
        raise InputError(f"{time} is no time in Unix seconds. If it counts milliseconds, divide it by 1,000.")
    return f"{float(time):.6f}"


def _in_microseconds(times: Any) -> Any:
    """NumPy would turn its finer datetimes into bare counts of nanoseconds."""
    if hasattr(times, "__array__"):
        array = times.__array__()
        if array.dtype.kind == "M":
            return array.astype("datetime64[us]")
        if array.dtype.kind != "O" or array.ndim == 0:
            return array
    if isinstance(times, Iterable) and not isinstance(times, str | bytes):
        return [_in_microseconds(time) for time in times]
    return times


def _is_missing(value: Any) -> bool:
    # pandas is known by name only, because the client does not depend on it.
    is_nan = isinstance(value, float) and math.isnan(value)
    return value is None or is_nan or type(value).__name__ in ("NAType", "NaTType")
