"""Prints docs/config.md, made from the settings classes."""

import ast
import inspect
import itertools
import json
import typing

from tfseq.config import Config, DataSettings, GateSettings, UpkeepSettings
from tfseq.data.settings import ArticleColumns, Columns, ItemColumns
from tfseq.recipes import MODEL_SETTINGS
from tfseq.support.settings import Settings

INTRODUCTION = """# Config

A config is a YAML file. Only `data.events` and `output` are required, and an unknown key is an error.
Relative paths are relative to the config file. Keys and named choices may be in any letter case."""


def docstrings(settings: type[Settings]) -> dict[str, str]:
    """The string under each field. Pydantic can read these too, but at every start of the program."""
    found = {}
    for owner in (base for base in settings.__mro__ if issubclass(base, Settings)):
        for field, below in itertools.pairwise(ast.parse(inspect.getsource(owner)).body[0].body):
            if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr):
                found[field.target.id] = below.value.value
    return found


def section(title: str, settings: type[Settings], defaults: dict[str, dict]) -> str:
    """The Markdown table for one class of settings.

    Args:
        title: its heading.
        defaults: for each column's title, the values that differ from the fields' own defaults.
    """
    lines = [f"## {title}", "", f"| Setting | {' | '.join(defaults)} | Meaning |", "|---" * (len(defaults) + 2) + "|"]
    meanings = docstrings(settings)
    for name, field in settings.model_fields.items():
        if isinstance(field.default, Settings) or name not in meanings:
            continue
        meaning = meanings[name]
        for kind in (field.annotation, *typing.get_args(field.annotation)):
            if typing.get_origin(kind) is typing.Literal:
                meaning += f" One of {', '.join(f'`{choice}`' for choice in typing.get_args(kind))}."
        values = [column.get(name, field.get_default(call_default_factory=True)) for column in defaults.values()]
        cells = ["required" if field.is_required() else json.dumps(value).strip('"') for value in values]
        lines.append(f"| `{name}` | {' | '.join(cells)} | {meaning} |")
    return "\n".join(lines)


if __name__ == "__main__":
    plain = {"Top level": Config, "data": DataSettings, "data.columns": Columns}
    plain |= {"data.item_columns": ItemColumns, "data.article_columns": ArticleColumns}
    plain |= {"gate": GateSettings, "upkeep": UpkeepSettings}
    sections = [section(title, settings, {"Default": {}}) for title, settings in plain.items()]
    for kind, settings in MODEL_SETTINGS.items():
        recipes = {f"In `{name}`": {"recipe": name, **values} for name, values in sorted(settings.recipes.items())}
        sections.append(section(f"model: {kind}", settings, recipes))
    print(INTRODUCTION, *sections, sep="\n\n")
