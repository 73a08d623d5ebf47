"""The commented config that `tfseq init` writes."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from tfseq.config import apply_overrides
from tfseq.data.log import Summary

_COMMENTS = {
    "recipe": "default; paper-2016 or paper-2018 for gru4rec; original for rare. Other model settings override it.",
    "events": "A file, folder or glob. Paths are relative to this config.",
    "articles": "One row an article: an id, and any of title, text, category and publication time.",
    "columns": "As found in the log. With `user` and no `session`, gru4rec cuts sessions at a pause.",
    "test_events": "Sessions for the final figures, never trained or tuned on.",
    "validation_share": "The model is judged on this newest share of the clicks, then learns from it too.",
    "output": "Gets serving/<version>, metrics.json and report.html.",
}


def starter_config(
    model: str, log: Path, articles: Path | None, summary: Summary, config_file: Path, overrides: Sequence[str]
) -> str:
    def from_config(path: Path) -> str:
        return str(path) if path.is_absolute() else os.path.relpath(path.resolve(), config_file.resolve().parent)

    values = {
        "model": {"type": model, "recipe": "default"},
        "data": {
            "events": from_config(log),
            **({"articles": from_config(articles)} if articles else {}),
            "columns": dict(summary.columns),
            "test_events": None,
            "validation_share": 0.1,
        },
        "output": f"runs/{config_file.stem}",
    }
    return "".join(_commented(apply_overrides(values, overrides), ""))


def _commented(values: dict[str, Any], indent: str) -> list[str]:
    lines = []
    for key, value in values.items():
        if key in _COMMENTS:
            lines.append(f"{indent}# {_COMMENTS[key]}\n")
        if isinstance(value, dict):
            lines += [f"{indent}{key}:\n", *_commented(value, indent + "  ")]
        else:
            # Quoted and on one line, so that a column's name or a path stays one value.
            [text] = yaml.safe_dump(
                [value],
                default_style='"' if isinstance(value, str) else None,
                default_flow_style=True,
                allow_unicode=True,
                width=math.inf,
            ).splitlines()
            lines.append(f"{indent}{key}: {text[1:-1]}\n")
    return lines
