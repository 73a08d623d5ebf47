"""What each call sends and makes of the reply, once for the sync and the async client.

A call is a generator: it yields a signature's name with its rows, and is sent the version and the reply's rows.
"""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from tfseq.answers import DEFAULT_K, SEPARATOR, Ids, Recommendation, filter_inputs, join_ids, shown
from tfseq.errors import InputError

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


def score_live(
    history: Ids, candidates: Ids, ages: Sequence[float], reads: Sequence[float], counters: Any
) -> Call[Scores]:
    lists = {
        name: SEPARATOR.join(f"{number:.9g}" for number in numbers)
        for name, numbers in {"ages": ages, "reads": reads}.items()
    }
    packed = b"" if counters is None else np.asarray(counters, "<f4").tobytes()
    row = {"history": join_ids(history), "candidates": join_ids(candidates), **lists, "counters": packed}
    return _scores("score_live", row, len(candidates))


def score_text(history: Ids, texts: Sequence[str], categories: Ids) -> Call[Scores]:
    if isinstance(texts, str):
        raise InputError("give a list of texts")
    # The space keeps a lone empty text from being an empty list.
    joined = SEPARATOR.join(text.replace(SEPARATOR, " ") or " " for text in texts)
    return _scores(
        "score_text", {"history": join_ids(history), "texts": joined, "categories": join_ids(categories)}, len(texts)
    )


def _scores(signature: str, row: dict[str, Any], count: int) -> Call[Scores]:
    version, [reply] = yield signature, [row]
    if reply["status"] == b"bad_input":
        raise InputError("give at most 10,000 candidates, and in each other list one finite number or name for each")
    scores = [score if score > _NO_SCORE else None for score in reply["scores"][:count]]
    return Scores(scores + [None] * (count - len(scores)), reply["status"].decode(), version)
