"""What a model sees of a catalogue. `text/content_reader.py` makes it."""

from typing import NamedTuple

import numpy as np

NO_LABEL = 0


class ContentShape(NamedTuple):
    slots: int  # how many labels an item has
    label_count: int  # NO_LABEL included
    vector_width: int
    numbers: int


class ItemContent(NamedTuple):
    """An item without a row has no label, and zeros."""

    labels: np.ndarray  # [items, slots]
    vectors: np.ndarray  # [items, vector width] its text's, then the user's own; each of length 1
    numbers: np.ndarray  # [items, numbers] from -1 for the lowest in the catalogue to 1 for the highest
