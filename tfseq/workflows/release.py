"""Judges a trained candidate, publishes it, and measures what was published."""

from dataclasses import asdict, dataclass
from typing import Any

from tfseq.data.sessions import Sessions
from tfseq.data.write import atomically, copy_folder
from tfseq.evaluation import gate
from tfseq.evaluation.figures import Evaluation
from tfseq.evaluation.protocols import measure
from tfseq.evaluation.ranks import Ranks
from tfseq.export import blocking, saved_model, servability
from tfseq.export.versions import read_manifest, versions, write_manifest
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
    objections = servability.objections(candidate.final)
    ranks = measure(rankers, validation, max_reads=MAX_VALIDATION_READS)
    return Review(ranks.without("final").evaluation(), objections or gate.final_objections(ranks)), ranks


def publish(candidate: Candidate, run: Run, review: Review) -> int:
    """Makes the final model, under the run's block list, the newest served version. Returns its number."""
    with run.publishing():
        blocking.block(candidate.final, blocking.read_block_list(run.block_list))
        return add_version(candidate, run, {"validation": asdict(review.validation)})


def add_version(candidate: Candidate, run: Run, facts: dict[str, Any]) -> int:
    """For one who holds `run.publishing`. `facts` go into the manifest."""
    write_manifest(candidate.final, read_manifest(candidate.final) | facts)
    version = max([0, *versions(run.serving), *versions(run.models)]) + 1
    # TF Serving loads a version as soon as it sees one, so that comes last, and in one rename.
    for source, folder in ((candidate.kept, run.models), (candidate.final, run.serving)):
        with atomically(folder / str(version)) as draft:
            copy_folder(source, draft)
    return version


def measure_served(run: Run, version: int | None, test: Sessions | None) -> Evaluation | None:
    if version is None or test is None:
        return None
    return measure({"model": saved_model.load(run.serving / str(version))}, test).evaluation()
