"""What each method sends and makes of the reply, once for `Client`, `AsyncClient` and `Recommender`.

A call is a generator: it yields a `Request`, is sent the `Reply`, and in the end returns its result.
So it does not know whether the model is in this process, or whether its caller waits or awaits.
"""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from .answers import Answer, Scores
from .errors import InputError
from .inputs import (
    SEPARATOR,
    Ids,
    Numbers,
    clamp_k,
    filter_inputs,
    history_list,
    id_list,
    join_history,
    join_ids,
    join_numbers,
    pack_counters,
    parts_of_texts,
    text_list,
)
from .limits import BAD_INPUT, MAX_CANDIDATES

Row = dict[str, Any]  # a value for each of a signature's inputs, or for each of its outputs


class Request(NamedTuple):
    """Some rows of inputs for one signature."""

    signature: str
    rows: list[Row]


class Reply(NamedTuple):
    """A row of outputs for each row of the request, and the version that gave them."""

    version: int | None
    rows: list[Row]

    @classmethod
    def from_columns(cls, version: int | None, columns: Mapping[str, Sequence[Any]]) -> "Reply":
        """`columns` has, for each output, a value for each row."""
        rows = zip(*columns.values(), strict=True)
        return cls(version, [dict(zip(columns, values, strict=True)) for values in rows])


Result = TypeVar("Result")
Call = Generator[Request, Reply, Result]

# Well under what a server takes in one batch.
_ROWS_PER_REQUEST = 64
# Float32's lowest finite value, with which a signature marks a place that has no score.
_NO_SCORE = -3.4028234663852886e38
_UNUSABLE_STATES = ("stale_state", "damaged_state")


def recommend_many(histories: Sequence[Ids], k: int, exclude: Ids, candidates: Ids | None) -> Call[list[Answer]]:
    """The call behind `Methods.recommend_many`, which describes the arguments."""
    joined = [join_history(history) for history in histories]
    by_part = []
    for filters in filter_inputs(k, exclude, candidates):
        answers = yield from _answers("recommend", [{"history": history, **filters} for history in joined])
        by_part.append(answers)
    return [_best_of(answers, k) for answers in zip(*by_part, strict=True)]


def similar_many(items: Ids, k: int) -> Call[list[Answer]]:
    """The call behind `Methods.similar_many`, which describes the arguments."""
    return _answers("similar", [{"item": item, "k": clamp_k(k)} for item in id_list(items)])


def step(history: Ids, state: str, k: int, exclude: Ids, candidates: Ids | None) -> Call[Answer]:
    """The call behind `Methods.step`, which describes the arguments."""
    history = history_list(history)
    parts = filter_inputs(k, exclude, candidates)

    def rows(state: str, clicks: list[str]) -> list[Row]:
        return [{"state": state, "clicks": join_ids(clicks), **filters} for filters in parts]

    if state:
        answers = yield from _answers("step", rows(state, history[-1:]))
        answer = _best_of(answers, k)
        if answer.status not in _UNUSABLE_STATES:
            return answer
    answers = yield from _answers("step", rows("", history))
    return _best_of(answers, k)


def score_live(history: Ids, candidates: Ids, ages: Numbers, reads: Numbers, counters: Any) -> Call[Scores]:
    """The call behind `Methods.score_live`, which describes the arguments."""
    candidates = id_list(candidates)
    inputs = {
        "history": join_history(history),
        "candidates": join_ids(candidates),
        "ages": join_numbers(ages),
        "reads": join_numbers(reads),
        "counters": pack_counters(counters),
    }
    return _scores("score_live", inputs, len(candidates))


def score_text(history: Ids, texts: Sequence[str], categories: Ids) -> Call[Scores]:
    """The call behind `Methods.score_text`, which describes the arguments."""
    joined = join_history(history)
    encoded = text_list(texts)
    categories = id_list(categories)
    if categories and len(categories) != len(encoded):
        raise InputError(f"give one category for each of the {len(encoded):,} texts, or none at all")
    scores: list[float | None] = []
    for part in parts_of_texts(encoded):
        own_texts = SEPARATOR.encode().join(encoded[part])
        inputs = {"history": joined, "texts": own_texts, "categories": join_ids(categories[part])}
        scored = yield from _scores("score_text", inputs, len(encoded[part]))
        scores += scored.scores
    return replace(scored, scores=scores)


def _best_of(answers: Sequence[Answer], k: int) -> Answer:
    """One answer from those for each part of the candidates. A candidate's score does not depend on the others."""
    if len(answers) == 1:
        return answers[0]
    pairs = [pair for answer in answers for pair in zip(answer.items, answer.scores, strict=True)]
    best = sorted(pairs, key=lambda pair: -pair[1])[: clamp_k(k)]
    return replace(answers[0], items=[item for item, _ in best], scores=[score for _, score in best])


def _answers(signature: str, rows: list[Row]) -> Call[list[Answer]]:
    """An answer for each of any number of rows."""
    answers = []
    for start in range(0, len(rows), _ROWS_PER_REQUEST):
        reply = yield Request(signature, rows[start : start + _ROWS_PER_REQUEST])
        answers += [_answer(reply.version, row) for row in reply.rows]
    return answers


def _answer(version: int | None, row: Row) -> Answer:
    # A row is padded with empty ids to the width of the longest in its batch.
    items = [item.decode() for item in row["items"] if item]
    scores = row["scores"][: len(items)]
    return Answer(items, scores, row["status"].decode(), version, row.get("state", b"").decode())


def _scores(signature: str, inputs: Row, count: int) -> Call[Scores]:
    """The scores of the `count` articles that `inputs` describes."""
    version, [row] = yield Request(signature, [inputs])
    if row["status"].decode() == BAD_INPUT:
        raise InputError(
            f"each other list needs one finite number or name for each of the {count:,} articles. "
            f"One call may hold {MAX_CANDIDATES:,}."
        )
    scores = [score if score > _NO_SCORE else None for score in row["scores"][:count]]
    unscored = [None] * (count - len(scores))
    return Scores(scores + unscored, row["status"].decode(), version)
