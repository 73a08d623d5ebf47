"""What the settings of every model share."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

import pydantic
from pydantic import Field

from tfseq.support.settings import Settings
from tfseq.support.words import Words, words_for

Share = Annotated[float, Field(ge=0, lt=1)]
ClassName = Annotated[str, Field(pattern=r"^\w+(\.\w+)*[.:]\w+$")]


def around(size: int, most: int = 4096) -> tuple[int, int]:
    """The range from half of `size` to twice it, for tuning. It ends at `most`, unless `size` itself is larger."""
    return max(size // 2, 1), max(min(2 * size, most), size)


class ModelSettings(Settings):
    """A recipe, and any settings that differ from it. Its class says what data the model takes."""

    recipes: ClassVar[dict[str, dict[str, Any]]]
    # Whether it learns from articles and each reader's whole history, and not from sessions.
    reads_news: ClassVar[bool] = False

    type: str
    subclass: ClassName | None = None
    """A subclass of the model, of your own, as `module.Class`. The module may lie beside the config."""
    seed: int | None = Field(default=None, ge=0, lt=2**31)
    """Fixes the weights, negatives and dropout. Left out: 0 in a run, Keras' global seed in Python."""
    mixed_precision: bool = False
    """Whether training's matrix products run in bfloat16. It is for GPUs that have that type, and slows a CPU."""

    @pydantic.model_validator(mode="before")
    @classmethod
    def _fill_from_recipe(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        values = cls.spelt_out(values)
        return {**cls.recipes.get(str(values.get("recipe", "default")).lower(), {}), **values}

    @classmethod
    def spelt_out(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """With the settings that any shorthand among them stands for."""
        return dict(values)

    def user_classes(self) -> list[str]:
        """The names of the user's own classes that the model is made of."""
        return [self.subclass] if self.subclass else []

    def seeded(self) -> dict[str, Any]:
        """The arguments of a run's model."""
        return self.model_dump() | {"seed": self.seed or 0}

    def search_space(self) -> dict[str, tuple[float, float]]:
        """The least and the most that `tfseq tune` tries for some settings. They lie around the present values."""
        return {}

    @property
    def words(self) -> Words:
        """What output calls the things in its log."""
        return words_for(self.reads_news)

    @property
    def usual_protocol(self) -> str | None:
        """The protocol that judges it, unless the config or the data say otherwise."""
        return None

    def check_articles(self, have_text: bool, size: int | None) -> None:
        """Raises an error if the articles do not suit these settings.

        Args:
            have_text: whether the articles have any text.
            size: the width of the user's own article vectors, or None without any.
        """
