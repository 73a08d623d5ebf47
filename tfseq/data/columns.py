"""Works out which column of a log or an article file is which."""

import re
from collections.abc import Sequence

from tfseq.data.settings import ArticleColumns, Columns, LogSettings
from tfseq.errors import InputError
from tfseq.settings import Settings


def _with_id(*stems: str) -> set[str]:
    return {stem + suffix for stem in stems for suffix in ("", "id")}


_USUAL_NAMES = {
    "session": _with_id("session", "usersession", "visit") | {"sid", "sessionkey"},
    "user": _with_id("user", "visitor", "customer", "client", "reader") | {"uid"},
    "item": _with_id("item", "product", "article", "sku", "news", "content", "movie", "track") | {"aid", "iid"},
    "time": {"time", "timestamp", "ts", "datetime", "eventtime", "eventtimestamp", "clicktime", "createdat"},
    "order": {"timeframe"},
    "type": {"type", "event", "eventtype", "eventname", "action", "behavior", "behaviour", "behaviortype"},
    "id": {"articleid", "newsid", "itemid", "contentid", "aid", "iid"},
    "title": {"title", "headline"},
    "text": {"text", "abstract", "subtitle", "summary", "description", "lead", "teaser"},
    "category": {"category", "section", "topic"},
    "published": {
        stem + suffix
        for stem in ("published", "publish", "publication", "pub")
        for suffix in ("", "at", "on", "time", "date")
    },
}
# Taken only when nothing finer is there.
_LAST_RESORT_NAMES = {
    "time": {"date", "eventdate", "day"},
    "id": {"id", "article", "item"},
    "text": {"body", "content"},
    "published": {"date", "time", "timestamp", "datetime", "createdat"},
}


def log_likeness(names: Sequence[str], wanted: Columns) -> float:
    """The share of session or user, item and time for which `names` has a column."""
    has = {role: bool(_matches(role, names, wanted)) for role in Columns.model_fields}
    return ((has["session"] or has["user"]) + has["item"] + has["time"]) / 3


def choose_columns(names: Sequence[str], source: str, settings: LogSettings, by_reader: bool) -> dict[str, int]:
    """The place among `names` of the session or the user, the item, the time, any order or type, and any helpers."""
    wanted = settings.columns
    has_session, has_user = (bool(_matches(role, names, wanted)) for role in ("session", "user"))
    by_user = wanted.user or (by_reader and has_user) or not has_session
    key = "user" if by_user and not wanted.session else "session"
    roles = [key, "item", *["type"] * bool(settings.event_types), "time", "order"]
    chosen = _choose(roles, roles.index("time" if settings.item_separator else "order"), names, wanted, source)
    return chosen | _helpers(names, wanted, chosen)


def named_in(wanted: Settings) -> list[str]:
    return list(filter(None, wanted.model_dump().values()))


def type_column(names: Sequence[str]) -> str | None:
    return next((names[place] for place in _matches("type", names, Columns())), None)


def item_column(names: Sequence[str], wanted: Columns) -> int | None:
    """The place of the item in a table that has no other role."""
    return next(iter(_matches("item", names, wanted) or _matches("id", names, ArticleColumns())), None)


def article_likeness(names: Sequence[str], wanted: ArticleColumns) -> float:
    return float(bool(_matches("id", names, wanted)))


def choose_article_columns(
    names: Sequence[str], source: str, wanted: ArticleColumns, roles: Sequence[str] = tuple(ArticleColumns.model_fields)
) -> dict[str, int]:
    """The place among `names` of the id, and of whichever other `roles` are there."""
    return _choose(roles, 1, names, wanted, source)


def _choose(roles: Sequence[str], needed: int, names: Sequence[str], wanted: Settings, source: str) -> dict[str, int]:
    """The first `needed` roles must have a column."""
    section, chosen = _keys(wanted)[0], {}
    for role in roles:
        places = _matches(role, names, wanted)
        if len(places) > 1:
            options = " or ".join(repr(names[place]) for place in places)
            raise InputError(f"{source}: the {role} column could be {options}. Set {section}.{role}.")
        if places:
            chosen[role] = places[0]
        elif role in roles[:needed] or getattr(wanted, role):
            raise InputError(f"{source}: {_missing(role, names, wanted)}")
    if len(set(chosen.values())) < len(chosen):
        raise InputError(f"{source}: one column is given two roles. Check {section}.")
    return chosen


def _keys(wanted: Settings) -> tuple[str, str]:
    """The config's keys for these columns, and for their header."""
    prefix = "data." if isinstance(wanted, Columns) else "data.article_"
    return f"{prefix}columns", f"{prefix}header"


def _helpers(names: Sequence[str], wanted: Columns, chosen: dict[str, int]) -> dict[str, int]:
    """A user column by which to check session ids that nobody has vouched for, and a date for a time of day."""
    found = {
        "owner": _matches("user", names, wanted) if "session" in chosen and not wanted.session else [],
        "date": [place for place, name in enumerate(names) if _plain(name) in _LAST_RESORT_NAMES["time"]],
    }
    return {role: places[0] for role, places in found.items() if places and places[0] not in chosen.values()}


def _matches(role: str, names: Sequence[str], wanted: Settings) -> list[int]:
    name = getattr(wanted, role)
    if name in names:
        return [place for place, other in enumerate(names) if other == name]
    tiers = [{_plain(name)}] if name else [_USUAL_NAMES[role], _LAST_RESORT_NAMES.get(role, set())]
    taken = set(wanted.model_dump().values())
    free = {place: other for place, other in enumerate(names) if other not in taken}
    whole = {place: _plain(other) for place, other in free.items()}
    innermost = {place: _plain(other.rpartition(".")[2]) for place, other in free.items()}
    found = ([place for place in free if plain[place] in tier] for plain in (whole, innermost) for tier in tiers)
    return next(filter(None, found), [])


def _plain(name: str) -> str:
    # RecBole writes a column's type after its name.
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", name.casefold())


def _missing(role: str, names: Sequence[str], wanted: Settings) -> str:
    section, header = _keys(wanted)
    found = f"among {', '.join(repr(name[:40]) for name in names[:30])}"
    if name := getattr(wanted, role):
        return f"there is no column {name!r} {found}. Correct {section}.{role}."
    what, setting = ("session or user", "session or data.columns.user") if role == "user" else (role, role)
    return (
        f"found no {what} column {found}. Name it with {section}.{setting}, in the config or with --set. "
        f"If a text file has no header line, list its columns in {header}. For a public data set, see tfseq's configs/."
    )
