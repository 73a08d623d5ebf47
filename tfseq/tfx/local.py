"""Runs the pipeline in this process, and says which component is at work."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from datetime import datetime

from tfx import v1 as tfx
from tfx.dsl.compiler.constants import PIPELINE_RUN_ID_PARAMETER_NAME
from tfx.orchestration.portable.runtime_parameter_utils import substitute_runtime_parameter
from tfx.proto.orchestration import pipeline_pb2

from tfseq.config import Config
from tfseq.errors import TfseqError
from tfseq.support.memory import return_memory
from tfseq.support.progress import Stopwatch, logger
from tfseq.tfx.components import already_prepared
from tfseq.tfx.pipeline import create_pipeline
from tfseq.workflows.report.outcome import Outcome
from tfseq.workflows.steps.prepare import Prepared
from tfseq.workflows.store.layout import Run, with_local_output
from tfseq.workflows.store.prune import pruning_artefacts, remove_leftovers

_MEMORY_HUNGRY_COMPONENTS = ("Transform", "Trainer", "ExportValidator")


class _AnnouncingRunner(tfx.orchestration.LocalDagRunner):
    """The stock runner has no hooks, so this one hands it one component at a time, all under one run id."""

    def __init__(self) -> None:
        super().__init__()
        self.stopwatch = Stopwatch()

    def run_with_ir(self, pipeline: pipeline_pb2.Pipeline, run_options: pipeline_pb2.RunOptions | None = None) -> None:
        substitute_runtime_parameter(pipeline, {PIPELINE_RUN_ID_PARAMETER_NAME: datetime.now().isoformat()})
        for node in pipeline.nodes:
            name = node.pipeline_node.node_info.id
            logger.info("%s", name)
            self.stopwatch.start(name)
            if name in _MEMORY_HUNGRY_COMPONENTS:
                return_memory()
            alone = pipeline_pb2.Pipeline()
            alone.CopyFrom(pipeline)
            del alone.nodes[:]
            alone.nodes.append(node)
            super().run_with_ir(alone, run_options)


@contextlib.contextmanager
def guarded(config: Config) -> Iterator[Config]:
    """For a script's runner on this machine: the run lock, pruning, and the exit codes of `tfseq pipeline`."""
    try:
        with with_local_output(config, to_train=True) as local:
            run = Run(local.output)
            with run.running(), pruning_artefacts(run):
                remove_leftovers(run)
                yield local
                Outcome.read(run).raise_if_refused()
    except TfseqError as error:
        logger.warning("%s", error)
        sys.exit(error.exit_code)


def run_pipeline(config: Config, take_prepared: Callable[[], Prepared]) -> Outcome:
    """Runs every component. ExampleGen calls `take_prepared` once, in place of reading the log again."""
    run = Run(config.output)
    runner = _AnnouncingRunner()
    with already_prepared(take_prepared), pruning_artefacts(run):
        runner.run(create_pipeline(config))

    outcome = Outcome.read(run)
    outcome.seconds = runner.stopwatch.seconds()
    outcome.write(run)
    return outcome
