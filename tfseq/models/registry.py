"""The models that a config can name."""

from tfseq.models.base import Model
from tfseq.models.gru4rec.model import GRU4Rec
from tfseq.models.rare.model import RARE

MODELS: dict[str, type[Model]] = {"gru4rec": GRU4Rec, "rare": RARE}
