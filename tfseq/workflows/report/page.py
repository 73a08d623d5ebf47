"""Draws report.html: one page that loads nothing and runs no script."""

import itertools
from typing import Any, NamedTuple

import jinja2
import numpy as np

_WIDTH = 560
_HEIGHT = 150


class _Point(NamedTuple):
    x: float
    y: float
    label: str


def html_of(outcome: Any) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    epochs = [(name, epoch) for name, own in outcome.training.items() for epoch in own]
    return templates.get_template("report.html.jinja").render(
        outcome=outcome, words=outcome.data.log.words, epochs=epochs, curve=_curve(epochs), width=_WIDTH, height=_HEIGHT
    )


def _curve(epochs: list[tuple[str, dict[str, float]]]) -> dict[str, Any] | None:
    """One line for each stage, since each has its own clicks."""
    finite = [(number, name, epoch) for number, (name, epoch) in enumerate(epochs) if np.isfinite(epoch["loss"])]
    if not finite:
        return None
    losses = [epoch["loss"] for *_, epoch in finite]
    low = min(losses)
    high = max(losses)

    def point(number: int, _: str, epoch: dict[str, float]) -> _Point:
        x = (number + 0.5) / len(epochs)
        y = (high - epoch["loss"]) / (high - low) if high > low else 0.5
        return _Point(round(_WIDTH * x, 1), round(_HEIGHT * y, 1), f"epoch {number + 1}: {epoch['loss']:.4f}")

    stages = itertools.groupby(finite, lambda each: (each[1], each[2].get("stage")))
    return {"low": low, "high": high, "lines": [(name, [point(*each) for each in own]) for (name, _), own in stages]}
