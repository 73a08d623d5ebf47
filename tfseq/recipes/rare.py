"""RARE's settings, and the named recipes that fill them in."""

from pathlib import Path
from typing import Any, Literal, Self

import pydantic
from pydantic import Field, PositiveFloat, PositiveInt

from tfseq.errors import InputError
from tfseq.recipes.base import ModelSettings, around

PAPER_VECTOR_SIZE = 300
# Of an article's vector in the recipe `default`.
_DEFAULT_WIDTH = 64
_MAX_HISTORY_LENGTH = 200
# The recipe `default` takes the mean of at least so many articles.
_TASTE_ARTICLES = 50
_OWN_TEXTS = ("subwords", "doc2vec", "vectors")

# The defaults of RARESettings are the original's.
RARE_RECIPES: dict[str, dict[str, Any]] = {
    "original": {},
    "default": {
        "cell": "gru",
        "units": 32,
        "tower_units": [64, 32],
        "popularity": True,
        "contrast": 1.0,
        "shows_new": True,
        "negatives": 23,
        "batch_size": 256,
        "learning_rate": 0.006,
        "epochs": 2,
        "max_reads": 500_000,
    },
}


class RARESettings(ModelSettings):
    recipes = RARE_RECIPES
    reads_news = True

    type: Literal["rare"] = "rare"
    """The kind of model."""
    recipe: Literal["default", "original"] = "default"
    """Gives the value of every setting that is left out. `original` is the authors' Keras code, exactly."""
    text: str | None = None
    """`subwords`, `doc2vec`, `vectors`, or a sentence encoder's name or folder. Left out, recipe and data decide."""
    vector_size: int = Field(default=0, ge=0, le=8192)
    """Width of an article's vector. 0: that of your vectors or encoder; 64 for `subwords`; 300 for `doc2vec`."""
    cell: Literal["lstm", "gru", "rnn"] = "lstm"
    """Of both encoders."""
    encoders: Literal["both", "generic", "specific"] = "both"
    """The generic encoder gives its last state; the specific one attends over all its states."""
    units: PositiveInt = 128
    """Width of each encoder."""
    tower_units: tuple[PositiveInt, ...] = Field(default=(128, 64), min_length=1)
    """Widths of the layers of each tower."""
    history_length: int = Field(default=12, ge=1, le=_MAX_HISTORY_LENGTH)
    """How many of the last articles read pass through the encoders."""
    popularity: bool = False
    """Whether freshness, popularity and what is being read next count too. Only in `default`."""
    shows_new: bool = False
    """Whether training shows some reads' candidates as just out and unread, so that content must tell them apart."""
    contrast: float = Field(default=0.0, ge=0)
    """Weight of a second loss, in which content alone tells a read article from as popular ones. In `default`."""
    negatives: int = Field(default=2, ge=1, le=1000)
    """Articles that were not read, for each one that was."""
    batch_size: PositiveInt = 85
    """Reads in one update; with their negatives, 85 make the paper's 256. `default` takes fewer on a small log."""
    learning_rate: PositiveFloat = 1.0
    """Of Adam in `default`, and of Adadelta in `original`."""
    epochs: PositiveInt = 50
    """Passes over the reads. `original` keeps its best, and stops after two that are no better."""
    max_reads: PositiveInt = 50_000
    """Only this many of the newest reads are trained on."""

    @pydantic.field_validator("text")
    @classmethod
    def _settle_text(cls, text: str | None, info: pydantic.ValidationInfo) -> str | None:
        """A folder's path becomes absolute, which tells it from a name on the hub."""
        if text is None or text.lower() in _OWN_TEXTS:
            return text and text.lower()
        folder = Path(info.context or ".", Path(text).expanduser()).absolute()
        if text.startswith((".", "/", "~")) or folder.is_dir():
            return str(folder)
        if text.count("/") != 1:
            raise ValueError(f"must be one of {', '.join(_OWN_TEXTS)}, an encoder's owner/name, or its folder")
        return text

    @pydantic.model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.popularity and self.recipe == "original":
            raise ValueError("the recipe 'original' has no popularity terms: use the recipe 'default'")
        if self.contrast and self.recipe == "original":
            raise ValueError("the recipe 'original' has no second loss: use the recipe 'default'")
        return self

    @property
    def pretrained_name(self) -> str | None:
        """The `text`, if that names a pretrained encoder."""
        return None if self.text in _OWN_TEXTS else self.text

    @property
    def usual_protocol(self) -> str | None:
        return "paper" if self.recipe == "original" else None

    def search_space(self) -> dict[str, tuple[float, float]]:
        space = {"learning_rate": (self.learning_rate / 4, self.learning_rate * 4), "units": around(self.units)}
        return space | {"history_length": around(self.history_length, _MAX_HISTORY_LENGTH)}

    @property
    def article_width(self) -> int:
        """Of what the encoders and the article tower take."""
        return _DEFAULT_WIDTH if self.recipe == "default" and self.text != "subwords" else self.vector_size

    @property
    def max_history(self) -> int:
        """`default` also takes the mean of more articles than its encoders read."""
        return self.history_length if self.recipe == "original" else max(self.history_length, _TASTE_ARTICLES)

    def encoder_arguments(self) -> dict[str, Any]:
        """Of its `ArticleEncoder`, once `for_vectors` has settled them."""
        width = self.article_width if self.recipe == "default" else None
        return {"text": self.text, "vector_size": self.vector_size, "output_width": width}

    def check_articles(self, have_text: bool, size: int | None) -> None:
        if not (have_text or size or self.recipe == "default"):
            raise InputError("no article has text, and the recipe 'original' reads nothing else. Use 'default'.")
        if size is None and self.text == "vectors":
            raise InputError("model.text is 'vectors', and none are given. Set data.vectors.")
        if size is not None and self.text not in (None, "vectors"):
            raise InputError(f"model.text is {self.text!r}, which takes no vectors of yours. Remove one of the two.")
        if self.pretrained_name and not have_text:
            raise InputError("model.text names an encoder, and no article has text. Check data.article_columns.")
        self._check_size(size)

    def _check_size(self, size: int | None) -> None:
        if size is not None and self.vector_size not in (0, size):
            raise InputError(
                f"the article vectors have size {size}, and must have model.vector_size: {self.vector_size}."
            )

    def for_vectors(self, size: int | None) -> Self:
        """With `text` and `vector_size` settled, given the size of any vectors of the user's or an encoder's."""
        self._check_size(size)
        usual_text = "doc2vec" if self.recipe == "original" else "subwords"
        text = self.text or ("vectors" if size else usual_text)
        usual_size = size or (_DEFAULT_WIDTH if text == "subwords" else PAPER_VECTOR_SIZE)
        return self.model_copy(update={"text": text, "vector_size": self.vector_size or usual_size})
