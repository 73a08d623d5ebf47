"""A made-up shop's click log, with structure for a model to find."""

import numpy as np
import pyarrow as pa

from tfseq.data.sessions import offsets_of

_AISLES = ["boots", "tents", "lamps", "bikes", "socks", "maps", "stoves", "ropes", "kayaks", "skis"]
_START = np.datetime64("2025-03-01T00:00:00")


def shop_log(sessions: int = 6000, items: int = 600, seed: int = 0) -> pa.Table:
    """Shoppers mostly move on to a related product, sometimes go back, and sometimes jump to a popular one."""
    random = np.random.default_rng(seed)
    lengths = 1 + random.geometric(0.25, sessions)
    offsets = offsets_of(lengths)
    popularity = random.permutation(1 / np.arange(1, items + 1) ** 0.7)
    clicks = random.choice(items, offsets[-1], p=popularity / popularity.sum())
    for step in range(1, lengths.max()):
        events = offsets[:-1][lengths > step] + step
        related = (clicks[events - 1] + len(_AISLES) * random.geometric(0.4, len(events))) % items
        earlier = clicks[events - min(step, 2)]
        habit = random.random(len(events))
        clicks[events] = np.select([habit < 0.7, habit < 0.85], [related, earlier], clicks[events])

    starts = np.repeat(np.sort(random.integers(0, 14 * 86_400, sessions)), lengths)
    elapsed = np.cumsum(random.integers(5, 120, len(clicks)))
    seconds = starts + elapsed - np.repeat(elapsed[offsets[:-1]], lengths)
    names = pa.array([f"{_AISLES[item % len(_AISLES)]}-{item // len(_AISLES) + 1}" for item in range(items)])
    session_ids = np.repeat(np.arange(1, sessions + 1), lengths)
    table = pa.table({"session_id": session_ids, "item_id": names.take(clicks), "timestamp": _START + seconds})
    return table.sort_by("timestamp")
