"""How far one model is ahead of another on the same targets, and how much of that may be chance."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from tfseq.evaluation.figures import OTHER, title_of
from tfseq.evaluation.ranks import Ranks

_RESAMPLES = 1000
_CONFIDENCE = 0.95


@dataclass(frozen=True)
class Difference:
    """The model's figure less the other's, as a share of 1."""

    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Comparison:
    cutoff: int
    histories: int  # how many sessions or users the targets are of
    differences: dict[str, Difference]  # by figure
    names: dict[str, str] = field(default_factory=dict)  # what "model" and "other" are
    cautions: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, ranks: Ranks) -> Self:
        """The targets of one history are not independent, so whole histories are resampled."""
        assert ranks.owners is not None
        histories = np.unique(ranks.owners, return_inverse=True)[1]
        sizes = np.bincount(histories)
        own = ranks.gains("model")
        other = ranks.gains(OTHER)
        leads = np.array([np.bincount(histories, own[key] - other[key]) for key in own])  # [figures, histories]

        random = np.random.default_rng(0)
        means = []
        for _ in range(_RESAMPLES):
            draws = np.bincount(random.integers(0, len(sizes), len(sizes)), minlength=len(sizes))
            means.append(leads @ draws / (sizes @ draws))
        lows, highs = np.quantile(means, [(1 - _CONFIDENCE) / 2, (1 + _CONFIDENCE) / 2], axis=0)
        differences = {
            ranks.name_of(key): Difference(float(lead.sum() / sizes.sum()), float(low), float(high))
            for key, lead, low, high in zip(own, leads, lows, highs, strict=True)
        }
        return cls(ranks.cutoff, len(sizes), differences)

    def __str__(self) -> str:
        lines = [f"{name}: {meaning}" for name, meaning in self.names.items()]
        method = f"{_CONFIDENCE:.0%} interval from resampling {self.histories:,} sessions or users"
        lines.append(f"Model less other, in points, with a {method}:")
        for key, lead in self.differences.items():
            verdict = "better" if lead.low > 0 else "worse" if lead.high < 0 else "within chance"
            interval = f"{100 * lead.low:+.2f} to {100 * lead.high:+.2f}"
            lines.append(f"  {title_of(key, self.cutoff):<12}{100 * lead.mean:+7.2f}   {interval:<20}{verdict}")
        return "\n".join([*lines, *(f"Caution: {caution}" for caution in self.cautions)])
