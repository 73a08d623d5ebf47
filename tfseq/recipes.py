"""The models' settings, and the named recipes that fill them in."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

import pydantic
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from tfseq import official_parameters
from tfseq.errors import InputError
from tfseq.support.settings import Settings

Share = Annotated[float, Field(ge=0, lt=1)]
LossName = Literal["bpr", "top1", "top1-max", "bpr-max", "cross-entropy", "tfrs-retrieval"]

# What each recipe changes. The defaults of GRU4RecSettings are the 2018 paper's for RSC15.
GRU4REC_RECIPES: dict[str, dict[str, Any]] = {
    "paper-2016": {
        "input": "one-hot",
        "score_activation": "tanh",
        "loss": "top1",
        "n_sample": 0,
        "logq": 0.0,
        "batch_size": 50,
        "dropout_embed": 0.0,
        "dropout_hidden": 0.5,
        "learning_rate": 0.01,
    },
    "paper-2018": {},
    "default": {
        "units": [96],
        "scoring": "cosine",
        "batch_size": 128,
        "gradient_steps": 4,
        "in_batch_negatives": False,
        "n_sample": 2000,
        "sample_alpha": 0.4,
        "dropout_embed": 0.35,
        "epsilon": 1e-12,
        "row_wise": True,
        "learning_rate": 0.06,
        "epochs": 7,
        "average_weights": True,
        "rerank": True,
    },
}


# The defaults of RARESettings are the original's.
RARE_RECIPES: dict[str, dict[str, Any]] = {
    "original": {},
    "default": {
        "cell": "gru",
        "units": 32,
        "tower_units": [64, 32],
        "popularity": True,
        "negatives": 23,
        "batch_size": 256,
        "learning_rate": 0.006,
        "epochs": 2,
        "max_reads": 500_000,
    },
}


def _around(size: int, most: int = 4096) -> tuple[int, int]:
    return max(size // 2, 1), max(min(2 * size, most), size)


class ModelSettings(Settings):
    """A recipe, and any settings that differ from it. Its class says what data the model takes."""

    recipes: ClassVar[dict[str, dict[str, Any]]]
    # Whether it learns from articles and each reader's whole history, and not from sessions.
    reads_news: ClassVar[bool] = False

    type: str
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

    def seeded(self) -> dict[str, Any]:
        """The arguments of a run's model."""
        return self.model_dump() | {"seed": self.seed or 0}

    def search_space(self) -> dict[str, tuple[float, float]]:
        """The least and the most that `tfseq tune` tries for some settings. They lie around the present values."""
        return {}

    @property
    def usual_protocol(self) -> str | None:
        """The protocol that judges it, unless the config or the data say otherwise."""
        return None

    def check_articles(self, have_text: bool, size: int | None) -> None:
        """Refuses articles that do not suit these settings. `size` is that of the user's vectors, if there are any."""


class GRU4RecSettings(ModelSettings):
    recipes = GRU4REC_RECIPES

    type: Literal["gru4rec"] = "gru4rec"
    """The kind of model."""
    recipe: Literal["default", "paper-2016", "paper-2018"] = "default"
    """Gives the value of every setting that is left out."""
    parameters: str | None = Field(default=None, exclude=True)
    """A parameter string of the official GRU4Rec. It stands for `paper-2018` with its settings and defaults."""
    input: Literal["one-hot", "separate", "shared"] = "shared"
    """How a click enters the GRU: as 1-of-N, by its own embedding, or by its output vector."""
    embedding_size: PositiveInt | None = None
    """Width of the `separate` embedding. Left out, that of the first layer."""
    units: tuple[PositiveInt, ...] = Field(default=(100,), min_length=1)
    """Width of the GRU layer, or a list of widths for stacked layers."""
    scoring: Literal["dot", "cosine"] = "dot"
    """State times item vector plus a bias, or a scaled cosine with a shortcut from the last click."""
    score_activation: Literal["none", "tanh"] = "none"
    """Applied to the scores before the loss."""
    loss: LossName = "cross-entropy"
    """The ranking loss."""
    bpreg: NonNegativeFloat = 1.0
    """Weight of the score penalty in `bpr-max`."""
    elu_param: NonNegativeFloat = 0.5
    """Alpha of the ELU that scores pass in `bpr-max`; 0 for none."""
    logq: NonNegativeFloat = 1.0
    """Strength of the sampling correction in `cross-entropy` and `tfrs-retrieval`."""
    in_batch_negatives: bool = True
    """Whether the other lanes' targets are negatives."""
    n_sample: NonNegativeInt = 2048
    """Negatives sampled for each step and shared by all lanes."""
    sample_alpha: float = Field(default=0.75, ge=0, le=2)
    """Negatives are sampled in proportion to their count raised to this power."""
    batch_size: PositiveInt = 32
    """Lanes: sessions that are followed side by side."""
    gradient_steps: PositiveInt = 1
    """Clicks of each lane in one update; the gradient flows through all of them."""
    dropout_embed: Share = 0.1
    """Share of the input embedding that is dropped."""
    dropout_hidden: Share = 0.0
    """Share of each GRU layer's output that is dropped."""
    learning_rate: PositiveFloat = 0.1
    """Adagrad's learning rate."""
    momentum: Share = 0.0
    """Momentum on Adagrad's step."""
    epsilon: PositiveFloat = 1e-6
    """Added to Adagrad's accumulator under the root."""
    row_wise: bool = False
    """Whether Adagrad keeps one accumulator for each table row, not one for each number."""
    epochs: PositiveInt = 10
    """Passes over the log."""
    average_weights: bool = False
    """Whether training ends on the mean of the last three epochs' weights."""
    rerank: bool = False
    """Whether a small network scores the GRU's shortlist again, from repeats, popularity and co-clicks."""
    max_history: int = Field(default=200, ge=1, le=10_000)
    """A history is answered from this many of its newest known ids."""

    @classmethod
    def spelt_out(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        own = {name: value for name, value in values.items() if name != "parameters"}
        return official_parameters.as_settings(str(values["parameters"])) | own if values.get("parameters") else own

    def search_space(self) -> dict[str, tuple[float, float]]:
        space = {"learning_rate": (self.learning_rate / 4, self.learning_rate * 4)}
        space |= {name: (0.0, max(0.6, getattr(self, name))) for name in ("dropout_embed", "dropout_hidden")}
        if self.n_sample:
            space["sample_alpha"] = (0.0, max(1.0, self.sample_alpha))
        return space | ({"units": _around(self.units[0])} if len(self.units) == 1 else {})

    @pydantic.field_validator("units", mode="before")
    @classmethod
    def _allow_one_width(cls, units: Any) -> Any:
        return [units] if isinstance(units, int | str) else units

    @pydantic.model_validator(mode="after")
    def _check_combination(self) -> Self:
        in_batch = self.in_batch_negatives and self.batch_size * self.gradient_steps > 1
        if not (in_batch or self.n_sample):
            raise ValueError("there are no negatives: set n_sample, or in_batch_negatives with several lanes")
        if self.scoring == "cosine" and self.input != "shared":
            raise ValueError("scoring 'cosine' needs input 'shared': set scoring to 'dot' for this input")
        if self.embedding_size and self.input != "separate":
            raise ValueError("embedding_size applies only to input 'separate'")
        if self.loss == "tfrs-retrieval" and not (in_batch and self.score_activation == "none"):
            raise ValueError("loss 'tfrs-retrieval' needs in_batch_negatives true and score_activation 'none'")
        return self


class RARESettings(ModelSettings):
    recipes = RARE_RECIPES
    reads_news = True

    type: Literal["rare"] = "rare"
    """The kind of model."""
    recipe: Literal["default", "original"] = "default"
    """Gives the value of every setting that is left out. `original` is the authors' Keras code, exactly."""
    text: Literal["subwords", "doc2vec", "vectors"] | None = None
    """How articles get vectors. Left out: `vectors` if there are any, else `subwords`, or `doc2vec` in `original`."""
    vector_size: int = Field(default=0, ge=0, le=8192)
    """Width of an article's vector. 0: that of your vectors, else 64 for `subwords` and 300 for `doc2vec`."""
    cell: Literal["lstm", "gru", "rnn"] = "lstm"
    """Of both encoders."""
    encoders: Literal["both", "generic", "specific"] = "both"
    """The generic encoder gives its last state; the specific one attends over all its states."""
    units: PositiveInt = 128
    """Width of each encoder."""
    tower_units: tuple[PositiveInt, ...] = Field(default=(128, 64), min_length=1)
    """Widths of the layers of each tower."""
    history_length: int = Field(default=12, ge=1, le=200)
    """How many of the last articles read pass through the encoders."""
    popularity: bool = False
    """Whether freshness, popularity and what is being read next count too. Only in `default`."""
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

    @pydantic.model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.popularity and self.recipe == "original":
            raise ValueError("the recipe 'original' has no popularity terms: use the recipe 'default'")
        return self

    @property
    def usual_protocol(self) -> str | None:
        return "paper" if self.recipe == "original" else None

    def search_space(self) -> dict[str, tuple[float, float]]:
        space = {"learning_rate": (self.learning_rate / 4, self.learning_rate * 4), "units": _around(self.units)}
        return space | {"history_length": _around(self.history_length, 200)}

    @property
    def article_width(self) -> int:
        """Of what the encoders and the article tower take."""
        return 64 if self.recipe == "default" and self.text != "subwords" else self.vector_size

    @property
    def max_history(self) -> int:
        """`default` also takes the mean of more articles than its encoders read."""
        return self.history_length if self.recipe == "original" else max(self.history_length, 50)

    def check_articles(self, have_text: bool, size: int | None) -> None:
        if not (have_text or size or self.recipe == "default"):
            raise InputError("no article has text, and the recipe 'original' reads nothing else. Use 'default'.")
        if size is None and self.text == "vectors":
            raise InputError("model.text is 'vectors', and none are given. Set data.vectors.")
        if size is not None and self.text not in (None, "vectors"):
            raise InputError(f"model.text is {self.text!r}, which takes no vectors of yours. Remove one of the two.")
        if size is not None and self.vector_size not in (0, size):
            raise InputError(
                f"the article vectors have size {size}, and must have model.vector_size: {self.vector_size}."
            )

    def for_vectors(self, size: int | None) -> Self:
        """With `text` and `vector_size` settled, given the size of the user's own vectors if there are any."""
        text = self.text or ("vectors" if size else "doc2vec" if self.recipe == "original" else "subwords")
        usual_size = size or (64 if text == "subwords" else 300)
        return self.model_copy(update={"text": text, "vector_size": self.vector_size or usual_size})


MODEL_SETTINGS: dict[str, type[ModelSettings]] = {"gru4rec": GRU4RecSettings, "rare": RARESettings}
