"""Turns the keywords `where`, `max_per` and `boost` into the text that the input `rules` takes."""

import math
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

from .errors import InputError
from .inputs import MAX_K, SEPARATOR, as_bytes, as_list, plain
from .limits import MAX_CAPS, MAX_RULE_BYTES

WHERE = "where"
MIN = "min"
MAX = "max"
MAX_PER = "max_per"
BOOST = "boost"

# By column: a value, a list of values, or a mapping with `min` or `max`.
Where = Mapping[str, Any]
MaxPer = Mapping[str, int]
# By column and value: a factor.
Boost = Mapping[str, Mapping[Any, float]]


class Rule(NamedTuple):
    """One line of the text."""

    verb: str
    column: str
    fields: tuple[str, ...]


def as_field(text: str) -> str:
    """With one space for each run of spaces, tabs and line breaks. The catalogue's labels go through this too."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def rule_list(where: Where | None, max_per: MaxPer | None, boost: Boost | None) -> list[Rule]:
    """The rules that these keywords of `Methods.recommend` stand for."""
    return [*_where_rules(where), *_cap_rules(max_per), *_boost_rules(boost)]


def join_rules(rules: Iterable[Rule]) -> str:
    """The one string that a signature takes for them."""
    text = "\n".join(SEPARATOR.join([rule.verb, as_field(rule.column), *rule.fields]) for rule in rules)
    if len(as_bytes(text)) > MAX_RULE_BYTES:
        raise InputError(f"these rules take over {MAX_RULE_BYTES:,} bytes. Name fewer values, or give `candidates`.")
    return text


def _by_column(rules: Any, example: str) -> Iterable[tuple[str, Any]]:
    if rules is None:
        return ()
    if not isinstance(rules, Mapping) or not all(isinstance(column, str) for column in rules):
        raise InputError(f"give a dict whose keys are columns of the catalogue, such as {example}")
    return rules.items()


def _where_rules(where: Where | None) -> Iterator[Rule]:
    for column, wanted in _by_column(where, 'where={"category": ["boots", "socks"]}'):
        if isinstance(wanted, Mapping):
            yield from _bound_rules(column, wanted)
            continue
        values = plain(wanted)
        is_single = isinstance(values, str | bytes) or not isinstance(values, Iterable)
        labels = [_label(value, column) for value in ([values] if is_single else as_list(values, "values"))]
        # No item has the empty label.
        yield from (Rule(WHERE, column, (label,)) for label in dict.fromkeys(labels or [""]))


def _bound_rules(column: str, bounds: Mapping[Any, Any]) -> Iterator[Rule]:
    if not bounds or not set(bounds) <= {MIN, MAX}:
        raise InputError(f'a range for {column!r} takes `min`, `max` or both, such as {{"max": 50}}')
    for verb, bound in bounds.items():
        no_bound = -math.inf if verb == MIN else math.inf
        number = no_bound if bound is None else _number(bound)
        if math.isnan(number):
            raise InputError(f"the `{verb}` of {column!r} must be a number, and not {bound!r:.60}")
        yield Rule(verb, column, (repr(number),))


def _cap_rules(max_per: MaxPer | None) -> Iterator[Rule]:
    for place, (column, limit) in enumerate(_by_column(max_per, 'max_per={"category": 2}')):
        if place == MAX_CAPS:
            raise InputError(f"`max_per` takes at most {MAX_CAPS} columns")
        number = _number(limit)
        if not (number >= 1 and number.is_integer()):
            raise InputError(f"`max_per` of {column!r} must be a whole number from 1 up, and not {limit!r:.60}")
        yield Rule(MAX_PER, column, (str(min(int(number), MAX_K)),))


def _boost_rules(boost: Boost | None) -> Iterator[Rule]:
    example = 'boost={"brand": {"Acme": 1.5}}'
    for column, factors in _by_column(boost, example):
        if not isinstance(factors, Mapping):
            raise InputError(f"give a factor for each value of {column!r}, such as {example}")
        # Without values, the column is still checked.
        for value, factor in (factors or {"": 1}).items():
            number = _number(factor)
            if not 0 < number < math.inf:
                raise InputError(
                    f"the boost of {value!r:.60} must be a finite number above 0, and not {factor!r:.60}. "
                    "To leave items out, use `where` or `exclude`."
                )
            yield Rule(BOOST, column, (_label(value, column), repr(number)))


def _label(value: Any, column: str) -> str:
    value = plain(value)
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if not isinstance(value, str | Real | Decimal):
        raise InputError(f"a value of {column!r} must be text, a number, True or False, and not {value!r:.60}")
    return as_field(str(value))


def _number(value: Any) -> float:
    """NaN for what is none."""
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
