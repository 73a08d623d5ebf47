"""Works out which column of a log or a catalogue is which."""

import re
from collections.abc import Sequence

from tfseq.data.settings import ArticleColumns, CatalogueColumns, Columns, ItemColumns, LogSettings
from tfseq.errors import InputError
from tfseq.support.listing import listing
from tfseq.support.settings import Settings


def _with_id(*stems: str) -> set[str]:
    return {stem + suffix for stem in stems for suffix in ("", "id")}


# Columns that are read if they are there: a session's user, the date of a time of day, and a type that chooses nothing.
HELPERS = ("owner", "date", "any_type")
_ITEM_WORDS = ("item", "product", "article", "sku", "news", "content", "movie", "track")
# A visitor has one of these before logging in.
_FIRST_CHOICE_NAMES = {
    "user": _with_id("visitor") | {"userpseudoid", "anonymousid", "domainuserid", "fullvisitorid", "cookieid"},
}
# In lower case, and without the underscores, spaces and other marks that a file may have between the words.
_USUAL_NAMES = {
    "session": _with_id("session", "usersession", "visit") | {"sid", "sessionkey"},
    "user": _with_id("user", "customer", "client", "reader") | {"uid"},
    "item": _with_id(*_ITEM_WORDS) | {"aid", "iid"},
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
    "user": {"deviceid", "browserid", "distinctid"},
    "time": {"date", "eventdate", "day"},
    "id": {"id", "article", "item"},
    "text": {"body", "content"},
    "published": {"date", "time", "timestamp", "datetime", "createdat"},
}
# An article's id may also be named like a log's item.
_BORROWED_NAMES = {"id": {f"{word}id" for word in _ITEM_WORDS} | {"sku"}}
# In a shop's catalogue, from the likeliest on.
_NAMES_IN_A_SHOP = {
    "id": (
        {"itemid"},
        _USUAL_NAMES["id"] | _BORROWED_NAMES["id"],
        {"id", "item", "product", "article"},
        {"variantsku", "productsku", "productcode", "itemcode", "asin"},
    ),
    "title": ({"title"}, {"productname", "itemname", "producttitle", "itemtitle"}, {"name"}, {"headline"}),
    "text": (
        {"description"},
        {"productdescription", "itemdescription"},
        {"shortdescription"},
        {"text"},
        {"summary"},
        {"bodyhtml", "body"},
    ),
    "category": ({"category"}, {"categories", "categorypath", "productcategory", "itemcategory"}, {"producttype"}),
    "published": ({"published"}, {"publishedat"}, {"createdat"}),
}
# Parts of the names that an error shows first.
_HINTS = {
    "session": "sess|visit",
    "user": "sess|visit|user|customer|client",
    "item": "|".join(_ITEM_WORDS),
    "time": "time|stamp|dat|_at$",
    "type": "type|event|action",
}


def log_likeness(names: Sequence[str], wanted: Columns) -> float:
    """How much a line looks like a log's header: the share of session or user, item and time that it names.

    Args:
        names: the fields of the line.
        wanted: the columns that the user has named.
    """
    has = {role: bool(_matches(role, names, wanted)) for role in Columns.model_fields}
    return ((has["session"] or has["user"]) + has["item"] + has["time"]) / 3


def choose_columns(names: Sequence[str], source: str, settings: LogSettings, by_reader: bool) -> dict[str, int]:
    """The place among `names` of the session or the user, the item, the time, any order or type, and any helpers.

    Args:
        names: of the file's columns.
        source: the file's name, for messages.
        by_reader: whether the user is preferred to the session, as for news.
    """
    wanted = settings.columns
    has_session = bool(_matches("session", names, wanted))
    has_user = bool(_matches("user", names, wanted))
    by_user = wanted.user or (by_reader and has_user) or not has_session
    keys = ["user"] if by_user and not wanted.session else ["session"]
    if settings.session_scope == "user":
        keys = ["user"] if by_reader else ["session", "user"]
    needed = [*keys, "item", "type"] if settings.event_types else [*keys, "item"]
    # A place in a list of items can stand in for the time.
    needed_count = len(needed) if settings.item_separator else len(needed) + 1
    chosen = _choose([*needed, "time", "order"], needed_count, names, wanted, source)
    return chosen | _helpers(names, wanted, chosen, source)


def named_in(wanted: Settings) -> list[str]:
    """The column names that the user has given in these settings."""
    return list(filter(None, wanted.model_dump().values()))


def is_among(name: str, names: Sequence[str]) -> bool:
    """Whether a `name` that the user gave stands for one of `names`."""
    return bool(_matches("item", names, Columns(item=name)))


def other_user_column(names: Sequence[str], user: str) -> str | None:
    """A column beside `user` that is named like one of users, if there is one."""
    others = [name for name in names if name != user]
    places = _matches("user", others, Columns())
    return others[places[0]] if places else None


def columns_of_events(names: Sequence[str], wanted: Columns) -> set[str]:
    """Those of a catalogue's columns that tell of people and their events, as when the log itself serves as one."""

    def named_like(*roles: str) -> set[str]:
        tiers = (_FIRST_CHOICE_NAMES, _USUAL_NAMES, _LAST_RESORT_NAMES)
        usual = {name for tier in tiers for role in roles for name in tier.get(role, ())}
        usual |= {_plain(getattr(wanted, role)) for role in roles if getattr(wanted, role)}
        return {name for name in names if _plain(name) in usual or _last_part(name) in usual}

    of_people = named_like("session", "user")
    return of_people | named_like("time", "order", "type") if of_people else set()


def item_column(names: Sequence[str], wanted: Columns) -> int | None:
    """The place of the item in a table that has no other role."""
    places = _matches("item", names, wanted) or _matches("id", names, ArticleColumns())
    return places[0] if places else None


def article_likeness(names: Sequence[str], wanted: CatalogueColumns) -> float:
    """How much a line looks like a catalogue's header: 1 if it names an id, and otherwise 0."""
    return float(bool(_matches("id", names, wanted)))


def choose_article_columns(
    names: Sequence[str],
    source: str,
    wanted: CatalogueColumns,
    roles: Sequence[str] = tuple(ArticleColumns.model_fields),
) -> dict[str, int]:
    """The place among `names` of the id, and of whichever other `roles` are there.

    Args:
        names: of the file's columns.
        source: the file's name, for messages.
        wanted: the columns that the user has named.
        roles: those to look for. The first must be there.
    """
    return _choose(roles, 1, names, wanted, source)


def _choose(roles: Sequence[str], needed: int, names: Sequence[str], wanted: Settings, source: str) -> dict[str, int]:
    """The first `needed` roles must have a column."""
    section, _ = _keys(wanted)
    chosen = {}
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
    prefix = {Columns: "data.", ArticleColumns: "data.article_", ItemColumns: "data.item_"}[type(wanted)]
    return f"{prefix}columns", f"{prefix}header"


def _helpers(names: Sequence[str], wanted: Columns, chosen: dict[str, int], source: str) -> dict[str, int]:
    """The places of the `HELPERS` that are there, and have no other role."""
    found = {"date": [place for place, name in enumerate(names) if _plain(name) in _LAST_RESORT_NAMES["time"]]}
    for helper, role in (("owner", "user"), ("any_type", "type")):
        found[helper] = [] if role in chosen else _matches(role, names, wanted)
        if getattr(wanted, role) and role not in chosen and not found[helper]:
            raise InputError(f"{source}: {_missing(role, names, wanted)}")
    return {role: places[0] for role, places in found.items() if places and places[0] not in chosen.values()}


def _matches(role: str, names: Sequence[str], wanted: Settings) -> list[int]:
    """The places of the best candidates. A whole name beats the last part of a path."""
    name = getattr(wanted, role)
    if name in names:
        return [place for place, other in enumerate(names) if other == name]
    usual = [tier.get(role, set()) for tier in (_FIRST_CHOICE_NAMES, _USUAL_NAMES, _LAST_RESORT_NAMES, _BORROWED_NAMES)]
    if isinstance(wanted, ItemColumns):
        usual = list(_NAMES_IN_A_SHOP[role])
    tiers = [{_plain(name)}] if name else usual
    taken = set(wanted.model_dump().values())
    free = {place: other for place, other in enumerate(names) if other not in taken}
    whole = {place: _plain(other) for place, other in free.items()}
    side_lists = () if name else _side_lists(names, wanted)
    innermost = {place: _last_part(other) for place, other in free.items() if not other.startswith(side_lists)}
    for plain_names in (whole, innermost):
        for tier in tiers:
            places = [place for place, plain in plain_names.items() if plain in tier]
            if places:
                return places
    return []


def _side_lists(names: Sequence[str], wanted: Settings) -> tuple[str, ...]:
    """The paths of lists such as `tags[]`: those that are not named for items, and whose entries have no time."""
    listed = {name: name.partition("[].")[0] for name in names if "[]." in name}
    times = _USUAL_NAMES["time"] | _LAST_RESORT_NAMES["time"]
    named = named_in(wanted)
    of_events = {path for name, path in listed.items() if name in named or _last_part(name) in times}
    of_items = {path for path in listed.values() if _last_part(path).removesuffix("s") in _ITEM_WORDS}
    return tuple(f"{path}[]." for path in set(listed.values()) - of_events - of_items)


def _last_part(path: str) -> str:
    return _plain(path.rpartition(".")[2])


def _plain(name: str) -> str:
    # RecBole writes a column's type after its name.
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", name.casefold())


def _missing(role: str, names: Sequence[str], wanted: Settings) -> str:
    section, header = _keys(wanted)
    found = f"among {listing(_likeliest_first(role, names))}"
    name = getattr(wanted, role)
    if name:
        return f"there is no column {name!r} {found}. Correct {section}.{role}."
    what = "session or user" if role == "user" else role
    setting = "session or data.columns.user" if role == "user" else role
    return (
        f"found no {what} column {found}. Name it with {section}.{setting}, in the config or with --set. "
        f"If a text file has no header line, list its columns in {header}; an unusual separator goes in "
        "data.separator. For an analytics export or a public data set, see tfseq's configs/."
    )


def _likeliest_first(role: str, names: Sequence[str]) -> list[str]:
    """Those that hint at this role, then those that hint at another: it may be the next to be missed."""
    hints = (_HINTS.get(role, role), "|".join(_HINTS.values()))
    return sorted(names, key=lambda name: [not re.search(hint, name.casefold()) for hint in hints])
