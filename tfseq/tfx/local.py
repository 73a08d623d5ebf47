"""Runs the pipeline in this process, and says which component is at work."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

from tfx import v1 as tfx
from tfx.orchestration.portable import launcher

from tfseq.config import Config
from tfseq.errors import TfseqError
from tfseq.support.memory import return_memory
from tfseq.support.progress import Stopwatch, logger
from tfseq.tfx.components import ALREADY_PREPARED
from tfseq.tfx.pipeline import create_pipeline
from tfseq.workflows.report.outcome import Outcome
from tfseq.workflows.steps.prepare import Prepared
from tfseq.workflows.store.layout import Run, opened
from tfseq.workflows.store.prune import pruning_artefacts, remove_leftovers


@contextlib.contextmanager
def guarded(config: Config) -> Iterator[Config]:
    """For a script's runner on this machine: the run lock, pruning, and the exit codes of `tfseq pipeline`."""
    try:
        with opened(config, to_train=True) as local, (run := Run(local.output)).running(), pruning_artefacts(run):
            remove_leftovers(run)
            yield local
            Outcome.model_validate_json(run.metrics_file.read_bytes()).raise_if_refused()
    except TfseqError as error:
        logger.warning("%s", error)
        sys.exit(error.exit_code)


def run_pipeline(config: Config, prepared: Callable[[], Prepared]) -> Outcome:
    ALREADY_PREPARED[config.model_dump_json()] = prepared
    run, stopwatch = Run(config.output), Stopwatch()

    class TimedLauncher(launcher.Launcher):
        def __init__(self, pipeline_node: Any, **arguments: Any) -> None:
            logger.info("%s", pipeline_node.node_info.id)
            stopwatch.start(pipeline_node.node_info.id)
            if pipeline_node.node_info.id in ("Transform", "Trainer", "ExportValidator"):
                return_memory()
            super().__init__(pipeline_node, **arguments)

    # The runner has no hooks, but makes a launcher for each component just before it runs.
    with mock.patch.object(launcher, "Launcher", TimedLauncher), pruning_artefacts(run):
        tfx.orchestration.LocalDagRunner().run(create_pipeline(config))

    outcome = Outcome.model_validate_json(run.metrics_file.read_bytes())
    outcome.seconds = stopwatch.seconds()
    outcome.write(run)
    return outcome
