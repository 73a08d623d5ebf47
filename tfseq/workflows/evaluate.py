"""Measures a run's model beside every baseline."""

from pathlib import Path

from tfseq.config import Config
from tfseq.data.news import News
from tfseq.data.reading.impressions import Impressions
from tfseq.errors import InputError
from tfseq.evaluation.figures import Evaluation
from tfseq.evaluation.news.impressions import rank_impressions
from tfseq.evaluation.news.served import check_replayable, rank_served
from tfseq.evaluation.protocols import measure
from tfseq.export import saved_model
from tfseq.models.registry import MODELS
from tfseq.support.progress import logger
from tfseq.training.fitting import Fit
from tfseq.workflows.steps.prepare import Prepared
from tfseq.workflows.steps.review import MAX_VALIDATION_READS
from tfseq.workflows.store.layout import Run
from tfseq.workflows.store.models import load_kept


def compare(config: Config, prepared: Prepared, served: Path, cutoff: int | None, with_baselines: bool) -> Evaluation:
    """The `served` model on the test sessions; without any, its judged twin on the validation slice."""
    words = config.model.words
    if prepared.test is not None:
        logger.info("Version %s, on the test %s", served.name, words.sessions)
        model = served
        seen = prepared.split.all_sessions()
        unseen = prepared.test
    elif prepared.plan.is_live_log:
        logger.info("Version %s before it learnt from the newest %s, on those", served.name, words.clicks)
        model = Run(config.output).judged(served.name)
        seen = prepared.split.train.as_sessions()
        unseen = prepared.split.validation
    else:
        raise InputError(
            f"{config.data.events}: the log or its settings have changed since version {served.name} was trained, "
            f"so its newest {words.clicks} may not be new to the model. Train again, or set data.test_events."
        )
    max_reads = MAX_VALIDATION_READS if prepared.test is None else None
    rankers = {"model": saved_model.load(model)}
    baselines_from = seen if with_baselines else None
    ranks = measure(rankers, unseen, cutoff, max_reads, baselines_from, excluding=True, goal=config.gate.goal)
    return ranks.evaluation()


def compare_as_served(config: Config, prepared: Prepared, served: Path) -> Evaluation:
    """Replays refreshes of the `served` model over the test reads; without any, of a new one over the slice."""
    train, validation = prepared.split
    if not isinstance(validation, News):
        raise InputError("--served needs a news model. Leave it out.")
    if isinstance(prepared.test, News):
        logger.info("Version %s, refreshed during the test reads", served.name)
        return rank_served(load_kept(config, served.name), prepared.test)
    # A refresh needs the Keras model, and the one that is kept has learnt from the slice.
    check_replayable(validation)
    logger.info("Training a model without the newest reads, to refresh it during those")
    model = MODELS[config.model.type].learn(config.model.seeded(), train, train.reads.vocabulary, Fit())
    return rank_served(model, validation)


def compare_on_impressions(prepared: Prepared, served: Path, impressions: Impressions) -> Evaluation:
    news = prepared.split.validation
    if not isinstance(news, News):
        raise InputError("--impressions needs a news model. Leave it out.")
    logger.info("Version %s, on the shown lists", served.name)
    return rank_impressions({"model": saved_model.load(served)}, news, impressions)
