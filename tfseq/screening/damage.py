"""The kinds of damage, each judged against what is usual for the site. A sign with too few cases gives no verdict."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tfseq.data.times import DAY
from tfseq.screening import signs
from tfseq.screening.signs import Sign
from tfseq.screening.trail import Trail

Signs = dict[str, Sign]

# These grow with the number of events.
_SIGNS_OF_ORDER = {"coherence": signs.coherence, "timeliness": signs.timeliness}
# The shares of so many of the most clicked items show a rush.
_TOP_COUNTS = (5, 20, 50)

# Bounds on the work. More events would change no verdict.
_MEASURED_EVENTS = 30_000
_PAST_EVENTS = 300_000
_EARLIER_STRETCHES = 5

_LEAST_CASES = 30
# A sign has a say if its usual value would be this many standard errors above none.
_ERRORS_FOR_A_SAY = 8
_ERRORS_FOR_A_SAY_IN_A_RUSH = 4
_ERRORS_FOR_A_RISE = 3
_ERRORS_FROM_NONE = 5
_ERRORS_BY_CHANCE = 2.5
# A step is orderly if both its clicks are outside a rush, and so are those of a step that bears it out.
_CLICKS_BEHIND_ORDER = 3
# Shares of a sign's usual value.
_LEAST_CONTINUITY = 0.15
_LEAST_FAMILIARITY = 0.03
_LEAST_CATALOGUED = 0.5
_LEAST_EXPECTED_SHARE = 0.001
_LEAST_SHARE_OF_RECORDED = 0.1
# Shares of the clicks.
_LEAST_DOMINANCE = 0.9
_MOST_DOUBLING = 0.25
_LEAST_COPIED = 0.8
# Above this, the rest are too few to measure a rush by.
_MOST_USUAL_TOP_SHARE = 0.8


@dataclass(frozen=True)
class Site:
    """What is known apart from the events. Arrays are [items]."""

    is_live: np.ndarray  # whether the live model knows it
    is_catalogued: np.ndarray | None  # for news, whether there is such an article
    recorded: Signs  # what was usual for the live model's log
    suspect_share: float


@dataclass(frozen=True, eq=False)
class Stretch:
    """The events of some span of time, with the sound ones that came before them."""

    events: Trail
    past: Trail
    site: Site
    whole: "Stretch | None" = None  # the day of which this is a part

    @cached_property
    def _sampled(self) -> tuple[Trail, Trail]:
        share = _MEASURED_EVENTS / max(len(self.events), 1)
        return self.events.sample(share), self.past.sample(share).newest(_PAST_EVENTS)

    @cached_property
    def signs(self) -> Signs:
        events, past = self._sampled
        found = {"doubling": signs.doubling(events), "dominance": signs.concentration(events, 1)}
        found |= {f"top {count}": signs.concentration(events, count) for count in _TOP_COUNTS}
        found |= {name: measure(events) for name, measure in _SIGNS_OF_ORDER.items()}
        if self.site.is_catalogued is not None:
            found["catalogued"] = signs.share_of(self.site.is_catalogued[events.items])
        if len(past):
            found["continuity"] = signs.continuity(events, past)
            found["loyalty"] = signs.loyalty(events, past)
            found["surge"] = signs.share_of(signs.is_surging(events, past))
        is_known = self.site.is_live.copy()
        is_known[self.past.items] = True
        if is_known.any() or self.site.recorded:
            found["familiarity"] = signs.share_of(is_known[np.unique(events.items)])
        return found

    @cached_property
    def usual(self) -> Signs:
        """The median of each sign on like stretches of the past. Where the log holds too little, the recorded one."""
        measured = [stretch.signs for stretch in self.earlier()]
        names = {name for each in measured for name in each}
        from_log = {name: _median([each[name] for each in measured if name in each]) for name in names}
        # More events have more in common, so what was recorded for many more cannot be asked of these.
        recorded = {
            name: sign
            for name, sign in self.site.recorded.items()
            if name not in _SIGNS_OF_ORDER or self.signs[name].cases >= sign.cases / 2
        }
        if len(self.past) < len(self.events) / 2:
            return from_log | recorded
        # A past that has lost its own order is no measure of the new events.
        unspoilt = {
            name: recorded[name]
            for name in _SIGNS_OF_ORDER.keys() & recorded.keys() & from_log.keys()
            if from_log[name].value < _LEAST_SHARE_OF_RECORDED * recorded[name].value
        }
        return recorded | from_log | unspoilt

    def earlier(self) -> Iterator["Stretch"]:
        """Stretches of the past that are as long as this one, with as many events. The newest comes first.

        Each lies as far from its own past, too. Where items go out of date, a day that was left out lowers some signs.
        """
        duration, past = int(np.ptp(self.events.times)), self.past
        gap = self.events.times.min() - past.times.max(initial=0)
        # The live model knows the past's items, which it did not when they came.
        site = replace(self.site, is_live=np.zeros_like(self.site.is_live), recorded={})
        for _ in range(_EARLIER_STRETCHES):
            if not len(past):
                return
            start = min(past.times.max() - duration, past.newest(len(self.events)).times.min())
            events, past = past.take(past.times >= start), past.take(past.times < start)
            share = len(self.events) / len(events)
            yield Stretch(events.sample(share), past.take(past.times <= events.times.min() - gap), site)

    def has_a_say(self, name: str, errors: float = _ERRORS_FOR_A_SAY) -> bool:
        """Whether there are enough cases to put this sign's usual value so many standard errors above none."""
        if name not in self.signs or name not in self.usual:
            return False
        sign, usual = self.signs[name], self.usual[name]
        if min(sign.cases, usual.cases) < _LEAST_CASES:
            return False
        error = replace(sign, spread=max(sign.spread, usual.spread)).error
        return usual.value >= errors * error

    def share_of_usual(self, name: str) -> float:
        return max(self.signs[name].value / self.usual[name].value, 0.0)

    def has_lost(self, name: str, share: float) -> bool:
        """Whether this sign has fallen under that share of its usual value."""
        return self.has_a_say(name) and self.share_of_usual(name) < share

    def has_risen(self, name: str, amount: float) -> bool:
        if name not in self.signs or name not in self.usual:
            return False
        sign, usual = self.signs[name], self.usual[name]
        rise = sign.value - usual.value
        return min(sign.cases, usual.cases) >= _LEAST_CASES and rise > max(amount, _ERRORS_FOR_A_RISE * sign.error)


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


def usual_signs(events: Trail, site: Site) -> Signs:
    """For the record: what is usual for a day of these events, or for half of them if they cover less."""
    start = max(events.times.max() - DAY, np.median(events.times))
    is_newest = events.times >= start
    newest = Stretch(events.take(is_newest), events.take(~is_newest), site)
    return newest.signs | newest.usual


def _unknown_articles(stretch: Stretch) -> str | None:
    if not stretch.has_lost("catalogued", _LEAST_CATALOGUED):
        return None
    now, usual = stretch.signs["catalogued"].value, stretch.usual["catalogued"].value
    return f"only {now:.0%} of the reads are of known articles, against {usual:.0%} usually"


def _unknown_ids(stretch: Stretch) -> str | None:
    # Of news, new ids are the rule, and the articles vouch for them.
    if stretch.site.is_catalogued is not None or "familiarity" not in stretch.signs.keys() & stretch.usual.keys():
        return None
    now, usual = stretch.signs["familiarity"], stretch.usual["familiarity"]
    would_be_known = usual.value * now.cases
    if now.value >= _LEAST_FAMILIARITY * usual.value or would_be_known < _ERRORS_FOR_A_SAY:
        return None
    return (
        f"only {now.value:.0%} of the items are known, against {usual.value:.0%} usually, as if their ids had changed"
    )


def _doubled_clicks(stretch: Stretch) -> str | None:
    if not stretch.has_risen("doubling", _MOST_DOUBLING):
        return None
    now, usual = (max(each["doubling"].value, 0) for each in (stretch.signs, stretch.usual))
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
    is_timely = stretch.has_a_say("timeliness") and timeliness.value > _ERRORS_FOR_A_RISE * timeliness.error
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
    now, usual, shares = stretch.signs, stretch.usual, [0.0]
    for name in (f"top {count}" for count in _TOP_COUNTS):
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
    copied = signs.copying(stretch.events.sample(_MEASURED_EVENTS / len(stretch.events)), stretch.past)
    if copied.cases < _LEAST_CASES or copied.value < _LEAST_COPIED:
        return None
    # With few items and coarse times, runs recur by themselves.
    before = next(stretch.earlier())
    if signs.copying(before.events, before.past).value > _LEAST_COPIED / 2 or len(before.past) < len(before.events):
        return None
    return f"{copied.value:.0%} of the clicks copy earlier ones, as if old events had been given new times"


def _median(measured: list[Sign]) -> Sign:
    value, spread, cases = np.median([[sign.value, sign.spread, sign.cases] for sign in measured], axis=0)
    return Sign(float(value), float(spread), int(cases))
