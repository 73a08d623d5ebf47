"""Turns a day's events into an odd but sound day, or into a damaged one.

Each function takes and gives a table of `owner`, `item` and `time` in Unix seconds.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

DAY = 86_400
Change = Callable[[pd.DataFrame], pd.DataFrame]


def _random() -> np.random.Generator:
    return np.random.default_rng(0)


def as_it_was(day: pd.DataFrame) -> pd.DataFrame:
    return day


def thin(day: pd.DataFrame) -> pd.DataFrame:
    """A quarter of the visitors."""
    owners = day.owner.unique()
    return day[day.owner.isin(_random().choice(owners, len(owners) // 4, replace=False))]


def sale(day: pd.DataFrame, share: float = 0.4, items: int = 20) -> pd.DataFrame:
    """This share of the clicks goes to so many of the day's 200 most clicked items."""
    random = _random()
    on_sale = random.permutation(day.item.value_counts().index[:200])[:items]
    is_drawn = random.random(len(day)) < share
    return day.assign(item=np.where(is_drawn, random.choice(on_sale, len(day)), day.item))


def new_catalogue(day: pd.DataFrame) -> pd.DataFrame:
    """Three fifths of the items are replaced."""
    items = day.item.unique()
    replaced = _random().choice(items, int(0.6 * len(items)), replace=False)
    return day.assign(item=day.item.mask(day.item.isin(replaced), "new-" + day.item))


def stray_clock(day: pd.DataFrame) -> pd.DataFrame:
    """One more click 46 hours ahead, and another a year ahead."""
    strays = day.tail(2).assign(time=day.time.max() + np.array([46 * 3600, 365 * DAY]))
    return pd.concat([day, strays])


def shuffled(day: pd.DataFrame) -> pd.DataFrame:
    return day.assign(item=_random().permutation(day.item))


def half_shuffled(day: pd.DataFrame) -> pd.DataFrame:
    is_late = day.time >= day.time.median()
    return pd.concat([day[~is_late], shuffled(day[is_late])])


def changed_ids(day: pd.DataFrame) -> pd.DataFrame:
    return day.assign(item="sku:" + day.item)


def logged_twice(day: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([day.assign(time=day.time + 1), day])


def placeholder(day: pd.DataFrame) -> pd.DataFrame:
    return day.assign(item=day.item.iloc[0])


SOUND: dict[str, Change] = {
    "as it was": as_it_was,
    "thin": thin,
    "sale": sale,
    "sale of 5": partial(sale, share=0.5, items=5),
    "new catalogue": new_catalogue,
}
DAMAGED: dict[str, Change] = {
    "shuffled": shuffled,
    "half shuffled": half_shuffled,
    "changed ids": changed_ids,
    "logged twice": logged_twice,
    "placeholder": placeholder,
}
