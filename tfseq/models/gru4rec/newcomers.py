"""What an item without clicks is worth: one that has just arrived, and one that nobody has wanted so far."""

import numpy as np

from tfseq.data.indices import UNKNOWN
from tfseq.data.vocabulary import Vocabulary

# The share of the clicked items that a model forgets while its head is fitted. It grows with the rows that nobody
# clicks, which would otherwise teach the head that an item without clicks is never the answer.
_FORGOTTEN_SHARES = (0.03, 0.1)
_FORGOTTEN_PER_UNCLICKED = 0.25
# An item stays new through so many trainings. A daily run is two: its judged model's and its final one's.
_TRAININGS_AS_NEW = 14
_MOST_BONUS = 3.0

# The items that arrived after a model's first training and have no click yet, each with the trainings since.
Newcomers = dict[str, int]


def forgotten_share(vocabulary: Vocabulary, newcomers: Newcomers) -> float:
    """Of the clicked items."""
    return float(np.clip(_FORGOTTEN_PER_UNCLICKED * _unwanted_per_clicked(vocabulary, newcomers), *_FORGOTTEN_SHARES))


def newcomers_in(vocabulary: Vocabulary, before: Vocabulary, earlier: Newcomers) -> Newcomers:
    """Those of `vocabulary`, for a model that had the vocabulary `before` and the `earlier` newcomers."""
    unclicked = vocabulary.ids.filter(vocabulary.counts == 0)
    arrived = dict.fromkeys(unclicked.filter(before.indices(unclicked) == UNKNOWN).to_pylist(), 0)
    waiting = earlier.keys() & unclicked.to_pylist()
    return {item: trainings for item, trainings in earlier.items() if item in waiting} | arrived


def after_a_training(newcomers: Newcomers) -> Newcomers:
    return {item: trainings + 1 for item, trainings in newcomers.items() if trainings + 1 < _TRAININGS_AS_NEW}


def bonuses(vocabulary: Vocabulary, newcomers: Newcomers) -> np.ndarray | None:
    """[items] what is added to each one's score, if any gets something.

    The head cannot tell a forgotten item from an unwanted one, and so discounts both by the chance that an item without
    clicks is unwanted. A newcomer has not been passed over yet, so it gets that discount back.
    """
    if not newcomers:
        return None
    odds_of_unwanted = _unwanted_per_clicked(vocabulary, newcomers) / forgotten_share(vocabulary, newcomers)
    added = np.zeros(len(vocabulary), np.float32)
    added[vocabulary.indices(list(newcomers))] = min(np.log1p(odds_of_unwanted), _MOST_BONUS)
    return added


def _unwanted_per_clicked(vocabulary: Vocabulary, newcomers: Newcomers) -> float:
    clicked = np.count_nonzero(vocabulary.counts)
    return (len(vocabulary) - clicked - len(newcomers)) / clicked
