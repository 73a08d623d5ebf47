"""Lists of raw ids as the signatures take them, and what comes back. Nothing here needs more than Python."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from tfseq.errors import InputError

# Joins the ids of a list into the one string that a signature takes.
SEPARATOR = "\t"
DEFAULT_K = 20
MAX_K = 1000

Ids = Sequence[str | int]


@dataclass(frozen=True)
class Recommendation:
    items: list[str]  # best first
    scores: list[float]
    status: str  # "ok", "skipped_unknown", "unknown_history" or "empty_history"


def join_ids(ids: Ids) -> str:
    if isinstance(ids, str | bytes) or any(isinstance(item, list | tuple) or SEPARATOR in str(item) for item in ids):
        raise InputError("give one list of ids, none of which holds a tab, such as ['a', 'b']")
    return SEPARATOR.join(item.decode() if isinstance(item, bytes) else str(item) for item in ids)


def filter_inputs(k: int, exclude: Ids, candidates: Ids | None) -> dict[str, Any]:
    """One row's inputs. To a signature no candidates mean the whole catalogue, but an empty list means no items."""
    named = "" if candidates is None else join_ids(candidates)
    k = min(max(k, 0), MAX_K) if candidates is None or named else 0
    return {"exclude": join_ids(exclude), "candidates": named, "k": int(k)}


def shown(items: Iterable[bytes], scores: Sequence[float]) -> tuple[list[str], list[float]]:
    """One row's outputs without their padding."""
    ids = [item.decode() for item in items if item]
    return ids, list(scores[: len(ids)])
