"""What a call returns."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Answer:
    """Recommended items. Two answers are equal if they say the same, whichever versions gave them.

    Attributes:
        items: raw ids, best first.
        scores: one for each item. They compare only within this answer.
        status: "ok", "skipped_unknown", "unknown_history" or "empty_history".
        version: the number of the version that answered. None for a model that is not in a numbered folder.
        state: from `step`, to be given to the next one.
    """

    items: list[str]
    scores: list[float]
    status: str
    version: int | None = field(default=None, compare=False)
    state: str = ""


@dataclass(frozen=True)
class Scores:
    """The scores of articles that the caller named.

    Attributes:
        scores: in the order asked. None for an article that is unknown, read or blocked.
        status: as an `Answer`'s.
        version: as an `Answer`'s.
    """

    scores: list[float | None]
    status: str
    version: int | None = field(default=None, compare=False)
