"""What each call sends and makes of the reply, once for the sync and the async client.

A call is a generator: it yields a signature's name with its rows, and is sent the version and the reply's rows.
"""

import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from tfseq.answers import DEFAULT_K, SEPARATOR, Ids, Recommendation, filter_inputs, join_ids, shown
from tfseq.errors import InputError

Numbers = Sequence[float | None]
Rows = list[dict[str, Any]]
Result = TypeVar("Result")
Call = Generator[tuple[str, Rows], tuple[int, Rows], Result]

_ROWS_PER_REQUEST = 64
_NO_SCORE = float(np.finfo(np.float32).min)


@dataclass(frozen=True)
class Answer(Recommendation):
    version: int
    state: str = ""  # from `step`, for the next one


@dataclass(frozen=True)
class Scores:
    scores: list[float | None]  # in the order asked; None for an article that is unknown, read or blocked
    status: str
    version: int


def _answer(version: int, row: dict[str, Any]) -> Answer:
    return Answer(*shown(row["items"], row["scores"]), row["status"].decode(), version, row.get("state", b"").decode())


def recommend_many(histories: Sequence[Ids], k: int, exclude: Ids, candidates: Ids | None) -> Call[list[Answer]]:
    filters, answers = filter_inputs(k, exclude, candidates), []
    is_plain = filters == filter_inputs(DEFAULT_K, (), None)
    rows = [{"history": join_ids(history), **({} if is_plain else filters)} for history in histories]
    for start in range(0, len(rows), _ROWS_PER_REQUEST):
        version, replies = yield "serving_default" if is_plain else "recommend", rows[start : start + _ROWS_PER_REQUEST]
        answers += [_answer(version, reply) for reply in replies]
    return answers


def step(history: Ids, state: str, k: int, exclude: Ids, candidates: Ids | None) -> Call[Answer]:
    filters = filter_inputs(k, exclude, candidates)
    if state:
        version, [reply] = yield "step", [{"state": state, "clicks": join_ids(history[-1:]), **filters}]
        if reply["status"] not in (b"stale_state", b"damaged_state"):
            return _answer(version, reply)
    version, [reply] = yield "step", [{"state": "", "clicks": join_ids(history), **filters}]
    return _answer(version, reply)


def score_live(history: Ids, candidates: Ids, ages: Numbers, reads: Numbers, counters: Any) -> Call[Scores]:
    packed = b"" if counters is None else np.asarray(counters, "<f4").tobytes()
    row = {"history": join_ids(history), "candidates": join_ids(candidates), "counters": packed}
    return _scores("score_live", row | {"ages": _joined(ages), "reads": _joined(reads)}, len(candidates))


def _joined(numbers: Numbers) -> str:
    try:
        return SEPARATOR.join("" if number is None or math.isnan(number) else f"{number:.9g}" for number in numbers)
    except TypeError as error:
        raise InputError(
            "give ages in seconds and reads as plain numbers, with None for one that is unknown"
        ) from error


def score_text(history: Ids, texts: Sequence[str], categories: Ids) -> Call[Scores]:
    if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
        raise InputError('give a list of texts, with "" for an article that has none')
    # The space keeps a lone empty text from being an empty list.
    joined = SEPARATOR.join(text.replace(SEPARATOR, " ") or " " for text in texts)
    row = {"history": join_ids(history), "texts": joined, "categories": join_ids(categories)}
    return _scores("score_text", row, len(texts))


def _scores(signature: str, row: dict[str, Any], count: int) -> Call[Scores]:
    version, [reply] = yield signature, [row]
    if reply["status"] == b"bad_input":
        raise InputError(
            f"each other list needs one finite number or name for each of the {count:,} candidates (10,000 at most)"
        )
    scores = [score if score > _NO_SCORE else None for score in reply["scores"][:count]]
    return Scores(scores + [None] * (count - len(scores)), reply["status"].decode(), version)
