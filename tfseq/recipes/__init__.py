"""The models' settings, and the named recipes that fill them in. No TensorFlow."""

from tfseq.recipes.base import ModelSettings
from tfseq.recipes.gru4rec import GRU4RecSettings
from tfseq.recipes.rare import RARESettings

# By `model.type`.
MODEL_SETTINGS: dict[str, type[ModelSettings]] = {"gru4rec": GRU4RecSettings, "rare": RARESettings}
