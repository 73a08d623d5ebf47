"""Decides whether a model may be served. Each check returns its objections; none means a pass."""

from tfseq.evaluation.figures import Evaluation
from tfseq.evaluation.ranks import Ranks

# Figures this close are equal: Evaluator sums float32 in another order than we do.
ROUNDING = 1e-6
_STANDARD_ERRORS = 3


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
    change = after - before
    if change.mean() >= -_STANDARD_ERRORS * change.std() / len(change) ** 0.5:
        return []
    return [
        f"learning from the newest clicks lowered its MRR@{ranks.cutoff} on them from {before.mean():.4f} to "
        f"{after.mean():.4f}. Lower model.learning_rate"
    ]
