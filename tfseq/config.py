"""The config file of a run."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import Field, PositiveFloat, PositiveInt

from tfseq.data.settings import NewsSettings, ShopSettings
from tfseq.errors import InputError
from tfseq.recipes import MODEL_SETTINGS, ModelSettings
from tfseq.recipes.gru4rec import GRU4RecSettings
from tfseq.support import remote, yaml_text
from tfseq.support.settings import Settings


def _from_config_folder(path: Path, info: pydantic.ValidationInfo) -> Path:
    if isinstance(path := remote.located(path), remote.Url):
        return path
    return Path(info.context or ".", path.expanduser()).absolute()


ConfigPath = Annotated[Path, pydantic.AfterValidator(_from_config_folder)]


class DataSettings(NewsSettings, ShopSettings):
    events: ConfigPath
    """The click log: a file, folder or glob."""
    test_events: ConfigPath | None = None
    """Sessions held out for the final figures. They are never trained or tuned on."""
    items: ConfigPath | None = None
    """For `gru4rec`: the shop's catalogue, one item a row, as a file, folder or glob."""
    articles: ConfigPath | None = None
    """For `rare`: the articles, one a row, as a file, folder or glob."""
    vectors: ConfigPath | None = None
    """Your own vector for each item, beside its text; or for each article, in place of its text."""
    impressions: ConfigPath | None = None
    """For `rare`: the lists that readers were shown during the log, to learn from. As EB-NeRD's or MIND's behaviors."""
    validation_share: float = Field(0.1, gt=0, lt=1)
    """The newest share of the next clicks, on which a model is judged before it learns from them."""
    max_validation_clicks: PositiveInt = 50_000
    """Caps that slice on a large log with a global time."""


class GateSettings(Settings):
    goal: Annotated[str, pydantic.StringConstraints(strip_whitespace=True, to_lower=True, min_length=1)] | None = None
    """For `gru4rec`: the event type that the gate guards, such as `purchase`. Left out, the next event of any type."""
    min_lift: float = 0.0
    """A model is served only if its MRR (0 to 1) exceeds the baseline's by more than this. It may be negative."""
    max_drop: float = Field(default=0.0, ge=0, le=1)
    """The share by which a model's MRR may fall short of the live model's, beyond sampling noise."""
    suspect_share: float = Field(default=0.15, ge=0, lt=1)
    """New events are suspect if they predict each other less than this share as well as the site's usually do."""
    accept_events: bool = False
    """Trains from scratch on suspect events too, and lets the catalogue shrink sharply. Give it once, with `--set`."""


class UpkeepSettings(Settings):
    warm_start: bool = True
    """Whether a run with new events continues from the live model."""
    retire_days: PositiveFloat = 90.0
    """A warm start drops the items of a session log that nobody has clicked for so long."""
    keep_versions: int = Field(default=10, ge=2)
    """So many of the newest versions stay when one is published."""


def _of_its_type(values: Any, info: pydantic.ValidationInfo) -> Any:
    if not isinstance(values, dict):
        return values
    kind = MODEL_SETTINGS.get(str(values.get("type", "gru4rec")).lower())
    if kind is None:
        raise ValueError(f"type must be one of {', '.join(MODEL_SETTINGS)}, not {values['type']!r}")
    return kind.model_validate(values, context=info.context)


class Config(Settings):
    model: Annotated[pydantic.SerializeAsAny[ModelSettings], pydantic.BeforeValidator(_of_its_type)] = GRU4RecSettings()
    data: DataSettings
    gate: GateSettings = GateSettings()
    upkeep: UpkeepSettings = UpkeepSettings()
    output: ConfigPath
    """The folder that the run writes to."""
    strategy: Literal["one", "mirrored"] = "one"
    """Whether a run trains on one device, or under `tf.distribute` on all the GPUs of its machine."""

    @pydantic.model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.model.reads_news and not self.data.articles:
            raise ValueError(f"the model {self.model.type!r} needs the articles. Set data.articles")
        of_news = {
            f"data.{name}": getattr(self.data, name) for name in ("articles", "impressions", "protocol", "live_hours")
        }
        of_shops = {"data.items": self.data.items, "gate.goal": self.gate.goal}
        for name, value in (of_shops if self.model.reads_news else of_news).items():
            if value:
                raise ValueError(f"the model {self.model.type!r} takes no {name}. Remove it, or set model.type")
        if self.data.vectors and not (self.data.articles or self.data.items):
            raise ValueError("data.vectors needs a catalogue. Set data.items, whose file may hold ids alone")
        if isinstance(self.output, remote.Url) and self.output.is_relative_to(self.data.events):
            raise ValueError("a remote output must lie outside data.events")
        return self


def load_config(path: Path, overrides: Sequence[str] = ()) -> Config:
    """Reads a YAML config, then applies `overrides` of the form `key.path=value`."""
    config = Config.parse(apply_overrides(read_values(path), overrides), str(path), context=path.parent)
    folder = str(path.parent.absolute())
    if config.model.user_classes() and folder not in sys.path:
        # Last, so that a file beside the config hides no installed module.
        sys.path.append(folder)
    return config


def read_values(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            values = yaml_text.parse(file.read(yaml_text.MAX_BYTES + 1))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as a YAML config: {error}") from error
    if not isinstance(values, dict):
        raise InputError(f"{path}: this is not a config. `tfseq init LOG` writes one for a click log.")
    return values


def apply_overrides(values: dict[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    for override in overrides:
        path, is_assignment, text = override.partition("=")
        if not is_assignment:
            raise InputError(f"--set {override}: write it as key.path=value, such as model.epochs=2")
        *sections, key = map(yaml_text.plain_key, path.split("."))
        section = values
        for name in sections:
            if not isinstance(section.get(name), dict):
                section[name] = {}
            section = section[name]
        section[key] = _parse_value(text)
    return values


def _parse_value(text: str) -> Any:
    """Lists, mappings, null and "quoted text" are YAML. All else stays text, for its setting's own type to read."""
    is_quoted = len(text) > 1 and text[0] == text[-1] == '"'
    if text.strip() != "null" and not is_quoted and not text.lstrip().startswith(("[", "{")):
        return text
    try:
        return yaml_text.parse(text.encode(errors="replace"))
    except ValueError as error:
        raise InputError(f"--set: {text!r} is not valid YAML") from error
