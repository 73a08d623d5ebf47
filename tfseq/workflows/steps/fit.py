"""Trains the model that is judged, and from it the final one."""

import hashlib
import json
import shutil
from dataclasses import asdict
from importlib import metadata
from typing import Any

from tfseq.config import Config
from tfseq.data.catalogue import Catalogue
from tfseq.data.log import Split
from tfseq.data.vocabulary import Vocabulary
from tfseq.export.saved_model import export_model, export_ranker
from tfseq.models.base import Model
from tfseq.models.registry import model_class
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
from tfseq.workflows.tasks import shop_intake, task_of

_KEY_CHARACTERS = 16


def fit_candidate(
    config: Config, plan: Plan, split: Split, train_items: Vocabulary, all_items: Vocabulary
) -> Candidate:
    """Its judged model has learnt nothing from the validation slice. What a killed run has done is not done again."""
    run = Run(config.output)
    data_digest = split.digest()
    task = task_of(config)
    catalogue = task.catalogue_of(split.validation)
    shop_catalogue = task.shop_catalogue()
    train_items = train_items.with_catalogue(shop_catalogue)
    all_items = all_items.with_catalogue(shop_catalogue)
    key = _training_key(config, plan, catalogue, data_digest)
    remove_checkpoints(run, but=key)
    candidate = run.candidate(key)
    if candidate.record_file.exists():
        logger.info("Resuming from a checkpoint, with both models trained")
        return candidate
    strategy = devices.strategy_named(config.strategy)
    device = devices.description(strategy)
    logger.info("Device: %s", device)
    manifest_facts: dict[str, Any] = {
        "config": config.model_dump(mode="json"),
        "data_digest": data_digest,
        "training_key": key,
        "learnt": asdict(plan.learnt),
        "profile": plan.profile,
        "device": device,
        "judged_until": _last_time_learnt(plan, split),
    }
    if shop_catalogue is not None:
        manifest_facts["catalogue"] = asdict(shop_catalogue.facts())
    fit = ResumableFit(candidate.checkpoint_file, lambda: remote.upload_now(run.folder))
    with strategy.scope():
        judged = _learn_judged(config, plan, split, train_items, fit)
    if not fit.is_replaying:
        shutil.rmtree(candidate.judged, ignore_errors=True)
        export_model(judged, candidate.judged, manifest_facts)

    return_memory()
    logger.info("Learning from the newest %s %s too", f"{split.validation.target_count:,}", config.model.words.clicks)
    fit.model_name = "final"
    if plan.learnt.is_warm and plan.keeps_absent_items:
        all_items = judged.items_with(all_items)
    if shop_catalogue is not None:
        manifest_facts["clicked_items"] = len(all_items.clicked())
    final = judged.learn_newest(split, all_items, fit)
    del judged
    return_memory()
    shutil.rmtree(candidate.final, ignore_errors=True)
    ranker = final.ranker()
    export_ranker(ranker, candidate.final, manifest_facts)
    final.save(candidate.keras_file)
    samples = samples_of(final, ranker, split.validation.as_sessions(), catalogue)
    with atomically(candidate.record_file) as draft:
        draft.write_text(json.dumps({"training": fit.history, "samples": samples}))
    candidate.checkpoint_file.unlink(missing_ok=True)
    return candidate


def _learn_judged(config: Config, plan: Plan, split: Split, items: Vocabulary, fit: Fit) -> Model:
    if not plan.learnt.is_warm:
        logger.info("Training on %s %s", f"{split.train.target_count:,}", config.model.words.clicks)
        return model_class(config.model).learn(config.model.seeded(), split.train, items, fit)
    logger.info(
        "Continuing from version %s with %s new %s", plan.live, f"{plan.fresh_targets:,}", config.model.words.clicks
    )
    live = load_kept(config).informed_of(split.train)
    fresh = Split(*split.train.divided(plan.fresh_targets))
    if not fresh.validation.target_count:
        return shop_intake.informed_of(live, items.catalogue)
    return live.learn_newest(fresh, live.items_with(items) if plan.keeps_absent_items else items, fit)


def _last_time_learnt(plan: Plan, split: Split) -> int | None:
    """By the judged model. None without a clock."""
    train = split.train.as_sessions()
    if train.times is None or not train.has_clock:
        return None
    return max(int(train.times.max()), plan.learnt.new_after or 0)


def _training_key(config: Config, plan: Plan, catalogue: Catalogue | None, data_digest: str) -> str:
    """Equal for runs that would train the same models."""
    settings = config.model_dump_json(exclude={"output", "upkeep"})
    digest = hashlib.sha256(repr([metadata.version("tfseq"), settings, asdict(plan), data_digest]).encode())
    if catalogue is not None:
        digest.update(catalogue.digest.encode())
    return digest.hexdigest()[:_KEY_CHARACTERS]
