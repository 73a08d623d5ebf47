"""Turns a caller's lists into the strings that the signatures take."""

import math
import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from .errors import InputError

# Joins the ids of a list into the one string that a signature takes.
SEPARATOR = "\t"
DEFAULT_K = 20
MAX_K = 1000

Ids = Sequence[str | int]
Numbers = Sequence[float | None]


def join_ids(ids: Ids) -> str:
    if isinstance(ids, str | bytes) or any(isinstance(item, list | tuple) or SEPARATOR in str(item) for item in ids):
        raise InputError("give one list of ids, none of which holds a tab, such as ['a', 'b']")
    return SEPARATOR.join(item.decode() if isinstance(item, bytes) else str(item) for item in ids)


def join_numbers(numbers: Numbers) -> str:
    """None and NaN become blank fields, which stand for a number that is not known."""
    try:
        return SEPARATOR.join("" if number is None or math.isnan(number) else f"{number:.9g}" for number in numbers)
    except TypeError as error:
        raise InputError(
            "give ages in seconds and reads as plain numbers, with None for one that is unknown"
        ) from error


def join_texts(texts: Sequence[str]) -> str:
    if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
        raise InputError('give a list of texts, with "" for an article that has none')
    # The space keeps a lone empty text from being an empty list.
    return SEPARATOR.join(text.replace(SEPARATOR, " ") or " " for text in texts)


def pack_counters(counters: Any) -> bytes:
    """Little-endian float32, from nested lists, an array or a data frame [candidates, columns]. None is empty."""
    if counters is None:
        return b""
    try:
        numbers = list(_flattened(counters))
        return struct.pack(f"<{len(numbers)}f", *numbers)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError("give counters as one row of plain numbers for each candidate") from error


def _flattened(values: Any) -> Iterator[float]:
    if hasattr(values, "__array__"):
        # Iterating over a data frame would give the names of its columns.
        values = values.__array__().tolist()
    if isinstance(values, Iterable) and not isinstance(values, str):
        for part in values:
            yield from _flattened(part)
    else:
        yield math.nan if values is None else float(values)


def as_bytes(text: str | bytes) -> bytes:
    """Text that UTF-8 cannot hold, such as half an emoji from JSON, is mended and not refused."""
    return text if isinstance(text, bytes) else text.encode(errors="replace")


def clamp_k(k: int) -> int:
    return int(min(max(k, 0), MAX_K))


def filter_inputs(k: int, exclude: Ids, candidates: Ids | None) -> dict[str, Any]:
    """One row's inputs. To a signature no candidates mean the whole catalogue, but an empty list means no items."""
    named = "" if candidates is None else join_ids(candidates)
    wants_nothing = candidates is not None and not named
    return {"exclude": join_ids(exclude), "candidates": named, "k": 0 if wants_nothing else clamp_k(k)}
