"""A made-up shop with a catalogue, customers who return, and views, carts and purchases."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa


class _Aisle(NamedTuple):
    department: str
    product: str
    kinds: tuple[str, ...]
    usual_price: float
    goes_with: str  # the aisle that its buyers need next


_AISLES = {
    "boots": _Aisle("Clothing", "boots", ("Hiking", "Winter", "Trail"), 120, "socks"),
    "tents": _Aisle("Camping", "tent", ("Dome", "Tunnel", "Family"), 240, "lamps"),
    "lamps": _Aisle("Camping", "lamp", ("Head", "Solar", "Gas"), 30, "stoves"),
    "bikes": _Aisle("Sport", "bike", ("Gravel", "Touring", "Folding"), 800, "maps"),
    "socks": _Aisle("Clothing", "socks", ("Wool", "Running", "Liner"), 12, "socks"),
    "maps": _Aisle("Travel", "map", ("Coast", "Mountain", "Cycling"), 10, "boots"),
    "stoves": _Aisle("Camping", "stove", ("Gas", "Wood", "Spirit"), 60, "lamps"),
    "ropes": _Aisle("Sport", "rope", ("Climbing", "Static", "Towing"), 90, "boots"),
    "kayaks": _Aisle("Sport", "kayak", ("Sea", "River", "Folding"), 900, "ropes"),
    "skis": _Aisle("Sport", "skis", ("Alpine", "Touring", "Nordic"), 450, "socks"),
}
# With the factor of their prices.
_BRANDS = {"Alder": 0.6, "Birch": 0.8, "Cedar": 1.0, "Larch": 1.1, "Rowan": 1.4, "Willow": 1.9}
_COLOURS = ("red", "green", "blue", "grey", "black", "yellow")
_BOUGHT_AGAIN = "socks"
_START = np.datetime64("2025-03-01T00:00:00")
_DAY = 86_400
_DAYS = 28
# Of the items, the last are so new that nobody has seen them, and those before them arrive on the last days.
_UNSEEN_SHARE = 0.05
_LATE_SHARE = 0.05
_LATE_DAYS = 2
# The chances of what a shopper does.
_GOES_BACK = 0.15
_JUMPS = 0.1
_CARTS = 0.1
_CARTS_A_FAVOURITE = 0.3
_BUYS = 0.7
_ADDS_AN_EXTRA = 0.5
_FAVOURITE_PULL = 4


class _Stock(NamedTuple):
    """[items] each."""

    aisles: np.ndarray
    kinds: np.ndarray
    brands: np.ndarray
    appeal: np.ndarray
    arrivals: np.ndarray  # in seconds


def full_shop(users: int = 2000, items: int = 600, seed: int = 0) -> tuple[pa.Table, pa.Table]:
    """Its events and its catalogue.

    Shoppers favour a brand, compare products of one kind, buy baskets, and come back for what goes with them.
    """
    random = np.random.default_rng(seed)
    numbers = np.arange(items)
    arrivals = np.where(numbers < (1 - _UNSEEN_SHARE - _LATE_SHARE) * items, 0, (_DAYS - _LATE_DAYS) * _DAY)
    stock = _Stock(
        aisles=np.array(list(_AISLES))[numbers % len(_AISLES)],
        kinds=random.integers(0, 3, items),
        brands=random.choice(list(_BRANDS), items),
        appeal=random.lognormal(0, 0.8, items),
        arrivals=np.where(numbers < (1 - _UNSEEN_SHARE) * items, arrivals, np.inf),
    )
    ids = pa.array([f"{aisle}-{number // len(_AISLES) + 1}" for number, aisle in enumerate(stock.aisles)])
    rows = []
    visit = 0
    for user in range(1, users + 1):
        shopper = _Shopper(stock, random)
        for start in np.sort(random.integers(0, _DAYS * _DAY, random.geometric(0.4))):
            visit += 1
            rows += [(visit, user, *event) for event in shopper.visit(int(start))]
    session_ids, user_ids, clicked, types, seconds = map(np.array, zip(*rows, strict=True))
    events = {
        "session_id": session_ids,
        "user_id": user_ids,
        "item_id": ids.take(clicked),
        "event_type": types,
        "timestamp": _START + seconds,
    }
    return pa.table(events).sort_by("timestamp"), _catalogue(ids, stock, random)


def _catalogue(ids: pa.Array, stock: _Stock, random: np.random.Generator) -> pa.Table:
    rows = []
    for item, name, kind, brand in zip(ids.to_pylist(), stock.aisles, stock.kinds, stock.brands, strict=True):
        aisle = _AISLES[name]
        rows.append(
            {
                "item_id": item,
                "title": f"{brand} {aisle.kinds[kind].lower()} {aisle.product}, {random.choice(_COLOURS)}",
                "category": f"{aisle.department} > {name.capitalize()} > {aisle.kinds[kind]} {name}",
                "brand": brand,
                "price": round(aisle.usual_price * _BRANDS[brand] * random.lognormal(0, 0.15), 2),
                "in_stock": random.choice(["yes", "no"], p=[0.9, 0.1]),
            }
        )
    return pa.Table.from_pylist(rows)


class _Shopper:
    def __init__(self, stock: _Stock, random: np.random.Generator) -> None:
        self._stock = stock
        self._random = random
        self._is_favourite = stock.brands == random.choice(list(_BRANDS))
        self._taste = stock.appeal * np.where(self._is_favourite, _FAVOURITE_PULL, 1)
        self._wanted_aisle = random.choice(list(_AISLES))

    def visit(self, start: int) -> Iterator[tuple[int, str, int]]:
        """The item, type and second of each event."""
        random = self._random
        stock = self._stock
        second = start
        viewed: list[int] = []
        cart: list[int] = []
        for _ in range(1 + random.geometric(0.3)):
            item = self._next_view(viewed, second)
            viewed.append(item)
            second += int(random.integers(5, 120))
            yield item, "view", second
            if item not in cart and random.random() < (_CARTS_A_FAVOURITE if self._is_favourite[item] else _CARTS):
                cart.append(item)
                second += int(random.integers(5, 30))
                yield item, "cart", second
        self._wanted_aisle = stock.aisles[viewed[-1]]
        if not cart or random.random() > _BUYS:
            return

        self._wanted_aisle = _AISLES[stock.aisles[cart[-1]]].goes_with
        if random.random() < _ADDS_AN_EXTRA:
            cart.append(self._choice(stock.aisles == self._wanted_aisle, second))
        second += int(random.integers(60, 240))
        for item in dict.fromkeys(cart):
            self._taste[item] *= 10 if stock.aisles[item] == _BOUGHT_AGAIN else 0.01
            yield item, "purchase", second

    def _next_view(self, viewed: list[int], second: int) -> int:
        stock = self._stock
        habit = self._random.random()
        if not viewed:
            return self._choice(stock.aisles == self._wanted_aisle, second)
        if habit < _GOES_BACK and len(viewed) > 1:
            return viewed[-2]
        pull = np.ones(len(stock.aisles))
        if habit < 1 - _JUMPS:
            pull = (stock.aisles == stock.aisles[viewed[-1]]) * np.where(stock.kinds == stock.kinds[viewed[-1]], 1, 0.1)
        pull[viewed[-1]] *= 0.01
        return self._choice(pull, second)

    def _choice(self, pull: np.ndarray, second: int) -> int:
        """One of the items that have arrived, by its `pull` [items] and this shopper's taste."""
        sums = np.cumsum(pull * self._taste * (self._stock.arrivals <= second))
        return int(np.searchsorted(sums, self._random.random() * sums[-1]))
