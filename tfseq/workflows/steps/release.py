"""Judges a trained candidate, publishes it, and measures what was published."""

import json
from dataclasses import asdict, dataclass
from typing import Any

import keras

from tfseq.config import Config
from tfseq.data.sessions import Sessions
from tfseq.data.write import atomically, copy_folder
from tfseq.errors import InputError
from tfseq.evaluation import gate
from tfseq.evaluation.figures import Evaluation
from tfseq.evaluation.protocols import measure
from tfseq.evaluation.ranks import Ranks
from tfseq.export import blocking, saved_model, servability
from tfseq.export.versions import find_model, read_manifest, shelf_size_of, versions, write_manifest
from tfseq.models import registry  # noqa: F401 (Keras loads only classes that have been imported)
from tfseq.models.base import Model
from tfseq.ranking.ranker import Ranker
from tfseq.support.progress import Stopwatch
from tfseq.workflows.report.outcome import Outcome
from tfseq.workflows.steps import cases
from tfseq.workflows.steps.plan import Plan
from tfseq.workflows.store import set_aside
from tfseq.workflows.store.layout import Candidate, Run
from tfseq.workflows.store.lineage import Lineage
from tfseq.workflows.store.prune import prune_versions, remove_checkpoints

# Enough to judge by, and each is ranked among hundreds with its counters at the time.
MAX_VALIDATION_READS = 10_000
ROLLED_BACK_MEANWHILE = "a rollback replaced the live model during this run. Run again to go on from the restored one"


@dataclass(frozen=True)
class Review:
    validation: Evaluation  # of the judged model
    objections: list[str]  # all but too low a lift, which TFX's Evaluator judges
    replaces: int | None = None  # the origin of the model that was live when the run began
    lift_allowance: float = 0.0  # see `gate.lift_allowance`


def load_kept(run: Run, version: str | None = None) -> Model:
    """Of this version, or of the one that is live by now: a refresh may have replaced the one that a run began with."""
    if not (file := run.keras_file(version or str(run.live()))).is_file():
        raise InputError(f"{file}: the Keras model of this version is missing. Train again.")
    return keras.saving.load_model(file)


def live_ranker(run: Run, sessions: Sessions) -> Ranker:
    """The live model at its best: free of the block list, and knowing the newest articles."""
    if not run.keras_file(str(run.live())).is_file():
        return saved_model.load(find_model(run.serving))
    return load_kept(run).informed_of(sessions).ranker()


def review(candidate: Candidate, validation: Sessions, config: Config, plan: Plan) -> tuple[Review, Ranks]:
    """Measures the judged export beside the live model, and checks that the final one is sound and no worse."""
    rankers = {"model": saved_model.load(candidate.judged)}
    if plan.rival == "live":
        rankers["live"] = live_ranker(Run(config.output), validation)
    if not (objections := servability.objections(candidate.final)):
        rankers["final"] = saved_model.load(candidate.final)
    ranks = measure(rankers, validation, max_reads=MAX_VALIDATION_READS)
    objections = objections or gate.final_objections(ranks)
    objections += gate.live_objections(ranks, plan.recorded, config.gate.max_drop)
    objections += gate.evidence_objections(ranks, config.gate.min_lift, plan.rival is not None)
    objections += _shrink_objections(candidate, config, plan)
    figures = ranks.without("final").evaluation()
    return Review(figures, objections, plan.live_origin, gate.lift_allowance(ranks)), ranks


def _shrink_objections(candidate: Candidate, config: Config, plan: Plan) -> list[str]:
    if plan.case in (cases.FIRST_RUN.name, cases.ANOTHER_TASK.name) or config.gate.accept_events:
        return []
    # Both are under the same block list, so it does not count.
    return gate.shrink_objections(shelf_size_of(candidate.final), shelf_size_of(find_model(config.output)))


def publish(candidate: Candidate, config: Config, review: Review) -> int | None:
    """Makes the final model, under the run's block list, the newest served version.

    Returns its number, or None if a rollback has come in between.
    """
    run = Run(config.output)
    with run.publishing():
        if Lineage.of(run.serving).live_origin() != review.replaces:
            return None
        blocking.block(candidate.final, blocking.read_block_list(run.block_list))
        version = add_version(candidate, config, {"validation": asdict(review.validation), "replaces": review.replaces})
        if config.gate.accept_events:
            set_aside.write_spans(run, [])
    return version


def add_version(candidate: Candidate, config: Config, facts: dict[str, Any]) -> int:
    """For one who holds `run.publishing`. `facts` go into the manifest."""
    write_manifest(candidate.final, read_manifest(candidate.final) | facts)
    run = Run(config.output)
    version = max([0, *versions(run.serving), *versions(run.models)]) + 1
    # TF Serving loads a version as soon as it sees one, so that comes last, and in one rename.
    for source, folder in ((candidate.kept, run.models), (candidate.final, run.serving)):
        with atomically(folder / str(version)) as draft:
            copy_folder(source, draft)
    prune_versions(run, config.upkeep.keep_versions)
    return version


def conclude(
    outcome: Outcome, config: Config, candidate: Candidate, test: Sessions | None, stopwatch: Stopwatch | None = None
) -> Outcome:
    """Adds the training's record and the served model's test figures, writes the report, and ends the run."""
    run, rest = Run(config.output), json.loads(candidate.record_file.read_text())
    if outcome.version is not None and test is not None:
        rest["test"] = measure({"model": saved_model.load(run.serving / str(outcome.version))}, test).evaluation()
    outcome = Outcome(**dict(outcome) | rest | {"seconds": stopwatch.seconds() if stopwatch else {}})
    outcome.write(run)
    remove_checkpoints(run)
    return outcome
