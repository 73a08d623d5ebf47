"""Which events of some sessions a model is judged on. No TensorFlow."""

import numpy as np

from tfseq.data.sessions import Sessions

# If fewer of the targets lie inside a visit, as in a log of orders, those that open one are judged too.
_LEAST_SHARE_INSIDE_VISITS = 0.1


def judged_targets(sessions: Sessions, goal: str | None = None) -> np.ndarray:
    """The places of the targets that the headline figures are of: those of the type `goal`, or those inside a visit."""
    targets = answerable_targets(sessions)
    if goal is not None:
        if sessions.types is None or goal not in sessions.type_names:
            return targets[:0]
        return targets[sessions.types[targets] == sessions.type_names.index(goal)]
    is_inside = ~opens_visit(sessions, targets)
    return targets[is_inside] if is_inside.sum() >= _LEAST_SHARE_INSIDE_VISITS * len(targets) else targets


def answerable_targets(sessions: Sessions) -> np.ndarray:
    """The lines of a history's first basket have nothing before them."""
    targets = sessions.target_events()
    return targets[sessions.positions[sessions.basket_starts()[targets]] > 0]


def opens_visit(sessions: Sessions, targets: np.ndarray) -> np.ndarray:
    return sessions.basket_starts()[targets] <= sessions.visit_starts()[targets]
