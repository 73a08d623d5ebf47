"""Made-up logs of a shop and of a news site, with structure for a model to find."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tfseq.data.demo_shop import full_shop
from tfseq.data.sessions import offsets_of

_AISLES = ["boots", "tents", "lamps", "bikes", "socks", "maps", "stoves", "ropes", "kayaks", "skis"]
_START = np.datetime64("2025-03-01T00:00:00")
_DAY = 86_400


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

    starts = np.repeat(np.sort(random.integers(0, 14 * _DAY, sessions)), lengths)
    elapsed = np.cumsum(random.integers(5, 120, len(clicks)))
    seconds = starts + elapsed - np.repeat(elapsed[offsets[:-1]], lengths)
    names = pa.array([f"{_AISLES[item % len(_AISLES)]}-{item // len(_AISLES) + 1}" for item in range(items)])
    session_ids = np.repeat(np.arange(1, sessions + 1), lengths)
    table = pa.table({"session_id": session_ids, "item_id": names.take(clicks), "timestamp": _START + seconds})
    return table.sort_by("timestamp")


_TOPICS = {
    "football": "striker derby penalty coach transfer keeper league injury stadium referee final goal",
    "politics": "minister budget vote coalition council reform election tax speech parliament bill poll",
    "weather": "storm frost heatwave flood forecast snow wind drought thunder fog rain warning",
    "food": "recipe bakery soup chef harvest cheese market spice dinner kitchen bread tasting",
    "science": "telescope fossil vaccine particle ocean genome comet laboratory climate robot study glacier",
    "music": "album festival singer orchestra tour guitar chart opera band concert studio song",
}


def news_site(readers: int = 600, articles: int = 480, days: int = 8, seed: int = 0) -> tuple[pa.Table, pa.Table]:
    """Reads and articles. Readers favour two topics each, and articles that are fresh and catching on."""
    random = np.random.default_rng(seed)
    topics = random.integers(0, len(_TOPICS), articles)
    published = np.sort(random.integers(0, days * _DAY, articles))
    words = [text.split() for text in _TOPICS.values()]
    appeal = random.lognormal(0, 0.7, articles)
    ids = pa.array([f"{list(_TOPICS)[topic]}-{number}" for number, topic in enumerate(topics)])
    catalogue = {
        "article_id": ids,
        "title": [" ".join(random.choice(words[topic], 4, replace=False)).capitalize() for topic in topics],
        "text": [" ".join(random.choice(words[topic] + words[topic - 1][:3], 12)) for topic in topics],
        "published": _START + published,
    }
    rows = []
    for reader in range(readers):
        taste = np.where(np.isin(topics, random.choice(len(_TOPICS), 2)), 12.0, 1.0) * appeal
        for visit in np.sort(random.integers(published[10], days * _DAY, 3 + random.poisson(5))):
            pull = taste * (published < visit) * np.exp(np.minimum(published - visit, 0) / (_DAY / 4))
            count = min(int(random.geometric(0.4)), int(np.count_nonzero(pull)))
            chosen = random.choice(articles, count, replace=False, p=pull / pull.sum())
            taste[chosen] *= 1e-3
            rows += [(reader + 1, article, visit + 60 * step) for step, article in enumerate(chosen)]
    user_ids, items, seconds = np.array(rows).T
    reads = pa.table({"user_id": user_ids, "article_id": ids.take(items), "timestamp": _START + seconds})
    return reads.sort_by("timestamp"), pa.table(catalogue)


class Demo(NamedTuple):
    folder: str
    files: dict[str, tuple[str, pa.Table]]  # the name and the rows of each, by its key under the config's `data`
    histories: list[list[str]]  # to ask the served model
    further_request: dict[str, Any] | None = None  # the arguments of one more call of `recommend`

    def titles(self) -> dict[str, str]:
        """By id."""
        _, catalogue = self.files.get("items") or self.files["articles"]
        return dict(zip(catalogue.column(0).to_pylist(), catalogue["title"].to_pylist(), strict=True))


def shop_demo() -> Demo:
    events, items = full_shop()
    request = {
        "history": ["tents-3", "tents-8", "tents-8"],
        "types": ["view", "cart", "purchase"],
        "goal": "purchase",
        "where": {"price": {"max": 100}, "in_stock": "yes"},
        "max_per": {"category": 2},
    }
    files = {"events": ("clicks.csv", events), "items": ("items.csv", items)}
    return Demo("tfseq-demo", files, [["tents-3"], []], request)


def news_demo() -> Demo:
    reads, articles = news_site()
    ids = articles["article_id"].to_pylist()
    histories = [[name for name in ids if name.startswith(topic)][-3:] for topic in ("football", "food")]
    files = {"events": ("reads.csv", reads), "articles": ("articles.csv", articles)}
    return Demo("tfseq-news-demo", files, [*histories, []])


DEMOS = {"gru4rec": shop_demo, "rare": news_demo}
