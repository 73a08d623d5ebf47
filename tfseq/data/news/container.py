"""A news site's articles, and each reader's reads of them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from tfseq.data.catalogue import Catalogue
from tfseq.data.indices import UNKNOWN, indices_in
from tfseq.data.log import Log, Split, hash_names
from tfseq.data.news import splitting
from tfseq.data.news.clock import Clock
from tfseq.data.news.shown import Shown
from tfseq.data.sessions import Sessions
from tfseq.data.settings import NewsSettings
from tfseq.errors import InputError

_QUOTED_CHARACTERS = 60


@dataclass(frozen=True, eq=False, repr=False)
class News:
    """What `tfseq.read_news` gives.

    Args:
        reads: one session for each reader, with the first read of each article. Its `ids` are the articles'. Its
            `context` may be 0, and its `times` are None if there is no time across readers. Every reader stays, for
            all reads count as popularity. So held-out news holds the earlier reads too, as context.
        articles: all that may be read or recommended.
        settings: of which `live_hours` and `protocol` count here.
        shown: for the reads that came from a list, the other articles in it. Only training uses it.
    """

    reads: Sessions
    articles: Catalogue
    settings: NewsSettings
    shown: Shown | None = None

    @classmethod
    def of(cls, reads: Sessions, articles: Catalogue, settings: NewsSettings) -> Self:
        """Leaves out reads of unknown articles, and those of an article that the reader has read."""
        reads = reads.indexed_by_ids(articles.ids)
        return cls(reads, articles, settings).reads_where(~reads.is_repeat() & (reads.items != UNKNOWN))

    @classmethod
    def from_log(cls, log: Log, articles: Catalogue, settings: NewsSettings) -> Self:
        """From a log that has one session for each reader. Every read is a target."""
        reads = replace(log.all_sessions, users=hash_names(log.names))
        if not log.has_global_time:
            reads = replace(reads, times=None)
        news = cls.of(reads, articles, settings)
        if not len(news.reads):
            read = reads.ids[0].as_py()[:_QUOTED_CHARACTERS]
            listed = articles.ids[0].as_py()[:_QUOTED_CHARACTERS]
            raise InputError(
                f"{log.summary.source}: it shares no id with the articles: it has ids such as {read!r}, and they "
                f"such as {listed!r}. Check data.columns.item and data.article_columns.id."
            )
        return news.all_as_targets()

    def __repr__(self) -> str:
        return f"<{len(self.articles):,} articles, {len(self.reads):,} readers, {len(self.reads.items):,} reads>"

    @property
    def ids(self) -> pa.Array:
        """The articles' raw ids."""
        return self.articles.ids

    @property
    def target_count(self) -> int:
        return self.reads.target_count

    @property
    def has_clock(self) -> bool:
        return self.reads.has_clock

    @cached_property
    def clock(self) -> Clock:
        return Clock(self.reads, self.articles, self.settings.live_hours)

    @property
    def protocol(self) -> str:
        """How it is split and judged: `live` or `paper`."""
        return self.settings.protocol or ("live" if self.has_clock else "paper")

    def as_sessions(self) -> Sessions:
        return self.reads

    def is_unread_and_live(self) -> np.ndarray:
        """[articles] at the newest read."""
        return np.isinf(self.clock.first_reads) & self.clock.is_live_now()

    def notes(self) -> list[str]:
        """What the data lacks, and what is done about it."""
        return self.articles.notes() + self.clock.notes()

    def dropped_from(self, log: Log) -> dict[str, int]:
        """How many rows of `log` are not here, by reason."""
        logged = log.all_sessions
        unknown = int((indices_in(self.ids, logged.ids)[logged.items] == UNKNOWN).sum())
        counts = log.summary.dropped | {
            "unknown_article": unknown,
            "repeat_read": len(logged.items) - len(self.reads.items) - unknown,
            "single_click_session": 0,
        }
        return {reason: count for reason, count in counts.items() if count}

    def with_articles(self, articles: Catalogue) -> Self:
        """The same reads, of these articles."""
        return replace(self.of(self.reads, articles, self.settings), shown=self.shown)

    def with_reads(self, reads: Sessions) -> Self:
        """Other reads, whose items are indices into the same articles."""
        return replace(self, reads=reads)

    def with_context(self, context: np.ndarray) -> Self:
        """With so many [readers] of each one's first reads as history only, and the others as targets."""
        return self.with_reads(replace(self.reads, context=context))

    def all_as_targets(self) -> Self:
        return self.with_context(np.zeros_like(self.reads.lengths))

    def earlier(self) -> Self:
        """The context alone: what a model may have learnt from, if the targets are to judge it."""
        reads = self.reads
        return self.with_reads(reads.filter_events(reads.positions < reads.context[reads.owners])).all_as_targets()

    def reads_where(self, is_kept: np.ndarray) -> Self:
        """Only these [reads], and without the readers who have none left."""
        return self.with_reads(self.reads.filter_events(is_kept).without_empty())

    def reads_where_keeping_ages(self, is_kept: np.ndarray) -> Self:
        """As `reads_where`, but the articles keep the ages that the other reads have settled."""
        news = self.reads_where(is_kept)
        if not self.has_clock:
            return news
        published = np.where(self.clock.is_withheld, self.articles.scheduled, self.clock.came_out)
        return replace(news, articles=self.articles.dated(published))

    def newest(self, count: int) -> Self:
        """Only about the newest `count` reads. The articles keep their ages."""
        if not self.has_clock or len(self.reads.items) <= count:
            return self
        seconds = self.clock.seconds
        return self.reads_where_keeping_ages(seconds >= np.sort(seconds)[-count])

    def split(self, share: float = 0.1, max_targets: int | None = None, after: int | None = None) -> Split[Self]:
        """Holds out the newest reads, or under the paper's protocol each reader's last.

        Args:
            share: of the reads that are held out.
            max_targets: the most reads that are held out.
            after: if given, the share is of the reads later than this time, in microseconds.
        """
        validation = self.with_context(splitting.training_counts(self.reads, self.protocol, share, max_targets, after))
        train = self.with_reads(validation.earlier().reads.without_empty())
        return Split(train, validation)

    def divided(self, newest_targets: int) -> Split[Self]:
        """The older reads; and all the reads, with about the newest so many as targets."""
        newest = self.with_context(splitting.counts_before_newest(self.reads, self.clock, newest_targets))
        return Split(newest.earlier(), newest)

    def judgeable_reads(self) -> np.ndarray:
        """The places of the targets that its protocol can rank."""
        return splitting.judgeable_reads(self.reads, self.clock, self.protocol)

    def check_judgeable(self) -> None:
        if not len(self.judgeable_reads()):
            raise InputError(
                "there is no read to evaluate on: none is of a live article by a reader with a history. "
                "Give a longer log, raise data.live_hours, or set data.protocol to 'paper'."
            )

    def check_same_kind_of_time(self, other: "News") -> None:
        if self.has_clock != other.has_clock:
            raise InputError("only one of the two logs of reads has real times. Give both the same kind of time.")

    def continued(self, later: "News") -> Self:
        """These reads as context, and each reader's `later` reads of the same articles as targets."""
        self.check_same_kind_of_time(later)
        context = self.with_context(self.reads.lengths).reads
        targets = later.with_articles(self.articles).all_as_targets().reads
        return self.of(context.followed_by(targets).joined_by_user(), self.articles, self.settings)

    def histories(self, ends: np.ndarray, lengths: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
        """The newest `width` of the `lengths` [rows] reads that come before each of the places `ends` [rows].

        Returns:
            Their articles, with UNKNOWN in front, and their seconds. Both are [rows, width].
        """
        steps_back = np.arange(width, 0, -1)
        places = np.maximum(ends[:, None] - steps_back, 0)
        articles = np.where(steps_back <= lengths[:, None], self.reads.items[places], UNKNOWN)
        return articles, self.clock.seconds[places]

    def has_read(self, reads: np.ndarray, articles: np.ndarray) -> np.ndarray:
        """Whether the reader had read each of `articles` [rows, any], by the end of each of `reads` [rows]."""
        keys, places = self._reads_by_reader_and_article
        asked = self.reads.owners[reads, None] * len(self.articles) + articles
        found = np.minimum(np.searchsorted(keys, asked), len(keys) - 1)
        return (keys[found] == asked) & (places[found] <= reads[:, None]) & (articles != UNKNOWN)

    @cached_property
    def _reads_by_reader_and_article(self) -> tuple[np.ndarray, np.ndarray]:
        return np.unique(self.reads.owners * len(self.articles) + self.reads.items, return_index=True)
