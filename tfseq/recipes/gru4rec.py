"""GRU4Rec's settings, and the named recipes that fill them in."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from tfseq.recipes import official_parameters
from tfseq.recipes.base import ClassName, ModelSettings, Share, around


def _read_as_json(value: Any) -> Any:
    """A config keeps its values as text, for each setting's type to read. A user's arguments have no known type."""
    if isinstance(value, list | tuple):
        return [_read_as_json(each) for each in value]
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        return value


Argument = Annotated[pydantic.JsonValue, pydantic.BeforeValidator(_read_as_json)]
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
        "use_types": True,
        "across_visits": True,
        "use_content": True,
    },
}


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
    encoder: ClassName | None = None
    """A `SequenceEncoder` of your own that reads sessions in place of the GRU, as `module.Class`."""
    encoder_arguments: dict[str, Argument] = Field(default_factory=dict)
    """The arguments that this class is made with: numbers, `true`, `false`, text, or lists of them."""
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
    use_types: bool = False
    """Whether the log's event types are inputs and goals, if it has several."""
    across_visits: bool = False
    """Whether a user's visits are one history, with the pauses as input, if the log has users and real times."""
    use_content: bool = False
    """Whether it learns from the catalogue, and recommends items without clicks. It needs `cosine` scoring."""
    content_columns: tuple[str, ...] | None = None
    """The catalogue's columns that it learns from, beside the text. Left out: all but those about stock."""
    purchase_type: Annotated[str, pydantic.StringConstraints(to_lower=True)] | None = None
    """The event type that "bought together" counts. Left out: one with a name such as `purchase` or `order`."""
    max_history: int = Field(default=200, ge=1, le=10_000)
    """A history is answered from this many of its newest known ids."""

    @classmethod
    def spelt_out(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        own = {name: value for name, value in values.items() if name != "parameters"}
        if not values.get("parameters"):
            return own
        return official_parameters.as_settings(str(values["parameters"])) | own

    @property
    def input_width(self) -> int | None:
        """Of a click's embedding. None for 1-of-N clicks, which have none."""
        if self.input == "one-hot":
            return None
        return self.units[-1] if self.input == "shared" else self.embedding_size or self.units[0]

    def user_classes(self) -> list[str]:
        return [*super().user_classes(), *filter(None, [self.encoder])]

    def search_space(self) -> dict[str, tuple[float, float]]:
        space = {"learning_rate": (self.learning_rate / 4, self.learning_rate * 4)}
        space |= {name: (0.0, max(0.6, getattr(self, name))) for name in ("dropout_embed", "dropout_hidden")}
        if self.n_sample:
            space["sample_alpha"] = (0.0, max(1.0, self.sample_alpha))
        if len(self.units) == 1:
            space["units"] = around(self.units[0])
        return space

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
        if self.encoder_arguments and not self.encoder:
            raise ValueError("encoder_arguments apply only to an encoder of your own")
        if self.loss == "tfrs-retrieval" and not (in_batch and self.score_activation == "none"):
            raise ValueError("loss 'tfrs-retrieval' needs in_batch_negatives true and score_activation 'none'")
        return self
