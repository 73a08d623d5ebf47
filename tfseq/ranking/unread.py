"""Gives the articles that nobody has read yet the share of the places that such articles earn.

A model scores each alone, and a list takes the best. So a dozen that each look likely would fill every list.
"""

from collections.abc import Callable

import numpy as np

from tfseq.data.news import News

# The share is of so many places.
TOP_PLACES = 10
# However few they are, each is on average in at most this share of the lists.
_MOST_REACH = 0.25
_SAMPLED_READERS = 200

# From a mask of articles to each sampled reader's best scores among them, [readers, TOP_PLACES]. They descend, and
# end in minus infinity where there are too few.
BestScores = Callable[[np.ndarray], np.ndarray]


def sampled_histories(news: News, width: int) -> np.ndarray:
    """[readers, width] of those who read last, with UNKNOWN in front. Without a clock, any readers will do."""
    reads = news.reads.without_empty()
    ends = reads.offsets[1:]
    last_seconds = news.clock.seconds[ends - 1] if news.has_clock else np.zeros(len(ends))
    # By their fingerprints next, so that the order in which readers are stored changes nothing.
    chosen = np.lexsort((reads.fingerprints(), last_seconds))[-_SAMPLED_READERS:]
    return news.histories(ends[chosen], reads.lengths[chosen], width)[0]


def unread_offsets(news: News, best_scores: BestScores) -> np.ndarray:
    """[articles] what to add to each one's score: 0 unless it is live and unread."""
    offsets = np.zeros(len(news.ids), np.float32)
    is_unread = news.is_unread_and_live()
    if not is_unread.any():
        return offsets
    rivals = best_scores(news.clock.is_live_now() & ~is_unread)
    has_age = np.isfinite(news.clock.born)
    # Without a clock the model cannot have learnt what being new is worth, so there it may be lifted too.
    most_for_new = 0.0 if news.has_clock else np.inf
    for is_member, most in ((is_unread & has_age, most_for_new), (is_unread & ~has_age, 0.0)):
        if is_member.any():
            places = min(TOP_PLACES * news.clock.early_share, _MOST_REACH * is_member.sum())
            offsets[is_member] = min(offset_for(places, best_scores(is_member), rivals), most)
    return offsets


def offset_for(places: float, own: np.ndarray, rivals: np.ndarray) -> float:
    """What to add to the `own` scores, so that they take so many of a reader's top places from `rivals` on average."""
    # The best of `own` gets in by passing the last of the rivals, the second by passing the last but one, and so on.
    to_pass = rivals[:, ::-1]
    is_contest = np.isfinite(own) & np.isfinite(to_pass)
    if not is_contest.any():
        return 0.0
    hurdles = to_pass[is_contest] - own[is_contest]
    return float(np.quantile(hurdles, min(places * len(own) / len(hurdles), 1.0)))
