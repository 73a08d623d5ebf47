"""Which of a log's event types a model takes, and how it numbers them. Names are in lower case."""

import re
from collections.abc import Sequence

import numpy as np

MAX_TYPES = 8
# The number of an event whose type is not given or not known, and of the goal "the next event of any type".
NO_TYPE = 0
_PURCHASE = re.compile(
    r"(ecommerce_)?purchase[sd]?|transactions?|(placed[ _])?order(s|ed)?|buy|bought|sale|(order|checkout)[ _]completed"
)


def commonest_types(types: np.ndarray | None, names: Sequence[str]) -> tuple[str, ...]:
    """Up to `MAX_TYPES` of the `names` that `types` [events] index. A lone type counts only if it is the purchases."""
    if types is None:
        return ()
    counts = dict(zip(names, np.bincount(types, minlength=len(names)).tolist(), strict=True))
    commonest = sorted((name for name in names if name and counts[name]), key=lambda name: (-counts[name], name))
    kept = commonest[:MAX_TYPES]
    purchase = purchase_type(commonest)
    if purchase and purchase not in kept:
        kept[-1] = purchase
    return tuple(kept) if len(kept) > 1 or purchase else ()


def purchase_type(names: Sequence[str]) -> str | None:
    """The first of `names` that shops use for a purchase."""
    return next(filter(_PURCHASE.fullmatch, names), None)


def type_number(name: str | None, model_names: Sequence[str]) -> int:
    """Its place among a model's types plus 1, or `NO_TYPE`."""
    return 1 + model_names.index(name) if name in model_names else NO_TYPE
