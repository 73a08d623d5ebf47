"""What each method sends and makes of the reply, once for `Client`, `AsyncClient` and `Recommender`.

A call is a generator: it yields a `Request`, is sent the `Reply`, and in the end returns its result.
So it does not know whether the model is in this process, or whether its caller waits or awaits.
"""

from collections.abc import Generator, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from .answers import Answer, Scores
from .errors import InputError
from .events import Event, Times, Types, event_list, join_events, type_field
from .inputs import (
    SEPARATOR,
    Ids,
    Numbers,
    clamp_k,
    filter_inputs,
    id_list,
    join_history,
    join_ids,
    join_numbers,
    pack_counters,
    parts_of_texts,
    text_list,
)
from .limits import BAD_INPUT, MAX_CANDIDATES, UNKNOWN_COLUMN, UNKNOWN_GOAL
from .rules import MAX, MAX_PER, MIN, WHERE, Boost, MaxPer, Rule, Where, join_rules, rule_list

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
# For each signature, the one that also takes these inputs.
_FULLER = {"recommend": "recommend_with", "step": "step_with"}
_FURTHER_INPUTS = ("types", "times", "goal", "rules")
_TOO_OLD = "An export by an older tfseq takes no types, times, goal or rules: train it again."
# Why a model may lack a signature.
LACKING = {
    "recommend_with": _TOO_OLD,
    "step_with": f"Only GRU4Rec can step. {_TOO_OLD}",
    "bought_together": "Only a GRU4Rec whose log has purchases knows what is bought together.",
}


class Wishes(NamedTuple):
    """What a call asks for, whatever its histories."""

    k: int
    goal: str
    rules: list[Rule]
    parts: list[Row]  # the inputs that say so, for each part of the candidates


def wishes(
    k: int,
    exclude: Ids,
    candidates: Ids | None,
    goal: str | None,
    where: Where | None,
    max_per: MaxPer | None,
    boost: Boost | None,
) -> Wishes:
    """From the arguments of `Methods.recommend`. Raises for those that cannot be sent."""
    rules = rule_list(where, max_per, boost)
    parts = filter_inputs(k, exclude, candidates)
    if len(parts) > 1 and any(rule.verb == MAX_PER for rule in rules):
        raise InputError(f"`max_per` takes at most {MAX_CANDIDATES:,} candidates. Choose them with `where` instead.")
    further = {"goal": type_field(goal), "rules": join_rules(rules)}
    return Wishes(k, further["goal"], rules, [part | further for part in parts])


def recommend_many(
    histories: Sequence[Ids], types: Sequence[Types | None] | None, times: Sequence[Times | None] | None, wanted: Wishes
) -> Call[list[Answer]]:
    """The call behind `Methods.recommend_many`, which describes the arguments."""
    histories = list(histories)
    own_types = _for_each(histories, types, "types")
    own_times = _for_each(histories, times, "times")
    joined = [join_events(event_list(*lists)) for lists in zip(histories, own_types, own_times, strict=True)]
    by_part = []
    for part in wanted.parts:
        rows = [{"history": history, **details, **part} for history, details in joined]
        answers = yield from _wished_answers("recommend", rows, wanted)
        by_part.append(answers)
    return [_best_of(answers, wanted.k) for answers in zip(*by_part, strict=True)]


def _for_each(histories: list[Ids], lists: Any, keyword: str) -> list[Any]:
    if lists is None:
        return [None] * len(histories)
    if not isinstance(lists, Iterable):
        raise InputError(f"`{keyword}` needs a list for each history")
    lists = list(lists)
    if len(lists) != len(histories):
        raise InputError(f"`{keyword}` needs a list for each of the {len(histories):,} histories, not {len(lists):,}")
    return lists


def for_items(signature: str, items: Ids, k: int) -> Call[list[Answer]]:
    """The call behind `Methods.similar_many` and `Methods.bought_together_many`, which describe the arguments."""
    return _answers(signature, [{"item": item, "k": clamp_k(k)} for item in id_list(items)])


def step(history: Ids, types: Types | None, times: Times | None, state: str, wanted: Wishes) -> Call[Answer]:
    """The call behind `Methods.step`, which describes the arguments."""
    events = event_list(history, types, times)

    def rows(state: str, new_events: list[Event]) -> list[Row]:
        clicks, details = join_events(new_events)
        return [{"state": state, "clicks": clicks, **details, **part} for part in wanted.parts]

    if state:
        answers = yield from _wished_answers("step", rows(state, events[-1:]), wanted)
        answer = _best_of(answers, wanted.k)
        if answer.status not in _UNUSABLE_STATES:
            return answer
    answers = yield from _wished_answers("step", rows("", events), wanted)
    return _best_of(answers, wanted.k)


def _wished_answers(signature: str, rows: list[Row], wanted: Wishes) -> Call[list[Answer]]:
    """Through the plain `signature`, which every export has, unless a row needs the fuller one."""
    if not any(row[name] for row in rows for name in _FURTHER_INPUTS):
        plain_rows = [{name: value for name, value in row.items() if name not in _FURTHER_INPUTS} for row in rows]
        return (yield from _answers(signature, plain_rows))
    answers = yield from _answers(_FULLER[signature], rows)
    statuses = {answer.status for answer in answers}
    if UNKNOWN_GOAL in statuses:
        raise InputError(f"the goal {wanted.goal!r:.60} is none of the event types that the model has learnt")
    if UNKNOWN_COLUMN in statuses:
        columns = yield from _columns_at_fault([Rule(WHERE, rule.column, ("",)) for rule in wanted.rules])
        raise InputError(f"the model's catalogue has no column {columns}")
    if BAD_INPUT in statuses:
        # All else that can be wrong has been checked before sending.
        columns = yield from _columns_at_fault([rule for rule in wanted.rules if rule.verb in (MIN, MAX)])
        raise InputError(f"`min` and `max` need a column of numbers, and there are labels in {columns}")
    return answers


def _columns_at_fault(rules: list[Rule]) -> Call[str]:
    """A status does not say which rule it is about, so one for each column is sent alone."""
    by_column = {rule.column: rule for rule in rules}
    blank = dict.fromkeys(("history", "exclude", "candidates", *_FURTHER_INPUTS), "")
    rows = [{**blank, "rules": join_rules([rule]), "k": 0} for rule in by_column.values()]
    answers = yield from _answers(_FULLER["recommend"], rows)
    statuses = {column: answer.status for column, answer in zip(by_column, answers, strict=True)}
    return " or ".join(repr(column) for column, status in statuses.items() if status in (UNKNOWN_COLUMN, BAD_INPUT))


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
