"""Trains the model that is judged, and from it the final one."""

import hashlib
import json
import shutil
from dataclasses import asdict
from importlib import metadata

from tfseq.config import Config
from tfseq.data.log import Split
from tfseq.data.news import News
from tfseq.data.vocabulary import Vocabulary
from tfseq.export.saved_model import export_model, export_ranker
from tfseq.models.base import Model
from tfseq.models.registry import MODELS
from tfseq.ops import devices
from tfseq.support import remote
from tfseq.support.atomic import atomically
from tfseq.support.memory import return_memory
from tfseq.support.progress import logger
from tfseq.training.checkpoint import ResumableFit
from tfseq.training.fitting import Fit
from tfseq.workflows.report.samples import samples_of
from tfseq.workflows.steps.plan import Plan
from tfseq.workflows.store.layout import Candidate, Run
from tfseq.workflows.store.models import load_kept
from tfseq.workflows.store.prune import remove_checkpoints


def fit_candidate(
    config: Config, plan: Plan, split: Split, train_items: Vocabulary, all_items: Vocabulary
) -> Candidate:
    """Its judged model has learnt nothing from the validation slice. What a killed run has done is not done again."""
    run, data_digest = Run(config.output), split.digest()
    key = _training_key(config, plan, split, data_digest)
    remove_checkpoints(run, but=key)
    if (candidate := run.candidate(key)).record_file.exists():
        logger.info("Resuming from a checkpoint, with both models trained")
        return candidate
    strategy = devices.strategy_named(config.strategy)
    device = devices.description(strategy)
    logger.info("Device: %s", device)
    about = {"config": config.model_dump(mode="json"), "data_digest": data_digest, "training_key": key}
    about |= {"learnt": asdict(plan.learnt), "profile": plan.profile, "device": device}
    fit = ResumableFit(candidate.checkpoint_file, lambda: remote.upload_now(run.folder))
    with strategy.scope():
        judged = _learn_judged(config, plan, split, train_items, fit)
    if not fit.is_replaying:
        shutil.rmtree(candidate.judged, ignore_errors=True)
        export_model(judged, candidate.judged, about)

    return_memory()
    logger.info("Learning from the newest %s clicks too", f"{split.validation.target_count:,}")
    fit.model_name = "final"
    keeps_absent = plan.learnt.is_warm and plan.keeps_absent_items
    final = judged.learn_newest(split, judged.items_with(all_items) if keeps_absent else all_items, fit)
    del judged
    return_memory()
    shutil.rmtree(candidate.final, ignore_errors=True)
    export_ranker(ranker := final.ranker(), candidate.final, about)
    final.save(candidate.keras_file)
    with atomically(candidate.record_file) as draft:
        draft.write_text(json.dumps({"training": fit.history, "samples": samples_of(final, ranker, split.validation)}))
    candidate.checkpoint_file.unlink()
    return candidate


def _learn_judged(config: Config, plan: Plan, split: Split, items: Vocabulary, fit: Fit) -> Model:
    if not plan.learnt.is_warm:
        logger.info("Training on %s clicks", f"{split.train.target_count:,}")
        return MODELS[config.model.type].learn(config.model.seeded(), split.train, items, fit)
    logger.info("Continuing from version %s with %s new clicks", plan.live, f"{plan.fresh_targets:,}")
    live = load_kept(Run(config.output)).informed_of(split.train)
    if not (fresh := Split(*split.train.divided(plan.fresh_targets))).validation.target_count:
        return live
    return live.learn_newest(fresh, live.items_with(items) if plan.keeps_absent_items else items, fit)


def _training_key(config: Config, plan: Plan, split: Split, data_digest: str) -> str:
    """Equal for runs that would train the same models."""
    settings = config.model_dump_json(exclude={"output", "upkeep"})
    digest = hashlib.sha256(repr([metadata.version("tfseq"), settings, asdict(plan), data_digest]).encode())
    for batch in split.validation.articles.to_table().to_batches() if isinstance(split.validation, News) else ():
        digest.update(batch.serialize())
    return digest.hexdigest()[:16]
