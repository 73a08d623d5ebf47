"""Judges a trained candidate, publishes it, and measures what was published."""

import shutil
from dataclasses import dataclass

from tfseq.data.sessions import Sessions
from tfseq.data.write import atomically
from tfseq.evaluation import gate
from tfseq.evaluation.figures import Evaluation
from tfseq.evaluation.protocols import measure
from tfseq.evaluation.ranks import Ranks
from tfseq.export import saved_model
from tfseq.export.versions import versions
from tfseq.workflows.layout import Candidate, Run

# Enough to judge by, and each is ranked among hundreds with its counters at the time.
MAX_VALIDATION_READS = 10_000


@dataclass(frozen=True)
class Review:
    validation: Evaluation  # of the judged model
    final_objections: list[str]


def review(candidate: Candidate, validation: Sessions) -> tuple[Review, Ranks]:
    """Measures the judged export, and checks that the final one is sound and no worse."""
    rankers = {"model": saved_model.load(candidate.judged), "final": saved_model.load(candidate.final)}
    objections = gate.export_objections(rankers["final"])
    ranks = measure(rankers, validation, max_reads=MAX_VALIDATION_READS)
    return Review(ranks.without("final").evaluation(), objections or gate.final_objections(ranks)), ranks


def publish(candidate: Candidate, run: Run) -> int:
    """Makes the final model the newest served version, and returns its number."""
    version = max([0, *versions(run.serving), *versions(run.models)]) + 1
    # TF Serving loads a version as soon as it sees one, so that comes last, and in one rename.
    for source, folder in ((candidate.kept, run.models), (candidate.final, run.serving)):
        with atomically(folder / str(version)) as draft:
            shutil.copytree(source, draft)
    return version


def measure_served(run: Run, version: int | None, test: Sessions | None) -> Evaluation | None:
    if version is None or test is None:
        return None
    return measure({"model": saved_model.load(run.serving / str(version))}, test).evaluation()
