"""Measures a stretch of events, and what is usual for the site. A sign with too few cases has no say."""

from collections.abc import Iterator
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
TOP_COUNTS = (5, 20, 50)

# Bounds on the work. More events would change no verdict.
MEASURED_EVENTS = 30_000
_PAST_EVENTS = 300_000
_EARLIER_STRETCHES = 5

LEAST_CASES = 30
# A sign has a say if its usual value would be this many standard errors above none.
ERRORS_FOR_A_SAY = 8
ERRORS_FOR_A_RISE = 3
# A past whose order is under this share of the recorded one is spoilt itself.
_LEAST_SHARE_OF_RECORDED = 0.1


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
        share = MEASURED_EVENTS / max(len(self.events), 1)
        return self.events.sample(share), self.past.sample(share).newest(_PAST_EVENTS)

    @cached_property
    def signs(self) -> Signs:
        """Each sign that can be measured on these events, by name. A long stretch is measured on a sample."""
        events, past = self._sampled
        found = {"doubling": signs.doubling(events), "dominance": signs.concentration(events, 1)}
        found |= {f"top {count}": signs.concentration(events, count) for count in TOP_COUNTS}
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
        duration = int(np.ptp(self.events.times))
        past = self.past
        gap = self.events.times.min() - past.times.max(initial=0)
        # The live model knows the past's items, which it did not when they came.
        site = replace(self.site, is_live=np.zeros_like(self.site.is_live), recorded={})
        for _ in range(_EARLIER_STRETCHES):
            if not len(past):
                return
            start = min(past.times.max() - duration, past.newest(len(self.events)).times.min())
            events = past.take(past.times >= start)
            past = past.take(past.times < start)
            share = len(self.events) / len(events)
            yield Stretch(events.sample(share), past.take(past.times <= events.times.min() - gap), site)

    def has_a_say(self, name: str, errors: float = ERRORS_FOR_A_SAY) -> bool:
        """Whether there are enough cases to put this sign's usual value so many standard errors above none."""
        if name not in self.signs or name not in self.usual:
            return False
        sign = self.signs[name]
        usual = self.usual[name]
        if min(sign.cases, usual.cases) < LEAST_CASES:
            return False
        error = replace(sign, spread=max(sign.spread, usual.spread)).error
        return usual.value >= errors * error

    def share_of_usual(self, name: str) -> float:
        """This sign's value over its usual one, and at least 0. Ask `has_a_say` first."""
        return max(self.signs[name].value / self.usual[name].value, 0.0)

    def has_lost(self, name: str, share: float) -> bool:
        """Whether this sign has fallen under that share of its usual value."""
        return self.has_a_say(name) and self.share_of_usual(name) < share

    def has_risen(self, name: str, amount: float) -> bool:
        """Whether this sign exceeds its usual value by more than `amount`, and by more than chance explains."""
        if name not in self.signs or name not in self.usual:
            return False
        sign = self.signs[name]
        usual = self.usual[name]
        rise = sign.value - usual.value
        return min(sign.cases, usual.cases) >= LEAST_CASES and rise > max(amount, ERRORS_FOR_A_RISE * sign.error)


def usual_signs(events: Trail, site: Site) -> Signs:
    """For the record: what is usual for a day of these events, or for half of them if they cover less."""
    start = max(events.times.max() - DAY, np.median(events.times))
    is_newest = events.times >= start
    newest = Stretch(events.take(is_newest), events.take(~is_newest), site)
    return newest.signs | newest.usual


def _median(measured: list[Sign]) -> Sign:
    value, spread, cases = np.median([[sign.value, sign.spread, sign.cases] for sign in measured], axis=0)
    return Sign(float(value), float(spread), int(cases))
