"""Which reads a protocol holds out, and which of those can judge a model."""

import numpy as np

from tfseq.data.log import check_share, cut_time
from tfseq.data.news.clock import Clock
from tfseq.data.sessions import Sessions
from tfseq.errors import InputError

# The paper tests on readers with more than 10 reads. If under this share are such, any with a history will do.
_PAPER_LEAST_READS = 11
_PAPER_LEAST_READER_SHARE = 0.1


def training_counts(
    reads: Sessions, protocol: str, share: float, max_targets: int | None, after: int | None
) -> np.ndarray:
    """[readers] how many of each one's reads come before those that are held out. See `News.split`."""
    check_share(share)
    if protocol == "paper":
        is_tested = reads.lengths >= _PAPER_LEAST_READS
        if is_tested.mean() < _PAPER_LEAST_READER_SHARE:
            is_tested = reads.lengths > 1
        counts = reads.lengths - is_tested
    elif reads.times is not None and reads.has_clock:
        counts = reads.filter_events(reads.times < cut_time(reads.times, share, max_targets, after)).lengths
    else:
        raise InputError("the live protocol needs real times, and this log has none. Remove data.protocol.")

    can_train = (counts > 1).any()
    can_validate = (reads.lengths > np.maximum(counts, 1)).any()
    if not (can_train and can_validate):
        raise InputError(
            f"the {len(reads.items):,} reads cannot be split into some to train on and later ones to validate on: "
            "too few readers have read several articles. Give a longer log, or check data.columns."
        )
    return counts


def counts_before_newest(reads: Sessions, clock: Clock, newest_reads: int) -> np.ndarray:
    """[readers] how many of each one's reads come before about the `newest_reads` of all."""
    cut = np.sort(clock.seconds)[max(len(reads.items) - newest_reads, 0)]
    return reads.filter_events(clock.seconds < cut).lengths


def judgeable_reads(reads: Sessions, clock: Clock, protocol: str) -> np.ndarray:
    """The places of the targets that have a history, and under the live protocol are of a live article."""
    places = reads.target_events()
    places = places[reads.positions[places] > 0]
    if protocol != "live":
        return places
    ages = clock.seconds[places] - clock.born[reads.items[places]]
    return places[(ages > 0) & (ages <= clock.live_seconds)]
