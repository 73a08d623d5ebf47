"""The result of an evaluation."""

from dataclasses import dataclass

Figures = dict[str, float]  # recall, mrr, ndcg and coverage, each from 0 to 1


@dataclass(frozen=True)
class Evaluation:
    """Figures at `cutoff`, by name: "model", "popularity" and any other baselines."""

    cutoff: int
    predictions: int
    unseen_targets: int  # counted as misses
    figures: dict[str, Figures]

    def table(self) -> list[list[str]]:
        """A heading, then a row of percentages for each name."""
        titles = {"recall": "Recall", "mrr": "MRR", "ndcg": "NDCG", "coverage": "Coverage"}
        heading = ["", *(f"{title}@{self.cutoff}" for title in titles.values())]
        return [heading] + [[name, *(f"{100 * row[key]:.2f}" for key in titles)] for name, row in self.figures.items()]

    def __str__(self) -> str:
        lines = [f"{row[0]:<20}" + "".join(f"{cell:>13}" for cell in row[1:]) for row in self.table()]
        note = f"In percent, over {self.predictions:,} next clicks; {self.unseen_targets:,} were on unseen items."
        return "\n".join([*lines, note])
