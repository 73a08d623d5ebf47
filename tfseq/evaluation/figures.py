"""The result of an evaluation."""

from dataclasses import dataclass, field

Figures = dict[str, float]  # each from 0 to 1

_TITLES = {"recall": "Recall@{}", "hr": "HR@{}", "mrr": "MRR@{}", "ndcg": "NDCG@{}", "coverage": "Coverage@{}"}
_TITLES |= {"auc": "AUC", "list_mrr": "MRR", "ndcg_5": "NDCG@5"}
_FEW = 100
# In characters.
_LEAST_NAME_WIDTH = 20
_FIGURE_WIDTH = 13
_SLICE_WIDTH = 16
_NOTES = {
    "next-click": "over {:,} next clicks; {:,} were on unseen items, and count as misses",
    "live": "over {:,} reads, each ranked among the articles live at its time; {:,} more could not be",
    "paper": "over {:,} reads, each ranked among 100 sampled articles",
    "impressions": "over {:,} shown lists; {:,} without both a click and a non-click are left out",
}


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

    def table(self) -> list[list[str]]:
        """A heading, then a row of percentages for each name."""
        keys = list(self.figures[self.baseline])
        heading = ["", *(_TITLES[key].format(self.cutoff) for key in keys)]
        return [heading, *([name, *(_percent(row.get(key)) for key in keys)] for name, row in self.figures.items())]

    def slice_table(self) -> list[list[str]]:
        """A heading, then for each slice the first figure and the MRR of the model, any live one and the baseline."""
        first = next(iter(self.figures[self.baseline]))
        names = [name for name in ("model", "live", self.baseline) if name in self.figures]
        title = " / ".join(_TITLES[key].format(self.cutoff) for key in (first, "mrr"))
        return [[title, "targets", *names]] + [
            [
                label,
                f"{part.predictions:,}",
                *(" / ".join(_percent(part.figures[name][key]) for key in (first, "mrr")) for name in names),
            ]
            for label, part in self.slices.items()
        ]

    def note(self) -> str:
        caution = " So few say little about a model." if self.predictions < _FEW else ""
        return f"In percent, {_NOTES[self.protocol].format(self.predictions, self.unseen_targets)}.{caution}"

    def __str__(self) -> str:
        return self.text(with_slices=True)

    def text(self, with_slices: bool) -> str:
        slices = ["", *_lines(self.slice_table(), _SLICE_WIDTH)] if with_slices and self.slices else []
        return "\n".join([*_lines(self.table(), _FIGURE_WIDTH), self.note(), *slices])


def _percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.2f}"


def _lines(table: list[list[str]], cell_width: int) -> list[str]:
    width = max(_LEAST_NAME_WIDTH, *(len(row[0]) for row in table))
    return [f"{row[0]:<{width}}" + "".join(f"{cell:>{cell_width}}" for cell in row[1:]) for row in table]
