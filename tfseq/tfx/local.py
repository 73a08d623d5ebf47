"""Runs the pipeline in this process, and says which component is at work."""

from typing import Any
from unittest import mock

from tfx import v1 as tfx
from tfx.orchestration.portable import launcher

from tfseq.config import Config
from tfseq.progress import Stopwatch, logger
from tfseq.tfx.pipeline import create_pipeline
from tfseq.workflows.layout import Run
from tfseq.workflows.outcome import Outcome
from tfseq.workflows.prune import pruning_artefacts


def run_pipeline(config: Config) -> Outcome:
    run, stopwatch = Run(config.output), Stopwatch()

    class TimedLauncher(launcher.Launcher):
        def __init__(self, pipeline_node: Any, **arguments: Any) -> None:
            logger.info("%s", pipeline_node.node_info.id)
            stopwatch.start(pipeline_node.node_info.id)
            super().__init__(pipeline_node, **arguments)

    # The runner has no hooks, but makes a launcher for each component just before it runs.
    with mock.patch.object(launcher, "Launcher", TimedLauncher), pruning_artefacts(run):
        tfx.orchestration.LocalDagRunner().run(create_pipeline(config))

    outcome = Outcome.model_validate_json(run.metrics_file.read_bytes())
    outcome.seconds = stopwatch.seconds()
    outcome.write(run)
    return outcome
