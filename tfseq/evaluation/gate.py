"""Decides whether a model may be served. Each check returns its objections; none means a pass."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tfseq.evaluation.figures import Evaluation
from tfseq.support.listing import listing

if TYPE_CHECKING:
    from tfseq.data.catalogue import CatalogueFacts
    from tfseq.evaluation.ranks import Ranks

# Figures this close are equal: Evaluator sums float32 in another order than we do.
ROUNDING = 1e-6
# A verdict on fewer means nothing.
LEAST_CASES = 100
# A model is worse than another if it falls so many standard errors short, and better than its baseline if so far ahead.
_ERRORS_FOR_A_DROP = 3
_ERRORS_FOR_A_LIFT = 2
# Of what the live version recommends from. A news site's quiet weekend stays above it.
_LEAST_OFFERED_SHARE = 1 / 3


class Recorded(NamedTuple):
    mrr: float
    predictions: int


def lift_objections(judged: Evaluation, min_lift: float) -> list[str]:
    """On clicks that it has not seen, the model must beat a list of the most clicked or the trending items."""
    lift = judged.figures["model"]["mrr"] - judged.figures[judged.baseline]["mrr"]
    return [] if lift >= min_lift + ROUNDING else [explain_low_lift(judged, min_lift)]


def lift_allowance(ranks: "Ranks") -> float:
    """How far the lift may fall short by chance. Only a model that is measured beside the live one gets any.

    A stale model would otherwise stay for as long as the baseline has lucky days.
    """
    return _ERRORS_FOR_A_DROP * _error_of(lead_over_baseline(ranks)) if "live" in ranks.ranks else 0.0


def explain_low_lift(judged: Evaluation, min_lift: float) -> str:
    model = judged.figures["model"]["mrr"]
    baseline = judged.figures[judged.baseline]["mrr"]
    return (
        f"its MRR@{judged.cutoff} on the newest {judged.words.clicks} is {model:.4f}, and must be above "
        f"{baseline + min_lift:.4f}: that of {judged.baseline} plus gate.min_lift. Check with `tfseq inspect` that "
        "the log is read as you mean it, train on more events, or lower gate.min_lift"
    )


def final_objections(ranks: "Ranks") -> list[str]:
    """Learning from the validation slice must not have made "final" worse than "model" on it, beyond chance."""
    before = ranks.gains("model")["mrr"]
    after = ranks.gains("final")["mrr"]
    if not _is_negative(after - before):
        return []
    return [
        f"learning from the newest {ranks.words.clicks} lowered its MRR@{ranks.cutoff} on them from "
        f"{before.mean():.4f} to {after.mean():.4f}. Lower model.learning_rate"
    ]


def live_objections(ranks: "Ranks", recorded: Recorded | None, max_drop: float) -> list[str]:
    """The model must be no worse than "live" on the same clicks, or else than the live model's recorded figure."""
    own = ranks.gains("model")["mrr"]
    if "live" in ranks.ranks:
        live = ranks.gains("live")["mrr"]
        is_worse = _is_negative(own - (1 - max_drop) * live)
        bar = f"the live model's {live.mean():.4f} on them"
    elif recorded:
        is_worse = _is_negative(own - (1 - max_drop) * recorded.mrr, recorded.predictions)
        bar = f"the {recorded.mrr:.4f} recorded for the live model"
    else:
        return []
    if not is_worse:
        return []
    advice = "Undo the change to the settings or the log, set upkeep.warm_start to false, or raise gate.max_drop"
    return [f"its MRR@{ranks.cutoff} on the newest {ranks.words.clicks} is {own.mean():.4f}, below {bar}. {advice}"]


def evidence_objections(ranks: "Ranks", min_lift: float, has_rival: bool) -> list[str]:
    """There must be enough cases. A model with no rival but its baseline must also beat that beyond chance."""
    if min_lift < 0:
        return []
    advice = "Train on more events, or set gate.min_lift below 0 to serve an unproven model"
    if len(ranks) < LEAST_CASES:
        return [
            f"it could be judged on only {len(ranks)} {ranks.words.clicks}, and a verdict needs {LEAST_CASES}. {advice}"
        ]
    lead = lead_over_baseline(ranks)
    # Without any lead, `lift_objections` speaks.
    if has_rival or not ROUNDING <= lead.mean() < _ERRORS_FOR_A_LIFT * _error_of(lead):
        return []
    own = ranks.gains("model")["mrr"]
    baseline = ranks.gains(ranks.baseline)["mrr"]
    return [
        f"its MRR@{ranks.cutoff} on the newest {len(ranks):,} {ranks.words.clicks} is {own.mean():.4f} against "
        f"{baseline.mean():.4f} for {ranks.baseline}, and so small a lead may be chance. {advice}"
    ]


def shrink_objections(offered: int, live_offered: int) -> list[str]:
    """The items that a version recommends from must not be far fewer than the live version's."""
    if offered >= _LEAST_OFFERED_SHARE * live_offered:
        return []
    return [
        f"it would recommend from only {offered:,} items, and the live version does from {live_offered:,}. "
        "If that is right, run once with --set gate.accept_events=true"
    ]


def catalogue_objections(new: "CatalogueFacts | None", live: "CatalogueFacts | None") -> list[str]:
    """A broken feed must not empty the lists of the requests that have rules, or make them fail."""
    if new is None or live is None:
        return []
    advice = "Check data.items. If it is right, run once with --set gate.accept_events=true"
    if new.rows < _LEAST_OFFERED_SHARE * live.rows:
        return [f"its catalogue has only {new.rows:,} rows, and the live version's has {live.rows:,}. {advice}"]
    lost = [name for name in live.filled_columns if name not in new.filled_columns]
    if lost:
        return [f"its catalogue has nothing in {listing(lost)}, which requests may have rules on. {advice}"]
    return []


def lead_over_baseline(ranks: "Ranks") -> np.ndarray:
    """[targets] the model's reciprocal rank less the baseline's."""
    return ranks.gains("model")["mrr"] - ranks.gains(ranks.baseline)["mrr"]


def _error_of(differences: np.ndarray) -> float:
    """The standard error of their mean."""
    return float(differences.std() / len(differences) ** 0.5)


def _is_negative(differences: np.ndarray, other_count: float = np.inf) -> bool:
    """Beyond chance. One side may be a figure from another sample of `other_count`, which is taken to vary as much."""
    error = differences.std() * (1 / len(differences) + 1 / other_count) ** 0.5
    return bool(differences.mean() < -_ERRORS_FOR_A_DROP * error)
