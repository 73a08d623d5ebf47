"""Works out which column of a log is which."""

import re
from collections.abc import Sequence

from tfseq.data.settings import Columns
from tfseq.errors import InputError


def _with_id(*stems: str) -> set[str]:
    return {stem + suffix for stem in stems for suffix in ("", "id")}


_USUAL_NAMES = {
    "session": _with_id("session", "usersession", "visit") | {"sid", "sessionkey"},
    "user": _with_id("user", "visitor", "customer", "client", "reader") | {"uid"},
    "item": _with_id("item", "product", "article", "sku", "news", "content", "movie", "track") | {"aid", "iid"},
    "time": {"time", "timestamp", "ts", "datetime", "eventtime", "eventtimestamp", "clicktime", "createdat"},
    "order": {"timeframe"},
}
# Taken only when nothing finer is there.
_LAST_RESORT_NAMES = {"time": {"date", "eventdate", "day"}}


def names_a_log(names: Sequence[str], wanted: Columns) -> int:
    """For how many of session or user, item and time `names` has a column."""
    has = {role: bool(_matches(role, names, wanted)) for role in _USUAL_NAMES}
    return (has["session"] or has["user"]) + has["item"] + has["time"]


def choose_columns(names: Sequence[str], wanted: Columns, source: str) -> dict[str, int]:
    """The place among `names` of the item, the time, the session or else the user, any order, and any helpers."""
    by_session = wanted.session or (not wanted.user and _matches("session", names, wanted))
    chosen = {}
    for role in ("session" if by_session else "user", "item", "time", "order"):
        places = _matches(role, names, wanted)
        if len(places) > 1:
            options = " or ".join(repr(names[place]) for place in places)
            raise InputError(f"{source}: the {role} column could be {options}. Set data.columns.{role}.")
        if places:
            chosen[role] = places[0]
        elif role != "order" or wanted.order:
            raise InputError(f"{source}: {_missing(role, names, wanted)}")
    if len(set(chosen.values())) < len(chosen):
        raise InputError(f"{source}: one column is given two roles. Check data.columns.")
    return chosen | _helpers(names, wanted, chosen)


def _helpers(names: Sequence[str], wanted: Columns, chosen: dict[str, int]) -> dict[str, int]:
    """A user column by which to check session ids that nobody has vouched for, and a date for a time of day."""
    found = {
        "owner": _matches("user", names, wanted) if "session" in chosen and not wanted.session else [],
        "date": [place for place, name in enumerate(names) if _plain(name) in _LAST_RESORT_NAMES["time"]],
    }
    return {role: places[0] for role, places in found.items() if places and places[0] not in chosen.values()}


def _matches(role: str, names: Sequence[str], wanted: Columns) -> list[int]:
    name = getattr(wanted, role)
    if name in names:
        return [place for place, other in enumerate(names) if other == name]
    tiers = [{_plain(name)}] if name else [_USUAL_NAMES[role], _LAST_RESORT_NAMES.get(role, set())]
    taken = set(wanted.model_dump().values())
    plain = [None if other in taken else _plain(other) for other in names]
    return next(filter(None, ([place for place, p in enumerate(plain) if p in tier] for tier in tiers)), [])


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _missing(role: str, names: Sequence[str], wanted: Columns) -> str:
    found = f"among {', '.join(repr(name[:40]) for name in names[:30])}"
    if name := getattr(wanted, role):
        return f"there is no column {name!r} {found}. Correct data.columns.{role}."
    what, setting = ("session or user", "session or data.columns.user") if role == "user" else (role, role)
    return (
        f"found no {what} column {found}. Name it with data.columns.{setting}; "
        "if the file has no header line, list its columns in data.header."
    )
