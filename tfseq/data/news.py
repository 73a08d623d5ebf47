"""A news site's data: its articles, and each reader's reads of them."""

import time
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from tfseq.data.articles import Articles
from tfseq.data.log import Log, Split, check_share, cut_time, hash_names
from tfseq.data.sessions import Sessions
from tfseq.data.settings import NewsSettings
from tfseq.data.times import FIRST_CLOCK_TIME, MICROSECONDS
from tfseq.data.vocabulary import UNKNOWN, indices_in
from tfseq.errors import InputError

HOUR = 3600.0
_USUAL_LIVE_SECONDS = 48 * HOUR
# A log without a clock is spread over this long, so that the counters' decay rates span it and nothing expires.
_CLOCKLESS_SECONDS = 16 * HOUR
_PAPER_MIN_READS = 11
# An old log that is replayed is taken to lag this far behind its site.
_REPLAY_LAG = HOUR
# So many reads must agree that it is later than the wall clock says.
_LEAST_WITNESSES = 50
# More reads before their articles' publication than this are no previews.
_MOST_EARLY_READS = 0.05
READS_FILE, _ARTICLES, _SETTINGS = "reads.parquet", "articles.parquet", "news.json"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class News(Sessions):
    """A session is one reader's first read of each article, and `ids` are the articles'.

    `context` counts the reads that are not targets, and may be 0. Every reader stays, for all reads count as
    popularity. So held-out news holds the earlier reads too, as context.
    """

    articles: Articles
    readers: np.ndarray  # [readers] a hash of each one's id; in stored news just a count, which matches no log
    times: np.ndarray | None  # [reads] microseconds; None if there is no time across readers
    settings: NewsSettings

    @classmethod
    def of(
        cls, reads: Sessions, readers: np.ndarray, times: np.ndarray | None, articles: Articles, settings: NewsSettings
    ) -> Self:
        """Leaves out reads of unknown articles, and those of an article that the reader has read."""
        items = np.append(indices_in(articles.ids, reads.ids), np.int32(UNKNOWN))[reads.items]
        parts = (articles.ids, items, reads.lengths, reads.context)
        news = cls(*parts, articles=articles, readers=readers, times=times, settings=settings)
        return news.reads_where(~news.is_repeat() & (items != UNKNOWN))

    @classmethod
    def from_log(cls, log: Log, articles: Articles, settings: NewsSettings) -> Self:
        times = None if log.summary.time_kind == "order within a session" else log.times
        news = cls.of(log.all_sessions, hash_names(log.names), times, articles, settings)
        if not len(news):
            read, listed = (ids[0].as_py()[:60] for ids in (log.all_sessions.ids, articles.ids))
            raise InputError(
                f"{log.summary.source}: it shares no id with the articles: it has ids such as {read!r}, and they "
                f"such as {listed!r}. Check data.columns.item and data.article_columns.id."
            )
        return news.all_as_targets()

    def dropped_from(self, log: Log) -> dict[str, int]:
        """The rows of `log` that are not here, by reason."""
        reads = log.all_sessions
        unknown = int((indices_in(self.ids, reads.ids)[reads.items] == UNKNOWN).sum())
        own = {"unknown_article": unknown, "repeat_read": len(reads.items) - len(self.items) - unknown}
        counts = log.summary.dropped | own | {"single_click_session": 0}
        return {reason: count for reason, count in counts.items() if count}

    def take(self, sessions: np.ndarray) -> Self:
        times = self._times_of(self.events_of(sessions))
        return replace(super().take(sessions), readers=self.readers[sessions], times=times)

    def filter_events(self, keep: np.ndarray) -> Self:
        return replace(super().filter_events(keep), times=self._times_of(keep))

    def reads_where(self, is_kept: np.ndarray) -> Self:
        """Without the other reads, and without the readers who have none left."""
        news = self.filter_events(is_kept)
        return news.take(news.lengths > 0)

    def _times_of(self, events: np.ndarray) -> np.ndarray | None:
        return None if self.times is None else self.times[events]

    def all_as_targets(self) -> Self:
        return replace(self, context=np.zeros_like(self.lengths))

    def earlier(self) -> Self:
        """The context alone: what a model may have learnt from, if the targets are to judge it."""
        return self.filter_events(self.positions < self.context[self.owners]).all_as_targets()

    def about(self, articles: Articles) -> Self:
        """The same reads, of these articles."""
        return self.of(self, self.readers, self.times, articles, self.settings)

    @cached_property
    def has_clock(self) -> bool:
        return self.times is not None and self.times.max(initial=0) >= FIRST_CLOCK_TIME

    @property
    def protocol(self) -> str:
        return self.settings.protocol or ("live" if self.has_clock else "paper")

    @cached_property
    def seconds(self) -> np.ndarray:
        """[reads] when each took place. Without a clock, reads are taken to be evenly spread."""
        if self.times is None:
            return _CLOCKLESS_SECONDS * (self.positions + 0.5) / self.lengths[self.owners]
        if self.has_clock:
            return self.times / MICROSECONDS
        return _CLOCKLESS_SECONDS * (np.searchsorted(np.sort(self.times), self.times) + 0.5) / len(self.times)

    @cached_property
    def now(self) -> float:
        """Just after the newest read."""
        return float(self.seconds.max()) + 1e-3

    @cached_property
    def came_out(self) -> np.ndarray:
        """[articles] when each came out. A first read stands in only where no publication time is given."""
        first_reads = np.full(len(self.articles), np.inf)
        np.minimum.at(first_reads, self.items, self.seconds)
        if not self.has_clock:
            return first_reads
        published, scheduled = self.articles.published, self.articles.scheduled
        # Of two times, the later is an edit's if the article was read in between. Otherwise it was postponed.
        is_between = (published[self.items] <= self.seconds) & (self.seconds < scheduled[self.items])
        was_edited = np.bincount(self.items[is_between], minlength=len(self.articles)) > 0
        return np.select([np.isinf(published), was_edited], [first_reads, published], scheduled)

    @cached_property
    def is_withheld(self) -> np.ndarray:
        """[articles] whether its publication time is yet to come.

        Logs lag, so the wall clock counts too. It does not bring out what is already too old by it, so that an old
        log replays as it happened.
        """
        scheduled, wall_clock = self.articles.scheduled, time.time()
        log_clock = self.now if self.has_clock else wall_clock
        if log_clock > wall_clock:
            # A site may log local times. But a few fast clocks must not bring an article out.
            witnesses = min(_LEAST_WITNESSES, (len(self.seconds) + 1) // 2)
            log_clock = max(wall_clock, np.partition(self.seconds, -witnesses)[-witnesses])
        is_due = scheduled <= max(log_clock, min(log_clock + _REPLAY_LAG, wall_clock))
        has_just_come_out = (wall_clock - _USUAL_LIVE_SECONDS <= scheduled) & (scheduled <= wall_clock)
        return np.isfinite(scheduled) & ~is_due & ~has_just_come_out

    @cached_property
    def live_seconds(self) -> float:
        """How long an article stays live."""
        if not self.has_clock:
            return np.inf
        if self.settings.live_hours:
            return self.settings.live_hours * HOUR
        return max(_USUAL_LIVE_SECONDS, float(np.quantile(self.seconds - self.came_out[self.items], 0.9)))

    @cached_property
    def born(self) -> np.ndarray:
        """[articles] when each was published or first read; infinite if that is not known or yet to come."""
        is_out = np.isfinite(self.came_out) & ~self.is_withheld
        return np.where(is_out, np.minimum(self.came_out, self.seconds.max()), np.inf)

    def live_at(self, seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The articles, oldest first, and for each moment where the live ones start and end among them."""
        order = np.argsort(self.born, kind="stable")
        starts, ends = (np.searchsorted(self.born[order], edge) for edge in (seconds - self.live_seconds, seconds))
        return order, starts, ends

    def is_live_now(self) -> np.ndarray:
        """[articles]. Without a clock nothing expires."""
        if not self.has_clock:
            return ~self.is_withheld
        is_live = (self.now - self.live_seconds <= self.born) & (self.born < self.now)
        if not is_live.any():
            raise InputError(
                f"no article is live at the newest read, of {self.date()}. Check that time, add the newest "
                "articles, or raise data.live_hours."
            )
        return is_live

    def date(self) -> str | None:
        """Of the newest read."""
        return datetime.fromtimestamp(self.now, UTC).isoformat(timespec="seconds") if self.has_clock else None

    def histories(self, ends: np.ndarray, lengths: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
        """The newest `width` of the `lengths` reads before each end: articles, with UNKNOWN in front, and seconds."""
        steps_back = np.arange(width, 0, -1)
        reads = np.maximum(ends[:, None] - steps_back, 0)
        return np.where(steps_back <= lengths[:, None], self.items[reads], UNKNOWN), self.seconds[reads]

    @cached_property
    def _reads_by_reader_and_article(self) -> tuple[np.ndarray, np.ndarray]:
        return np.unique(self.owners * len(self.articles) + self.items, return_index=True)

    def has_read(self, reads: np.ndarray, articles: np.ndarray) -> np.ndarray:
        """Whether the reader had read each of `articles` [rows, any], by the end of each of `reads` [rows]."""
        keys, places = self._reads_by_reader_and_article
        asked = self.owners[reads, None] * len(self.articles) + articles
        found = np.minimum(np.searchsorted(keys, asked), len(keys) - 1)
        return (keys[found] == asked) & (places[found] <= reads[:, None]) & (articles != UNKNOWN)

    def split(self, share: float = 0.1, max_targets: int | None = None, after: int | None = None) -> Split:
        """Holds out the newest `share` of the reads, or under the paper's protocol each reader's last."""
        check_share(share)
        if self.protocol == "paper":
            # The paper takes readers with more than 10 reads. Where they are rare, any with a history will do.
            is_tested = self.lengths >= _PAPER_MIN_READS
            context = self.lengths - (is_tested if is_tested.mean() >= 0.1 else self.lengths > 1)
        elif self.times is not None and self.has_clock:
            context = self.filter_events(self.times < cut_time(self.times, share, max_targets, after)).lengths
        else:
            raise InputError("the live protocol needs real times, and this log has none. Remove data.protocol.")
        validation = replace(self, context=context)
        if not ((context > 1).any() and (self.lengths > np.maximum(context, 1)).any()):
            raise InputError(
                f"the {len(self.items):,} reads cannot be split into some to train on and later ones to validate on: "
                "too few readers have read several articles. Give a longer log, or check data.columns."
            )
        train = validation.earlier()
        return Split(train.take(train.lengths > 0), validation)

    def divided(self, newest_targets: int) -> Split:
        cut = np.sort(self.seconds)[max(len(self.items) - newest_targets, 0)]
        newest = replace(self, context=self.filter_events(self.seconds < cut).lengths)
        return Split(newest.earlier(), newest)

    def judgeable_reads(self) -> np.ndarray:
        """The places of the targets that have a history, and under the live protocol are of a live article."""
        reads = self.target_events()
        reads = reads[self.positions[reads] > 0]
        if self.protocol == "live":
            ages = self.seconds[reads] - self.born[self.items[reads]]
            reads = reads[(ages > 0) & (ages <= self.live_seconds)]
        return reads

    def judged_reads(self) -> np.ndarray:
        """As `judgeable_reads`, of which there must be some."""
        if not len(reads := self.judgeable_reads()):
            raise InputError(
                "there is no read to evaluate on: none is of a live article by a reader with a history. "
                "Give a longer log, raise data.live_hours, or set data.protocol to 'paper'."
            )
        return reads

    def continued(self, later: "News") -> Self:
        """These reads as context, and each reader's `later` reads of the same articles as targets."""
        if self.has_clock != later.has_clock:
            raise InputError("only one of the two logs of reads has real times. Give both the same kind of time.")
        later = later.about(self.articles)
        # Numbered as they first appear: in the order of their hashes, a place would tell who the reader is.
        numbered = pa.array(np.concatenate([self.readers, later.readers])).dictionary_encode()
        readers, owners = numbered.dictionary.to_numpy(), numbered.indices.to_numpy()
        own, added = owners[self.owners], owners[len(self) + later.owners]
        order = np.argsort(np.concatenate([own, added]), kind="stable")
        context, new = (np.bincount(part, minlength=len(readers)) for part in (own, added))
        reads = Sessions(self.ids, np.concatenate([self.items, later.items])[order], context + new, context)
        times = None if self.times is None or later.times is None else np.append(self.times, later.times)[order]
        return self.of(reads, readers, times, self.articles, self.settings)

    def newest(self, count: int) -> Self:
        """Only about the newest `count` reads. The articles keep their ages."""
        if not self.has_clock or len(self.items) <= count:
            return self
        return self.only(self.seconds >= np.sort(self.seconds)[-count])

    def only(self, is_kept: np.ndarray) -> Self:
        """As `reads_where`, but the articles keep their ages."""
        articles = self.articles
        if self.has_clock:
            # The reads that settle when each came out may be among those that go.
            articles = articles.dated(np.where(self.is_withheld, articles.scheduled, self.came_out))
        return replace(self.reads_where(is_kept), articles=articles)

    def notes(self) -> list[str]:
        """What the data lacks, and what is done about it."""
        notes = self.articles.notes()
        if not self.has_clock:
            return [*notes, "the log has no clock: reads are taken to be evenly spread, and no article expires"]
        if undated := int(np.isinf(self.articles.published).sum()):
            notes.append(f"{undated:,} articles have no publication time: each counts from its first read")
        if (early := np.mean(self.seconds < self.came_out[self.items])) > _MOST_EARLY_READS:
            notes.append(f"{early:.0%} of the reads come before their article's publication time: check the time zones")
        return [*notes, f"an article is live for {self.live_seconds / HOUR:,.0f} hours"]

    def save(self, folder: Path) -> None:
        """Stores the histories with nothing that tells whose they are: no id, no hash of one, and no order of ids."""
        news = self.take(np.argsort(self.fingerprints()))
        reads = {"reader": news.owners, "article": news.items}
        if news.times is not None:
            reads["time"] = news.times
        parquet.write_table(pa.table(reads), folder / READS_FILE)
        parquet.write_table(self.articles.to_table(), folder / _ARTICLES, use_dictionary=False)
        (folder / _SETTINGS).write_text(self.settings.model_dump_json(include={"live_hours", "protocol"}))

    @classmethod
    def load(cls, folder: Path) -> Self:
        reads = parquet.ParquetFile(folder / READS_FILE).read()
        readers, items, *times = (column.to_numpy() for column in reads.columns)
        articles = Articles.from_table(parquet.ParquetFile(folder / _ARTICLES).read())
        starts = np.flatnonzero(np.append(True, readers[1:] != readers[:-1]))
        return cls(
            *(articles.ids, items, np.diff(starts, append=len(items)), np.zeros_like(starts)),
            articles=articles,
            readers=np.arange(len(starts)),
            times=times[0] if times else None,
            settings=NewsSettings.model_validate_json((folder / _SETTINGS).read_text()),
        )
