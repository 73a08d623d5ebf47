"""Decides whether a model may be served. Each check returns its objections; none means a pass."""

import numpy as np
import tensorflow as tf

from tfseq.evaluation.figures import Evaluation
from tfseq.ranking import Ranker

# Figures this close are equal: Evaluator sums float32 in another order than we do.
ROUNDING = 1e-6


def lift_objections(judged: Evaluation, min_lift: float) -> list[str]:
    """On clicks that it has not seen, the model must beat a list of the most clicked items."""
    lift = judged.figures["model"]["mrr"] - judged.figures["popularity"]["mrr"]
    return [] if lift >= min_lift + ROUNDING else [explain_low_lift(judged, min_lift)]


def explain_low_lift(judged: Evaluation, min_lift: float) -> str:
    model, popularity = (judged.figures[name]["mrr"] for name in ("model", "popularity"))
    needed = popularity + min_lift
    return (
        f"its MRR@{judged.cutoff} on the newest clicks is {model:.4f}, and must be above {needed:.4f}: "
        "that of the most clicked items plus gate.min_lift. Check with `tfseq inspect` that the log "
        "is read as you mean it, train on more events, or lower gate.min_lift"
    )


def final_objections(final: Evaluation, judged: Evaluation) -> list[str]:
    """Learning from the validation slice must not have made the model worse on that very slice."""
    after, before = (evaluation.figures["model"]["mrr"] for evaluation in (final, judged))
    if after >= before - ROUNDING:
        return []
    return [
        f"learning from the newest clicks lowered its MRR@{final.cutoff} on them from {before:.4f} to "
        f"{after:.4f}. Lower model.learning_rate"
    ]


def export_objections(exported: Ranker) -> list[str]:
    """The loaded export must have finite weights, and answer through both serving signatures."""
    if not all(np.isfinite(weight).all() for weight in exported.weights if weight.dtype.is_floating):
        return ["its weights are not all finite. Lower model.learning_rate"]
    history = tf.stack([exported.ids[0], ""])
    unused = tf.constant(["", ""])
    answers = [
        exported.signatures["serving_default"](history=history),
        exported.signatures["recommend"](history=history, exclude=unused, candidates=unused, k=tf.constant([1, 1])),
    ]
    if any(
        (answer["items"][:, 0].numpy() == b"").any() or not np.isfinite(answer["scores"]).all() for answer in answers
    ):
        return ["its export gives no recommendation, or scores that are not finite. Lower model.learning_rate"]
    return []
