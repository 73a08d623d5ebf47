"""The result of an evaluation."""

from dataclasses import dataclass, field

Figures = dict[str, float]  # each from 0 to 1

_TITLES = {"recall": "Recall@{}", "hr": "HR@{}", "mrr": "MRR@{}", "ndcg": "NDCG@{}", "coverage": "Coverage@{}"}
_TITLES |= {"auc": "AUC", "list_mrr": "MRR", "ndcg_5": "NDCG@5"}
_NOTES = {
    "next-click": "over {:,} next clicks; {:,} were on unseen items, and count as misses",
    "live": "over {:,} reads, each ranked among the articles live at its time; {:,} of others are left out",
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
        rows = {**self.figures}
        for title, part in self.slices.items():
            rows |= {f"{title} ({part.predictions:,}): {name}": part.figures[name] for name in ("model", self.baseline)}
        heading = ["", *(_TITLES[key].format(self.cutoff) for key in keys)]
        return [heading] + [
            [name, *(f"{100 * row[key]:.2f}" if key in row else "" for key in keys)] for name, row in rows.items()
        ]

    def note(self) -> str:
        return f"In percent, {_NOTES[self.protocol].format(self.predictions, self.unseen_targets)}."

    def __str__(self) -> str:
        return self.text(with_slices=True)

    def text(self, with_slices: bool) -> str:
        table = self.table()[: None if with_slices else 1 + len(self.figures)]
        width = max(20, *(len(row[0]) for row in table))
        lines = [f"{row[0]:<{width}}" + "".join(f"{cell:>13}" for cell in row[1:]) for row in table]
        return "\n".join([*lines, self.note()])
