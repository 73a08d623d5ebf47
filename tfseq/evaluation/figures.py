"""The result of an evaluation."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tfseq.support.words import Words, words_for

Figures = dict[str, float]  # each from 0 to 1

_TITLES = {"recall": "Recall@{}", "hr": "HR@{}", "mrr": "MRR@{}", "ndcg": "NDCG@{}", "coverage": "Coverage@{}"}
_TITLES |= {"auc": "AUC", "list_mrr": "MRR", "ndcg_5": "NDCG@5", "unread": "Unread"}
_FEW = 100
# The name of the model that `tfseq evaluate --against` compares with.
OTHER = "other"
COLD_ITEMS = "cold items"
RETURNS = "first click of a return visit"
_GOAL = "goal: "
# In characters.
_LEAST_NAME_WIDTH = 20
_FIGURE_WIDTH = 13
_SLICE_WIDTH = 16
_NOTES = {
    "next-click": "over {:,} next clicks; {:,} were on unseen items, and count as misses",
    "live": "over {:,} reads, each ranked among the articles live at its time; {:,} more could not be",
    "served": "over {:,} reads, each sought in its reader's list. Unread: the places of articles that nobody had read",
    "paper": "over {:,} reads, each ranked among 100 sampled articles",
    "impressions": "over {:,} shown lists; {:,} without both a click and a non-click are left out",
}


def goal_slice(goal: str) -> str:
    """The title of the slice for this event type."""
    return _GOAL + goal


def title_of(key: str, cutoff: int) -> str:
    """Of a figure, such as `MRR@20`."""
    return _TITLES[key].format(cutoff)


@dataclass(frozen=True)
class Evaluation:
    """Figures at `cutoff`, by name: "model", and the baselines."""

    cutoff: int
    predictions: int
    unseen_targets: int  # misses under the next-click protocol; left out under the others
    figures: dict[str, Figures]
    protocol: str = "next-click"
    baseline: str = "popularity"  # the one that a model must beat
    slices: dict[str, "Evaluation"] = field(default_factory=dict)
    goal: str | None = None  # the type of the events that `figures` are of, if not of any

    @property
    def words(self) -> Words:
        return words_for(is_news=self.protocol != "next-click")

    def table(self) -> list[list[str]]:
        """A heading, then a row of percentages for each name."""
        keys = list(self.figures[self.baseline])
        heading = ["", *(title_of(key, self.cutoff) for key in keys)]
        return [heading, *([name, *(_percent(row.get(key)) for key in keys)] for name, row in self.figures.items())]

    def main_slices(self) -> list[str]:
        """The titles of those for each goal, for cold items and for return visits."""
        goals = sorted(label for label in self.slices if label.startswith(_GOAL))
        return goals + [label for label in (COLD_ITEMS, RETURNS) if label in self.slices]

    def further_slices(self) -> list[str]:
        main = self.main_slices()
        return [label for label in self.slices if label not in main]

    def slice_table(self, labels: Sequence[str]) -> list[list[str]]:
        """A heading, then for these slices the first figure and the MRR of the model, any rival and the baseline."""
        slices = {label: self.slices[label] for label in labels}
        first = next(iter(self.figures[self.baseline]))
        names = [name for name in ("model", "live", OTHER, self.baseline) if name in self.figures]
        title = " / ".join(title_of(key, self.cutoff) for key in (first, "mrr"))
        return [[title, "targets", *names]] + [
            [
                label,
                f"{part.predictions:,}",
                *(" / ".join(_percent(part.figures[name][key]) for key in (first, "mrr")) for name in names),
            ]
            for label, part in slices.items()
        ]

    def note(self) -> str:
        caution = " So few say little about a model." if self.predictions < _FEW else ""
        scope = _NOTES[self.protocol].format(self.predictions, self.unseen_targets)
        if self.goal is not None:
            scope = scope.replace("next clicks", f"events of the type {self.goal!r}")
        return f"In percent, {scope}.{caution}"

    def __str__(self) -> str:
        return self.text(with_slices=True)

    def text(self, with_slices: bool) -> str:
        """The main slices are always there, and the further ones only `with_slices`."""
        labels = self.main_slices() + (self.further_slices() if with_slices else [])
        slices = ["", *_lines(self.slice_table(labels), _SLICE_WIDTH)] if labels else []
        return "\n".join([*_lines(self.table(), _FIGURE_WIDTH), self.note(), *slices])


def _percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.2f}"


def _lines(table: list[list[str]], cell_width: int) -> list[str]:
    width = max(_LEAST_NAME_WIDTH, *(len(row[0]) for row in table))
    return [f"{row[0]:<{width}}" + "".join(f"{cell:>{cell_width}}" for cell in row[1:]) for row in table]
