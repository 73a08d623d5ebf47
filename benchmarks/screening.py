"""Counts how often the screening sets a day aside, on real logs with sound and with damaged days. It trains nothing."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import tfseq
from benchmarks.odd_days import DAMAGED, DAY, SOUND
from tfseq.config import GateSettings
from tfseq.data.demo import news_site, shop_log
from tfseq.data.reading.load import load_log
from tfseq.data.settings import LogSettings
from tfseq.data.times import MICROSECONDS
from tfseq.screening.spans import Span, suspect_spans
from tfseq.screening.stretch import Site
from tfseq.screening.trail import Trail

CUTS = 6
# Each day is judged once more with so many steps missing before it, as after some days that were set aside.
MISSING_STEPS = 2


class Source(NamedTuple):
    name: str
    events: pd.DataFrame  # owner, item and time
    step: int  # how many seconds, or counts, of new events one run finds
    is_news: bool = False
    owner_column: str = "session_id"


def table(source: Path | pd.DataFrame, owner: str, item: str, time: str) -> pd.DataFrame:
    events = pd.read_csv(source, sep="\t") if isinstance(source, Path) else source
    times = events[time]
    if times.dtype.kind == "M":
        times = times.astype("datetime64[s]").astype(np.int64)
    return pd.DataFrame({"owner": events[owner], "item": events[item].astype(str), "time": times})


def sources(data: Path) -> Iterator[Source]:
    globo = pd.read_csv(data / "news/globo/reads.tsv.gz", sep="\t")
    globo = globo[globo.time < globo.time.min() + 16 * DAY]
    for nth in (10, 200):
        sample = globo[globo.user_id % nth == 0]
        yield Source(f"Globo sessions, 1 user in {nth}", table(sample, "session_id", "item_id", "time"), DAY)
        yield Source(f"Globo readers, 1 in {nth}", table(sample, "user_id", "item_id", "time"), DAY, True, "user_id")
    reads = table(data / "news/ebnerd_demo/reads.tsv.gz", "user_id", "article_id", "time")
    yield Source("EB-NeRD", reads, DAY, True, "user_id")
    for name in ("diginetica", "yoochoose1_64", "retailrocket"):
        events = table(data / f"sessions/{name}/train.tsv.gz", "SessionId", "ItemId", "Time")
        yield Source(name, events, len(events) // 30)
    for name, days in (("retailrocket_buyers", 3), ("tmall2014_brands", 3), ("amazon_beauty", 14)):
        events = table(data / f"shops/{name}/events.tsv.gz", "user_id", "item_id", "time")
        yield Source(name, events, days * DAY, owner_column="user_id")
    yield Source("made-up shop", table(shop_log(1500, 120).to_pandas(), "session_id", "item_id", "timestamp"), DAY)
    reads = table(news_site()[0].to_pandas(), "user_id", "article_id", "timestamp")
    yield Source("made-up site", reads, DAY, True, "user_id")


def spans_after(source: Source, past: pd.DataFrame, day: pd.DataFrame) -> list[Span]:
    frame = pd.concat([past, day]).rename(columns={"owner": source.owner_column})
    log = load_log(frame, LogSettings(), by_reader=True) if source.is_news else tfseq.read_log(frame)
    ids = log.all_sessions.ids
    # A changed id is the only kind that has no article.
    is_catalogued = ~ids.to_pandas().str.startswith("sku:").to_numpy() if source.is_news else None
    site = Site(np.zeros(len(ids), bool), is_catalogued, {}, GateSettings().suspect_share)
    after = int(past.time.max()) * MICROSECONDS
    return suspect_spans(Trail.of(log.all_sessions), ids, after, [], site)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds news/, sessions/ and shops/")
    parser.add_argument("--only", default="", help="a part of the logs' names")
    arguments = parser.parse_args()
    changes = SOUND | DAMAGED
    columns = ["after a gap", *changes]
    print(f"| Log | Events a run | {' | '.join(columns)} |\n|{'---|' * (2 + len(columns))}")
    for source in (source for source in sources(arguments.data) if arguments.only in source.name):
        events = source.events
        counts = dict.fromkeys(columns, 0)
        sizes = []
        for cut in np.linspace(
            max(events.time.quantile(0.35), events.time.min() + 4 * source.step),
            events.time.quantile(0.99) - source.step,
            CUTS,
        ):
            past = events[events.time.between(cut - 10 * source.step, cut)]
            day = events[(cut < events.time) & (events.time <= cut + source.step)]
            sizes.append(len(day))
            counts["after a gap"] += bool(
                spans_after(source, past[past.time <= cut - MISSING_STEPS * source.step], day)
            )
            for name, change in changes.items():
                counts[name] += bool(spans_after(source, past, change(day)))
        print(f"| {source.name} | {np.median(sizes):,.0f} | {' | '.join(map(str, counts.values()))} |", flush=True)


if __name__ == "__main__":
    main()
