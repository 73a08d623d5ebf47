"""What each method sends and makes of the reply, once for `Client`, `AsyncClient` and `Recommender`.

A call is a generator: it yields a `Request`, is sent the `Reply`, and in the end returns its result.
So it does not know whether the model is in this process, or whether its caller waits or awaits.
"""

from collections.abc import Generator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from .answers import Answer, Scores
from .errors import InputError
from .inputs import (
    Ids,
    Numbers,
    as_list,
    clamp_k,
    filter_inputs,
    history_list,
    id_list,
    join_history,
    join_ids,
    join_numbers,
    join_texts,
    pack_counters,
)

Row = dict[str, Any]  # a value for each of a signature's inputs, or for each of its outputs


class Request(NamedTuple):
    signature: str
    rows: list[Row]


class Reply(NamedTuple):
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
_BAD_INPUT = b"bad_input"
_UNUSABLE_STATES = (b"stale_state", b"damaged_state")


def recommend_many(histories: Sequence[Ids], k: int, exclude: Ids, candidates: Ids | None) -> Call[list[Answer]]:
    filters = filter_inputs(k, exclude, candidates)
    return _answers("recommend", [{"history": join_history(history), **filters} for history in histories])


def similar_many(items: Ids, k: int) -> Call[list[Answer]]:
    return _answers("similar", [{"item": item, "k": clamp_k(k)} for item in id_list(items)])


def step(history: Ids, state: str, k: int, exclude: Ids, candidates: Ids | None) -> Call[Answer]:
    filters = filter_inputs(k, exclude, candidates)
    history = history_list(history)
    if state:
        version, [row] = yield Request("step", [{"state": state, "clicks": join_ids(history[-1:]), **filters}])
        if row["status"] not in _UNUSABLE_STATES:
            return _answer(version, row)
    version, [row] = yield Request("step", [{"state": "", "clicks": join_ids(history), **filters}])
    return _answer(version, row)


def score_live(history: Ids, candidates: Ids, ages: Numbers, reads: Numbers, counters: Any) -> Call[Scores]:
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
    texts = as_list(texts, "texts")
    inputs = {"history": join_history(history), "texts": join_texts(texts), "categories": join_ids(categories)}
    return _scores("score_text", inputs, len(texts))


def _answers(signature: str, rows: list[Row]) -> Call[list[Answer]]:
    """An answer for each of any number of rows."""
    answers = []
    for start in range(0, len(rows), _ROWS_PER_REQUEST):
        reply = yield Request(signature, rows[start : start + _ROWS_PER_REQUEST])
        answers += [_answer(reply.version, row) for row in reply.rows]
    return answers


def _answer(version: int | None, row: Row) -> Answer:
    if row["status"] == _BAD_INPUT:
        raise InputError("there are more candidates than one call may name: give fewer, or none for all items")
    # A row is padded with empty ids to the width of the longest in its batch.
    items = [item.decode() for item in row["items"] if item]
    scores = row["scores"][: len(items)]
    return Answer(items, scores, row["status"].decode(), version, row.get("state", b"").decode())


def _scores(signature: str, inputs: Row, count: int) -> Call[Scores]:
    """The scores of the `count` articles that `inputs` describes."""
    version, [row] = yield Request(signature, [inputs])
    if row["status"] == _BAD_INPUT:
        raise InputError(
            f"each other list needs one finite number or name for each of the {count:,} articles. "
            "If they have that, the articles are more than one call may hold: send them in parts."
        )
    scores = [score if score > _NO_SCORE else None for score in row["scores"][:count]]
    unscored = [None] * (count - len(scores))
    return Scores(scores + unscored, row["status"].decode(), version)
