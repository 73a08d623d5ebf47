"""Decides whether a model may be served. Each check returns its objections; none means a pass."""

import numpy as np

from tfseq.evaluation.figures import Evaluation
from tfseq.evaluation.ranks import Ranks

# Figures this close are equal: Evaluator sums float32 in another order than we do.
ROUNDING = 1e-6
_STANDARD_ERRORS = 3
# New events are screened in parts, so that a bad day cannot hide among good ones.
_SCREENED_PARTS, _LEAST_PART = 4, 1000
# The spread of fewer says nothing about chance.
_LEAST_SCREENED = 50

Recorded = tuple[float, int]  # an MRR, and over how many predictions


def lift_objections(judged: Evaluation, min_lift: float) -> list[str]:
    """On clicks that it has not seen, the model must beat a list of the most clicked or the trending items."""
    lift = judged.figures["model"]["mrr"] - judged.figures[judged.baseline]["mrr"]
    return [] if lift >= min_lift + ROUNDING else [explain_low_lift(judged, min_lift)]


def explain_low_lift(judged: Evaluation, min_lift: float) -> str:
    model, baseline = (judged.figures[name]["mrr"] for name in ("model", judged.baseline))
    return (
        f"its MRR@{judged.cutoff} on the newest clicks is {model:.4f}, and must be above {baseline + min_lift:.4f}: "
        f"that of {judged.baseline} plus gate.min_lift. Check with `tfseq inspect` that the log "
        "is read as you mean it, train on more events, or lower gate.min_lift"
    )


def final_objections(ranks: Ranks) -> list[str]:
    """Learning from the validation slice must not have made "final" worse than "model" on it, beyond chance."""
    after, before = (ranks.gains(name)["mrr"] for name in ("final", "model"))
    if not _is_negative(after - before):
        return []
    return [
        f"learning from the newest clicks lowered its MRR@{ranks.cutoff} on them from {before.mean():.4f} to "
        f"{after.mean():.4f}. Lower model.learning_rate"
    ]


def live_objections(ranks: Ranks, recorded: Recorded | None, max_drop: float) -> list[str]:
    """The model must be no worse than "live" on the same clicks, or else than the live model's recorded figure."""
    own = ranks.gains("model")["mrr"]
    if "live" in ranks.ranks:
        live = ranks.gains("live")["mrr"]
        is_worse, bar = _is_negative(own - (1 - max_drop) * live), f"the live model's {live.mean():.4f} on them"
    elif recorded:
        is_worse = _is_negative(own - (1 - max_drop) * recorded[0], recorded[1])
        bar = f"the {recorded[0]:.4f} recorded for the live model"
    else:
        return []
    advice = "Undo the change to the settings or the log, set upkeep.warm_start to false, or raise gate.max_drop"
    return [f"its MRR@{ranks.cutoff} on the newest clicks is {own.mean():.4f}, below {bar}. {advice}"] * is_worse


def suspicions(live: Ranks, recorded: Recorded, share: float, is_unseen: bool) -> list[str]:
    """Whether the live model does far worse on these events than it has recorded, or on unseen ones far better."""
    (figure, count), gains = recorded, live.gains("model")["mrr"]
    if len(gains) < _LEAST_SCREENED:
        return []
    for part in np.array_split(gains, np.clip(len(gains) // _LEAST_PART, 1, _SCREENED_PARTS)):
        found = f"the live model's MRR@{live.cutoff} on some of them is {part.mean():.4f}, against {figure:.4f} before"
        if _is_negative(part - share * figure, count):
            return [f"{found}, as if their items were mixed up or their ids had changed"]
        if is_unseen and _is_negative(figure - share * part, count):
            return [f"{found}, as if it had learnt from them already"]
    return []


def _is_negative(differences: np.ndarray, other_count: float = np.inf) -> bool:
    """Beyond chance. One side may be a figure from another sample of `other_count`, which is taken to vary as much."""
    return bool(
        differences.mean() < -_STANDARD_ERRORS * differences.std() * (1 / len(differences) + 1 / other_count) ** 0.5
    )
