"""Measures a run's model beside every baseline."""

from pathlib import Path

from tfseq.config import Config
from tfseq.data.news import News
from tfseq.data.reading.impressions import Impressions
from tfseq.errors import InputError
from tfseq.evaluation.figures import Evaluation
from tfseq.evaluation.news.impressions import rank_impressions
from tfseq.evaluation.protocols import measure
from tfseq.export import saved_model
from tfseq.support.progress import logger
from tfseq.workflows.steps.prepare import Prepared
from tfseq.workflows.steps.review import MAX_VALIDATION_READS
from tfseq.workflows.store.layout import Run


def compare(config: Config, prepared: Prepared, served: Path, cutoff: int | None, with_baselines: bool) -> Evaluation:
    """The `served` model on the test sessions; without any, its judged twin on the validation slice."""
    if prepared.test is not None:
        logger.info("Version %s, on the test sessions", served.name)
        model = served
        seen = prepared.split.all_sessions()
        unseen = prepared.test
    elif prepared.plan.is_live_log:
        logger.info("Version %s before it learnt from the newest clicks, on those clicks", served.name)
        model = Run(config.output).judged(served.name)
        seen = prepared.split.train.as_sessions()
        unseen = prepared.split.validation
    else:
        raise InputError(
            f"{config.data.events}: the log or its settings have changed since version {served.name} was trained, "
            "so its newest clicks may not be new to the model. Train again, or set data.test_events."
        )
    max_reads = MAX_VALIDATION_READS if prepared.test is None else None
    rankers = {"model": saved_model.load(model)}
    baselines_from = seen if with_baselines else None
    ranks = measure(rankers, unseen, cutoff, max_reads, baselines_from, excluding=True, goal=config.gate.goal)
    return ranks.evaluation()


def compare_on_impressions(prepared: Prepared, served: Path, impressions: Impressions) -> Evaluation:
    news = prepared.split.validation
    if not isinstance(news, News):
        raise InputError("--impressions needs a news model. Leave it out.")
    logger.info("Version %s, on the shown lists", served.name)
    return rank_impressions({"model": saved_model.load(served)}, news, impressions)
