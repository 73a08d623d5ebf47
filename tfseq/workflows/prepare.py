"""Reads and splits a run's data. It writes nothing and imports no TensorFlow, so bad input fails early."""

import os
from dataclasses import dataclass
from pathlib import Path

from tfseq.config import Config
from tfseq.data.files import find_files
from tfseq.data.log import Split, Summary, load_log
from tfseq.data.sessions import Sessions
from tfseq.errors import InputError


@dataclass(frozen=True)
class DataFacts:
    """What a run records of its data."""

    log: Summary
    test_log: Summary | None
    train_clicks: int
    validation_clicks: int


@dataclass(frozen=True)
class Prepared:
    split: Split
    test: Sessions | None
    facts: DataFacts


def prepare(config: Config) -> Prepared:
    _check_writable(config.output)
    data = config.data
    test_log, not_events = None, []
    if data.test_events:
        test_log = load_log(data.test_events, data)
        not_events = find_files(data.test_events)
        if not len(test_log.sessions):
            raise InputError(f"{data.test_events}: no session has two clicks, so there is nothing to test on.")
    if not data.events.resolve().is_relative_to(config.output.resolve()):
        not_events.append(config.output)
    log = load_log(data.events, data, not_events)
    # A few may agree by chance, where both files count their sessions and times from the start.
    if test_log and (share := test_log.share_also_in(log)) > 0.1:
        raise InputError(
            f"{data.test_events}: {share:.0%} of these test events are in data.events too, so the model would be "
            "tested on what it learnt. Remove them from one of the two."
        )
    split = log.split(data.validation_share, data.max_validation_clicks)
    facts = DataFacts(
        log=log.summary,
        test_log=test_log.summary if test_log else None,
        train_clicks=split.train.target_count,
        validation_clicks=split.validation.target_count,
    )
    return Prepared(split, test_log.sessions if test_log else None, facts)


def _check_writable(output: Path) -> None:
    existing = next(path for path in (output, *output.parents) if path.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise InputError(f"{output}: cannot write here, as {existing} is not a writable folder. Change `output`.")
