"""What a model sees of a catalogue. `text/content_reader.py` makes it."""

from typing import NamedTuple

import numpy as np

NO_LABEL = 0
# Of an item's text, so many of the rarest subwords count one by one.
TELLING_PIECES = 12


class ContentShape(NamedTuple):
    slots: int  # how many labels an item has
    label_count: int  # NO_LABEL included
    vector_width: int
    numbers: int
    piece_count: int  # of the subwords that texts are made of; 0 without text


class ItemContent(NamedTuple):
    """An item without a row has no label, and zeros."""

    labels: np.ndarray  # [items, slots]
    vectors: np.ndarray  # [items, vector width] its text's, then the user's own; each of length 1
    numbers: np.ndarray  # [items, numbers] from -1 for the lowest in the catalogue to 1 for the highest
    pieces: np.ndarray  # [items, TELLING_PIECES or none] subwords of its text
    piece_weights: np.ndarray  # the same shape: their TF-IDF, of length 1; 0 for padding
