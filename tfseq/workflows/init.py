"""The commented configs that `tfseq init` and `tfseq tune` write."""

import math
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from tfseq.config import apply_overrides
from tfseq.data.log import Summary
from tfseq.data.settings import Columns
from tfseq.errors import InputError
from tfseq.support import remote
from tfseq.support.atomic import atomically

_TUNED = "# Written by `tfseq tune`, which replaces this file while this line is in it.\n"
_COMMENTS = {
    "recipe": "default; paper-2016 or paper-2018 for gru4rec; original for rare. Other model settings override it.",
    "events": "A file, folder or glob. Paths are relative to this config.",
    "items": "One row an item: an id, and any of title, description, category, brand, price, stock and more.",
    "item_columns": "Names for id, title, text or category, where the usual ones do not find them.",
    "goal": "The event type that a model is judged on, such as purchase. With none, the next event of any type.",
    "articles": "One row an article: an id, and any of title, text, category and publication time.",
    "article_columns": "Names for id, title, text, category or published, where the usual ones do not find them.",
    "columns": "As found in the log. With `user` and no `session`, gru4rec cuts sessions at a pause.",
    "event_types": "Only these count, such as [view]. With none, all do.",
    "test_events": "Sessions for the final figures, never trained or tuned on.",
    "validation_share": "The model is judged on this newest share of the clicks, then learns from it too.",
    "output": "Gets serving/<version>, metrics.json and report.html.",
}


def starter_config(
    model: str,
    log: Path,
    articles: Path | None,
    items: Path | None,
    summary: Summary,
    config_file: Path,
    overrides: Sequence[str],
) -> str:
    def from_config(path: Path) -> str:
        return _as_seen_from(config_file, path)

    values = {
        "model": {"type": model, "recipe": "default"},
        "data": {
            "events": from_config(log),
            **({"items": from_config(items), "item_columns": {}} if items else {}),
            **({"articles": from_config(articles), "article_columns": {}} if articles else {}),
            "columns": {role: name for role, name in summary.columns.items() if role in Columns.model_fields},
            "event_types": [],
            "test_events": None,
            "validation_share": 0.1,
        },
        **({"gate": {"goal": None}} if len(summary.types) > 1 else {}),
        "output": f"runs/{config_file.stem}",
    }
    return "".join(_commented(apply_overrides(values, overrides), ""))


def check_replaceable(tuned: Path) -> None:
    if tuned.exists() and not (tuned.is_file() and tuned.read_bytes().startswith(_TUNED.encode())):
        raise InputError(f"{tuned}: this file exists. Choose another name with --output.")
    if not os.access(tuned.parent, os.W_OK):
        raise InputError(f"{tuned}: {tuned.parent} is not a writable folder. Choose another --output.")


def write_tuned(values: dict[str, Any], settings: dict[str, Any], config_file: Path, tuned: Path) -> None:
    """The `values` of `config_file`, with these model settings and with its paths as seen from `tuned`."""

    def moved(section: dict[str, Any], *keys: str) -> dict[str, Any]:
        paths = {key: remote.located(section[key]).expanduser() for key in keys if section.get(key)}
        local = {key: config_file.parent / path for key, path in paths.items() if _is_relative(path)}
        return section | {key: _as_seen_from(tuned, Path(os.path.relpath(path))) for key, path in local.items()}

    data = moved(values["data"], "events", "test_events", "items", "articles", "vectors")
    values = {"model": None} | moved(values, "output") | {"model": values.get("model", {}) | settings, "data": data}
    with atomically(tuned) as draft:
        draft.write_text(_TUNED + "".join(_commented(values, "")), encoding="utf-8")


def _is_relative(path: Path) -> bool:
    return not (path.is_absolute() or isinstance(path, remote.Url))


def _as_seen_from(config_file: Path, path: Path) -> str:
    path = remote.located(path)
    return os.path.relpath(path.resolve(), config_file.resolve().parent) if _is_relative(path) else str(path)


def _commented(values: dict[str, Any], indent: str) -> list[str]:
    lines = []
    for key, value in values.items():
        if key in _COMMENTS:
            lines.append(f"{indent}# {_COMMENTS[key]}\n")
        if isinstance(value, dict) and value:
            lines += [f"{indent}{key}:\n", *_commented(value, indent + "  ")]
        elif isinstance(value, str) and re.fullmatch(r"[0-9.]+|true|false", value):
            lines.append(f"{indent}{key}: {value}\n")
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
