"""Where each of several recommenders ranked the same targets."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from tfseq.evaluation.figures import Evaluation
from tfseq.support.words import Words, words_for
from tfseq.training import metrics

_HISTORY_LENGTHS = {"after 1 {click}": (1, 1), "after 2 to 5 {clicks}": (2, 5), "after 6 or more {clicks}": (6, np.inf)}


@dataclass(frozen=True)
class Ranks:
    protocol: str
    cutoff: int
    baseline: str
    ranks: dict[str, np.ndarray]  # [targets] for each name; exact up to the cutoff at least
    unseen_targets: int = 0
    coverage: dict[str, float] = field(default_factory=dict)
    slices: dict[str, "Ranks"] = field(default_factory=dict)
    goal: str | None = None  # the targets' event type, if they were chosen by it
    owners: np.ndarray | None = None  # [targets] the session or user of each; a slice has none

    @property
    def words(self) -> Words:
        return words_for(is_news=self.protocol != "next-click")

    def gains(self, name: str) -> dict[str, np.ndarray]:
        """What each target adds to recall, MRR and NDCG."""
        return {key: np.asarray(gain, np.float64) for key, gain in metrics.gains(self.ranks[name], self.cutoff).items()}

    def where(self, is_kept: np.ndarray) -> Self:
        ranks = {name: ranks[is_kept] for name, ranks in self.ranks.items()}
        return replace(self, ranks=ranks, unseen_targets=0, coverage={}, slices={}, owners=None)

    def usual_slices(self, history_lengths: np.ndarray, is_popular: np.ndarray, is_rare: np.ndarray) -> dict[str, Self]:
        words = self.words
        masks = {
            title.format(**words._asdict()): (least <= history_lengths) & (history_lengths <= most)
            for title, (least, most) in _HISTORY_LENGTHS.items()
        }
        masks |= {f"popular tenth of the {words.items}": is_popular, f"rarer {words.items}": is_rare}
        return {title: self.where(mask) for title, mask in masks.items()}

    def at(self, cutoff: int) -> Self:
        slices = {title: part.at(cutoff) for title, part in self.slices.items()}
        return replace(self, cutoff=cutoff, coverage={}, slices=slices)

    def without(self, name: str) -> Self:
        slices = {title: part.without(name) for title, part in self.slices.items()}
        return replace(self, ranks={other: self.ranks[other] for other in self.ranks if other != name}, slices=slices)

    def __len__(self) -> int:
        return len(self.ranks[self.baseline])

    def name_of(self, gain: str) -> str:
        """With one target a list, recall is the hit rate, which is its name in work on news."""
        return "hr" if gain == "recall" and self.protocol != "next-click" else gain

    def evaluation(self) -> Evaluation:
        figures = {
            name: {self.name_of(key): float(gain.mean()) for key, gain in self.gains(name).items()}
            | ({"coverage": self.coverage[name]} if self.coverage else {})
            for name in self.ranks
        }
        slices = {title: part.evaluation() for title, part in self.slices.items() if len(part)}
        return Evaluation(
            self.cutoff, len(self), self.unseen_targets, figures, self.protocol, self.baseline, slices, self.goal
        )
