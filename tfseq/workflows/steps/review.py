"""Judges a trained candidate on the validation slice."""

from dataclasses import dataclass

from tfseq.config import Config
from tfseq.data.log import HasSessions
from tfseq.evaluation import gate
from tfseq.evaluation.figures import Evaluation
from tfseq.evaluation.protocols import measure
from tfseq.evaluation.ranks import Ranks
from tfseq.export import saved_model, servability
from tfseq.export.versions import clicked_count, find_model, read_manifest
from tfseq.ranking.ranker import Ranker
from tfseq.workflows.steps import cases
from tfseq.workflows.steps.plan import Plan
from tfseq.workflows.store.layout import Candidate, Run
from tfseq.workflows.store.models import load_kept
from tfseq.workflows.store.record import catalogue_facts
from tfseq.workflows.tasks import shop_intake, task_of

# Enough to judge by, and each is ranked among hundreds with its counters at the time.
MAX_VALIDATION_READS = 10_000


@dataclass(frozen=True)
class Review:
    validation: Evaluation  # of the judged model
    objections: list[str]  # all but too low a lift, which TFX's Evaluator judges
    replaces: int | None = None  # the origin of the model that was live when the run began
    lift_allowance: float = 0.0  # see `gate.lift_allowance`


def live_ranker(config: Config, events: HasSessions) -> Ranker:
    """The live model at its best: free of the block list, and knowing the newest articles or items."""
    run = Run(config.output)
    if not run.keras_file(str(run.live())).is_file():
        return saved_model.load(find_model(run.serving))
    model = load_kept(config).informed_of(events)
    return shop_intake.informed_of(model, task_of(config).shop_catalogue()).ranker()


def review_of(candidate: Candidate, validation: HasSessions, config: Config, plan: Plan) -> tuple[Review, Ranks]:
    """Measures the judged export beside the live model, and checks that the final one is sound and no worse."""
    rankers = {"model": saved_model.load(candidate.judged)}
    if plan.rival == "live":
        rankers["live"] = live_ranker(config, validation)
    objections = servability.objections(candidate.final)
    if not objections:
        rankers["final"] = saved_model.load(candidate.final)
    ranks = measure(rankers, validation, max_reads=MAX_VALIDATION_READS, goal=config.gate.goal)
    objections = objections or gate.final_objections(ranks)
    objections += gate.live_objections(ranks, plan.recorded, config.gate.max_drop)
    objections += gate.evidence_objections(ranks, config.gate.min_lift, plan.rival is not None)
    objections += _shrink_objections(candidate, config, plan)
    figures = ranks.without("final").evaluation()
    return Review(figures, objections, plan.live_origin, gate.lift_allowance(ranks)), ranks


def _shrink_objections(candidate: Candidate, config: Config, plan: Plan) -> list[str]:
    if plan.case in (cases.FIRST_RUN.name, cases.ANOTHER_TASK.name) or config.gate.accept_events:
        return []
    live = find_model(config.output)
    # Both are under the same block list, so it does not count. Nor do a catalogue's rows, which could hide a loss.
    objections = gate.shrink_objections(clicked_count(candidate.final), clicked_count(live))
    facts = catalogue_facts(read_manifest(candidate.final))
    return objections + gate.catalogue_objections(facts, catalogue_facts(read_manifest(live)))
