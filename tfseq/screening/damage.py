"""The kinds of damage, each judged against what is usual for the site."""

from collections.abc import Callable

import numpy as np

from tfseq.screening import signs
from tfseq.screening.stretch import (
    ERRORS_FOR_A_RISE,
    ERRORS_FOR_A_SAY,
    LEAST_CASES,
    MEASURED_EVENTS,
    TOP_COUNTS,
    Stretch,
)

# In a rush, what is expected of a sign must be this many standard errors above none.
_ERRORS_FOR_A_SAY_IN_A_RUSH = 4
# Shuffled clicks never lie so many standard errors below none, and seldom so many above.
_ERRORS_FROM_NONE = 5
_ERRORS_BY_CHANCE = 2.5
# A step is orderly if both its clicks are outside a rush, and so are those of a step that bears it out.
_CLICKS_BEHIND_ORDER = 3
# Shares of a sign's usual value.
_LEAST_CONTINUITY = 0.15
_LEAST_FAMILIARITY = 0.03
_LEAST_CATALOGUED = 0.5
_LEAST_EXPECTED_SHARE = 0.001
# Shares of the clicks.
_LEAST_DOMINANCE = 0.9
_MOST_DOUBLING = 0.25
_LEAST_COPIED = 0.8
# Above this, the rest are too few to measure a rush by.
_MOST_USUAL_TOP_SHARE = 0.8


def damage_of(stretch: Stretch) -> str | None:
    """What is wrong with the events, in words, or None if nothing is."""
    checks: tuple[Callable[[Stretch], str | None], ...] = (
        _unknown_articles,
        _unknown_ids,
        _one_item,
        _doubled_clicks,
        _shuffled_items,
        _exchanged_ids,
    )
    return next(filter(None, (check(stretch) for check in checks)), None)


def _unknown_articles(stretch: Stretch) -> str | None:
    if not stretch.has_lost("catalogued", _LEAST_CATALOGUED):
        return None
    now = stretch.signs["catalogued"].value
    usual = stretch.usual["catalogued"].value
    return f"only {now:.0%} of the reads are of known articles, against {usual:.0%} usually"


def _unknown_ids(stretch: Stretch) -> str | None:
    # Of news, new ids are the rule, and the articles vouch for them.
    if stretch.site.is_catalogued is not None or "familiarity" not in stretch.signs.keys() & stretch.usual.keys():
        return None
    now = stretch.signs["familiarity"]
    usual = stretch.usual["familiarity"]
    would_be_known = usual.value * now.cases
    if now.value >= _LEAST_FAMILIARITY * usual.value or would_be_known < ERRORS_FOR_A_SAY:
        return None
    return (
        f"only {now.value:.0%} of the items are known, against {usual.value:.0%} usually, as if their ids had changed"
    )


def _doubled_clicks(stretch: Stretch) -> str | None:
    if not stretch.has_risen("doubling", _MOST_DOUBLING):
        return None
    now = max(stretch.signs["doubling"].value, 0)
    usual = max(stretch.usual["doubling"].value, 0)
    return f"{now:.0%} of the clicks repeat the click before, against {usual:.0%} usually, as if logged twice"


def _one_item(stretch: Stretch) -> str | None:
    share = stretch.signs["dominance"].value
    if share < _LEAST_DOMINANCE or not stretch.has_risen("dominance", _LEAST_DOMINANCE / 2):
        return None
    return f"{share:.0%} of the clicks are on one item, as if a placeholder had been logged"


def _shuffled_items(stretch: Stretch) -> str | None:
    # Where sessions have little in common, as on a small news site, the times of the clicks may still tell.
    name = "coherence" if stretch.has_a_say("coherence") else "timeliness"
    expected = _expected_share(stretch, name)
    if not stretch.has_a_say(name, _ERRORS_FOR_A_SAY_IN_A_RUSH / expected):
        return None
    bar = expected * stretch.site.suspect_share
    # Few shuffled clicks reach the bar by chance, so for them it is higher.
    by_chance = _ERRORS_BY_CHANCE * stretch.signs[name].error / stretch.usual[name].value
    if not stretch.has_lost(name, float(np.clip(by_chance, bar, 2 * bar))):
        return None
    if _has_other_order(stretch, name):
        return None
    share = stretch.share_of_usual(name)
    return f"the clicks predict each other {share:.0%} as well as usual, as if their items were mixed up"


def _expected_share(stretch: Stretch, name: str) -> float:
    """Of a sign's usual value, in sound events. In a sale, a rush on a few items hides the order among the rest."""
    outside_a_rush = (1 - _rush_share(stretch)) ** _CLICKS_BEHIND_ORDER
    shares = [outside_a_rush]
    # Shuffled items lose all their timeliness, and shuffled sessions none of it.
    timeliness = stretch.signs["timeliness"]
    is_timely = stretch.has_a_say("timeliness") and timeliness.value > ERRORS_FOR_A_RISE * timeliness.error
    if name != "timeliness" and is_timely:
        shares.append(stretch.share_of_usual("timeliness") ** 2)
    # A part is damaged only if it stands out from its day, half of which may be damaged too.
    if stretch.whole and stretch.whole.has_a_say(name):
        shares.append(2 * stretch.whole.share_of_usual(name) * outside_a_rush)
    return max(min(shares), _LEAST_EXPECTED_SHARE)


def _has_other_order(stretch: Stretch, lost_name: str) -> bool:
    """A sign can fall by itself on a sparse log. Shuffling takes every sign to none, and no further."""
    lost = stretch.signs[lost_name]
    if lost.value < -_ERRORS_FROM_NONE * lost.error:
        return True
    if not stretch.has_a_say("continuity", _ERRORS_BY_CHANCE):
        return False
    continuity = stretch.signs["continuity"]
    is_beyond_chance = continuity.value > _ERRORS_BY_CHANCE * continuity.error
    return is_beyond_chance and stretch.share_of_usual("continuity") >= _LEAST_CONTINUITY


def _rush_share(stretch: Stretch) -> float:
    """The share of the clicks that a few items, or surging ones, have taken from the others. Shuffling takes none."""
    now = stretch.signs
    usual = stretch.usual
    shares = [0.0]
    for name in (f"top {count}" for count in TOP_COUNTS):
        if name in usual and usual[name].value < _MOST_USUAL_TOP_SHARE:
            shares.append((now[name].value - usual[name].value) / (1 - usual[name].value))
    # Of news, most reads are always of surging articles.
    if "surge" in now and "surge" in usual and usual["surge"].value < _MOST_USUAL_TOP_SHARE:
        shares.append(now["surge"].value - usual["surge"].value)
    return max(shares)


def _exchanged_ids(stretch: Stretch) -> str | None:
    name = "continuity" if stretch.has_a_say("continuity") else "loyalty"
    if not stretch.has_lost(name, _LEAST_CONTINUITY):
        return None
    return "the known items are no longer clicked as they were, as if their ids had changed"


def copied_events(stretch: Stretch) -> str | None:
    """As `damage_of`, for a check that reads the whole past."""
    copied = signs.copying(stretch.events.sample(MEASURED_EVENTS / len(stretch.events)), stretch.past)
    if copied.cases < LEAST_CASES or copied.value < _LEAST_COPIED:
        return None
    # With few items and coarse times, runs recur by themselves.
    before = next(stretch.earlier())
    if signs.copying(before.events, before.past).value > _LEAST_COPIED / 2 or len(before.past) < len(before.events):
        return None
    return f"{copied.value:.0%} of the clicks copy earlier ones, as if old events had been given new times"
