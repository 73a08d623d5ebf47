"""The next-click protocol: ask for a list after each click of a session, and find the true next item in it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tfseq.data.event_types import commonest_types
from tfseq.data.indices import UNKNOWN, indices_in
from tfseq.data.sessions import Sessions
from tfseq.errors import InputError
from tfseq.evaluation.asking import Question, ask, ids_of
from tfseq.evaluation.figures import COLD_ITEMS, RETURNS, goal_slice
from tfseq.evaluation.ranks import Ranks
from tfseq.evaluation.targets import answerable_targets, judged_targets, opens_visit
from tfseq.ranking.ranker import Ranker
from tfseq.support.progress import Progress
from tfseq.training import metrics

NEW_ITEMS = "new to the session, history excluded"
# A slice that needs a pass of its own takes so many of the last targets.
_MOST_TARGETS_OF_A_PASS = 10_000


def replay(
    rankers: Mapping[str, Ranker], sessions: Sessions, cutoff: int, excluding: bool = False, goal: str | None = None
) -> Ranks:
    """Measures `rankers`, live or loaded from a SavedModel, beside the most clicked items that the first knows.

    Args:
        excluding: also rank the targets that are new to their session with its history excluded, in a second pass.
        goal: the event type that the headline figures are of. Left out, the next event of any type.
    """
    targets = judged_targets(sessions, goal)
    if not len(targets):
        cause = "no session has two clicks" if goal is None else f"none of the events is of the type {goal!r}"
        raise InputError(f"there is no next click to evaluate on: {cause}")
    is_new = ~sessions.is_repeat()[targets]
    passes = _further_passes(sessions, cutoff, goal)
    if excluding and is_new.any():
        passes[NEW_ITEMS] = (targets[is_new], Question(cutoff, goal, excludes_history=True))
    progress = Progress("evaluating", len(rankers) * (len(targets) + sum(len(own) for own, _ in passes.values())))

    ranks = _rank(rankers, sessions, targets, Question(cutoff, goal), progress)
    slices = _slices(ranks, rankers, sessions, targets, is_new)
    if goal is not None:
        slices[goal_slice(goal)] = ranks.where(np.ones(len(targets), bool))
    slices |= {title: _rank(rankers, sessions, own, question, progress) for title, (own, question) in passes.items()}
    return replace(ranks, slices=slices, goal=goal, owners=sessions.owners[targets])


def _further_passes(sessions: Sessions, cutoff: int, judged_goal: str | None) -> dict[str, tuple[np.ndarray, Question]]:
    """The targets and the question of each slice that the headline's pass does not hold."""
    passes = {
        goal_slice(goal): (judged_targets(sessions, goal), Question(cutoff, goal))
        for goal in commonest_types(sessions.types, sessions.type_names)
        if goal != judged_goal
    }
    targets = answerable_targets(sessions)
    passes[RETURNS] = (targets[opens_visit(sessions, targets)], Question(cutoff))
    return {title: (own[-_MOST_TARGETS_OF_A_PASS:], question) for title, (own, question) in passes.items() if len(own)}


def _slices(
    ranks: Ranks, rankers: Mapping[str, Ranker], sessions: Sessions, targets: np.ndarray, is_new: np.ndarray
) -> dict[str, Ranks]:
    first = next(iter(rankers.values()))
    log_clicks = first.popularity.numpy()
    places = ranks.ranks["popularity"]
    top_tenth = max(len(log_clicks) // 10, 1)
    is_known = places < metrics.MISSED
    # Such items come last by popularity, after all that have a click.
    is_cold = is_known & (places > np.count_nonzero(log_clicks >= 0))
    history_lengths = targets - sessions.visit_starts()[targets]
    slices = ranks.usual_slices(history_lengths, places <= top_tenth, (top_tenth < places) & is_known & ~is_cold)
    masks = {
        "repeats": ~is_new,
        "new to the session": is_new,
        COLD_ITEMS: is_cold,
        "items that the model has not seen": ~is_known,
    }
    if "live" in rankers:
        is_old = indices_in(ids_of(rankers["live"]), sessions.ids) != UNKNOWN
        masks["items new since the live model"] = is_known & ~is_old[sessions.items[targets]]
    return slices | {title: ranks.where(mask) for title, mask in masks.items()}


def _rank(
    rankers: Mapping[str, Ranker], sessions: Sessions, targets: np.ndarray, question: Question, progress: Progress
) -> Ranks:
    ranks = {}
    coverage = {}
    for name, ranker in rankers.items():
        indexed = sessions.indexed_by_ids(ids_of(ranker))
        item_count = len(indexed.ids)
        ranks[name], shown_items = ask(ranker, indexed, targets, question, progress)
        coverage[name] = shown_items / item_count
        if "popularity" not in ranks:
            popularity = ranker.popularity.numpy()
            places = item_count - np.searchsorted(np.sort(popularity), popularity)
            # The extra last entry is the one that UNKNOWN looks up.
            ranks["popularity"] = np.append(places, metrics.MISSED)[indexed.items[targets]]
            coverage["popularity"] = min(question.cutoff / item_count, 1.0)
    unseen = int((ranks["popularity"] == metrics.MISSED).sum())
    return Ranks("next-click", question.cutoff, "popularity", ranks, unseen, coverage)
