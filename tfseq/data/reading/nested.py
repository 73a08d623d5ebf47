"""Values inside JSON or a struct, as columns with names such as `ids.user`, `events[].item` or `tags[key=a].value`."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from tfseq.errors import InputError

MAX_DEPTH = 16
MAX_FIELDS = 10_000
_EACH = "[]"
_STEP = re.compile(r"\[[^\]]*\]|[^.\[]+")
_ONE_ENTRY = re.compile(r"\[(?P<key>[^=]+)=(?P<value>.*)\]")


class Field(NamedTuple):
    """A column, or a value inside one."""

    name: str
    place: int  # of the column that holds it
    keys: tuple[str, ...] = ()  # that lead to it from there

    def sql(self, column: str) -> str:
        """SQL for its text, or for a list of texts if it lies in a list.

        Args:
            column: SQL for the column that holds it.
        """
        return _value_at(f"try_cast({column} AS JSON)", self.keys) if self.keys else column


def _value_at(record: str, keys: Sequence[str]) -> str:
    for at, key in enumerate(keys):
        entries = f"try_cast(json_extract({record}, {_pointer(keys[:at])}) AS JSON[])"
        if key == _EACH:
            return f"list_transform({entries}, lambda each: {_value_at('each', keys[at + 1 :])})"
        wanted = _ONE_ENTRY.fullmatch(key)
        if wanted:
            is_wanted = f"json_extract_string(entry, {_pointer([wanted['key']])}) = {literal(wanted['value'])}"
            return _value_at(f"list_filter({entries}, lambda entry: {is_wanted})[1]", keys[at + 1 :])
    return f"json_extract_string({record}, {_pointer(keys)})"


def path_of(keys: Sequence[str]) -> str:
    """The name of the value that these keys lead to, such as `events[].item`."""
    return ".".join(keys).replace(f".{_EACH}", _EACH)


def keys_of(path: str) -> tuple[str, ...]:
    """The reverse of `path_of`."""
    return tuple(_STEP.findall(path))


def literal(text: str) -> str:
    """SQL for `text`, in which none of its characters appears."""
    return f"decode(from_hex('{text.encode(errors='replace').hex()}'))"


def _pointer(keys: Sequence[str]) -> str:
    return literal("".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys) or "$")


def fields_of_columns(names: Sequence[str], named: Collection[str]) -> list[Field]:
    """The columns, then the named values that lie inside one.

    Args:
        names: of a table's columns.
        named: the names and paths that the user gave.
    """
    fields = [Field(name, place) for place, name in enumerate(names)]
    places = {name.casefold(): place for place, name in enumerate(names)}
    for name in named:
        keys = keys_of(name)
        if name not in names and len(keys) > 1 and keys[0].casefold() in places:
            fields.append(Field(name, places[keys[0].casefold()], keys[1:]))
    return fields


def fields_of_records(records: Iterable[str], source: str) -> list[Field]:
    """Every plain value that some record holds, but none in a list within a list.

    Args:
        records: JSON texts.
        source: the file's name, for messages.
    """

    def paths(value: Any, keys: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        if len(keys) > MAX_DEPTH:
            raise RecursionError
        if isinstance(value, dict):
            for key, child in value.items():
                yield from paths(child, (*keys, key))
        elif isinstance(value, list):
            for child in value:
                yield from paths(child, (*keys, _EACH))
        elif keys and keys.count(_EACH) < 2:
            yield keys

    found: dict[tuple[str, ...], None] = {}
    try:
        for record in records:
            found |= dict.fromkeys(paths(json.loads(record, parse_int=str), ()))
            if len(found) > MAX_FIELDS:
                raise InputError(f"{source}: its records have over {MAX_FIELDS:,} fields. Export fewer.")
    except RecursionError:
        raise InputError(f"{source}: its JSON is nested over {MAX_DEPTH} levels deep. Export flatter rows.") from None
    except ValueError as error:
        raise InputError(str(error) if isinstance(error, InputError) else f"{source}: bad JSON ({error}).") from None
    return [Field(path_of(keys), 0, keys) for keys in found]
