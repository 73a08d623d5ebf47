"""Values inside JSON or a struct, as columns with names such as `ids.user` or `events[].item`."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from tfseq.errors import InputError

MAX_DEPTH = 16
MAX_FIELDS = 10_000
_EACH = "[]"


class Field(NamedTuple):
    name: str
    place: int  # of the column that holds it
    keys: tuple[str, ...] = ()  # that lead to it from there

    def sql(self, column: str) -> str:
        """Its text, or a list of texts if it lies in a list."""
        if not self.keys:
            return column
        if _EACH not in self.keys:
            return f"json_extract_string(try_cast({column} AS JSON), {_pointer(self.keys)})"
        at = self.keys.index(_EACH)
        elements = f"try_cast(json_extract(try_cast({column} AS JSON), {_pointer(self.keys[:at])}) AS JSON[])"
        return f"list_transform({elements}, lambda each: json_extract_string(each, {_pointer(self.keys[at + 1 :])}))"


def literal(text: str) -> str:
    """SQL for `text`, in which none of its characters appears."""
    return f"decode(from_hex('{text.encode(errors='replace').hex()}'))"


def _pointer(keys: Sequence[str]) -> str:
    return literal("".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys) or "$")


def fields_of_columns(names: Sequence[str], named: Collection[str]) -> list[Field]:
    """The columns, then those of the `named` that lie inside one."""
    fields = [Field(name, place) for place, name in enumerate(names)]
    for name in (name for name in named if name not in names):
        column, *keys = name.replace(_EACH, f".{_EACH}").split(".")
        fields += [Field(name, names.index(column), tuple(keys))] if keys and column in names else []
    return fields


def fields_of_records(records: Iterable[str], source: str) -> list[Field]:
    """Every plain value that some of these JSON texts hold, but none in a list within a list."""

    def paths(value: Any, keys: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        if len(keys) > MAX_DEPTH:
            raise RecursionError
        if isinstance(value, dict | list):
            for key, child in value.items() if isinstance(value, dict) else ((_EACH, each) for each in value):
                yield from paths(child, (*keys, key))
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
    return [Field(".".join(keys).replace(f".{_EACH}", _EACH), 0, keys) for keys in found]
