"""Turns a caller's lists into the strings that the signatures take."""

import math
import struct
from collections.abc import Iterable, Iterator, Sequence, Set
from typing import Any

from .errors import InputError
from .limits import MAX_CANDIDATES, MAX_TEXT_BYTES, MAX_TEXTS, READ_BYTES_OF_A_TEXT

# Joins the ids of a list into the one string that a signature takes.
SEPARATOR = "\t"
DEFAULT_K = 20
MAX_K = 1000

# Any iterable, array or tensor will do. It is read once.
Ids = Iterable[str | int]
Numbers = Iterable[float | None]


def as_list(values: Any, description: str) -> list[Any]:
    """The plain Python values of an iterable, an array or a tensor.

    Args:
        description: what they should be, such as "ids", for the message.
    """
    values = plain(values)
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"give a list of {description}, not one {type(values).__name__}")
    return [plain(value) for value in values]


def plain(value: Any) -> Any:
    """An array, tensor or NumPy number as Python's own lists and values."""
    # Iterating over a data frame would give the names of its columns.
    return value.__array__().tolist() if hasattr(value, "__array__") else value


def id_list(ids: Ids) -> list[str]:
    """The ids as text. Raises for a float, a nested list or an id with a tab."""
    return [_id_text(item) for item in as_list(ids, "ids")]


def history_list(history: Ids) -> list[str]:
    """As `id_list`, but it also refuses a set, which has no order."""
    if isinstance(history, Set):
        raise InputError("a history needs an order, which a set lacks: give a list of ids, oldest first")
    return id_list(history)


def _id_text(item: Any) -> str:
    if isinstance(item, bytes):
        item = item.decode(errors="replace")
    # A float may have lost digits, or stand for a missing value.
    if item is None or isinstance(item, float | bool) or (isinstance(item, Iterable) and not isinstance(item, str)):
        raise InputError(f"give one list of ids, each a string or an integer, and not a {type(item).__name__}")
    text = str(item)
    if SEPARATOR in text:
        raise InputError("give one list of ids, none of which holds a tab, such as ['a', 'b']")
    return text


def join_ids(ids: Ids) -> str:
    """The one string that a signature takes for a list of ids."""
    return SEPARATOR.join(id_list(ids))


def join_history(history: Ids) -> str:
    """The one string that a signature takes for a history."""
    return SEPARATOR.join(history_list(history))


def join_numbers(numbers: Numbers) -> str:
    """The one string that a signature takes for numbers. None and NaN become blank fields, which mean unknown."""
    numbers = as_list(numbers, "numbers")
    try:
        return SEPARATOR.join("" if number is None or math.isnan(number) else f"{number:.9g}" for number in numbers)
    except TypeError as error:
        raise InputError(
            "give ages in seconds and reads as plain numbers, with None for one that is unknown"
        ) from error


def text_list(texts: Iterable[str]) -> list[bytes]:
    """As much of each text as a model reads."""
    texts = as_list(texts, "texts")
    if not all(isinstance(text, str) for text in texts):
        raise InputError('give a list of texts, with "" for an article that has none')
    # The space keeps a lone empty text from being an empty list.
    return [as_bytes(text.replace(SEPARATOR, " ") or " ")[:READ_BYTES_OF_A_TEXT] for text in texts]


def parts_of_texts(texts: Sequence[bytes]) -> Iterator[slice]:
    """Runs of the texts that each fit into one row. There is at least one."""
    start = 0
    size = 0
    for place, text in enumerate(texts):
        size += len(text) + len(SEPARATOR)
        if size > MAX_TEXT_BYTES or place - start == MAX_TEXTS:
            yield slice(start, place)
            start = place
            size = len(text) + len(SEPARATOR)
    yield slice(start, len(texts))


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
    values = plain(values)
    if isinstance(values, Iterable) and not isinstance(values, str):
        for part in values:
            yield from _flattened(part)
    else:
        yield math.nan if values is None else float(values)


def as_bytes(text: str | bytes) -> bytes:
    """Text that UTF-8 cannot hold, such as half an emoji from JSON, is mended and not refused."""
    return text if isinstance(text, bytes) else text.encode(errors="replace")


def clamp_k(k: int) -> int:
    """The nearest number of items that a signature can give."""
    return int(min(max(k, 0), MAX_K))


def filter_inputs(k: int, exclude: Ids, candidates: Ids | None) -> list[dict[str, Any]]:
    """One row's inputs, for each part of the candidates that a row can hold.

    To a signature no candidates mean the whole catalogue, but an empty list means no items.

    Args:
        k: how many items the caller wants.
        exclude: items that must not be shown.
        candidates: the only items that may be shown, or None for all.
    """
    excluded = join_ids(exclude)
    named = [] if candidates is None else list(dict.fromkeys(filter(None, id_list(candidates))))
    if not named:
        return [{"exclude": excluded, "candidates": "", "k": clamp_k(k) if candidates is None else 0}]
    parts = (named[start : start + MAX_CANDIDATES] for start in range(0, len(named), MAX_CANDIDATES))
    return [{"exclude": excluded, "candidates": SEPARATOR.join(part), "k": clamp_k(k)} for part in parts]
