"""Starts the real TF Serving. `flags` is also what the Compose and Kubernetes files must hold."""

import contextlib
import os
import shutil
import signal
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from tfseq.export.labels import MODEL_CONFIG, model_config, read_labels
from tfseq.support import remote

PROGRAM = "tensorflow_model_server"
_POLL_SECONDS = 1


def flags(models: Path | str, configs: Path, port: int, rest_port: int | None) -> list[str]:
    """TF Serving's command line.

    Args:
        models: the model config's file.
        configs: the folder with `batching.config` and `monitoring.config`.
        port: for gRPC.
        rest_port: for REST, which is off without it.
    """
    return [
        f"--port={port}",
        f"--rest_api_port={rest_port or 0}",
        f"--model_config_file={models}",
        f"--model_config_file_poll_wait_seconds={_POLL_SECONDS}",
        # Without it, a server with labels cannot start: no version is loaded yet when it reads them.
        "--allow_version_labels_for_unavailable_models=true",
        "--enable_batching=true",
        f"--batching_parameters_file={configs / 'batching.config'}",
        # A batch runs on its own thread alone: at these sizes, waking others costs more than they save.
        "--tensorflow_inter_op_parallelism=-1",
        "--tensorflow_intra_op_parallelism=1",
        f"--monitoring_config_file={configs / 'monitoring.config'}",
        "--enable_grpc_healthcheck_service=true",
        # A call holds a thread while it waits, and a call that finds none is refused. The default is 4 for each core.
        "--grpc_max_threads=1024",
        # A client looks for new replicas only when one of its connections ends.
        "--grpc_channel_arguments=grpc.max_connection_age_ms=60000",
        # A version that fails to load holds a thread while it is tried again. Later versions get the other threads.
        "--num_load_threads=4",
        # A starting server exits if it gives up on one version before another has loaded, and opens its ports only
        # when it has given up. So it tries for half a minute: long enough for a load, and short enough to wait for.
        "--max_num_load_retries=3",
        "--load_retry_interval_micros=10000000",
    ]


def become_server(program: str, serving: Path, name: str, port: int, rest_port: int | None) -> NoReturn:
    """Replaces this process with TF Serving. A small second process passes it each change of the folder's labels.

    Args:
        program: the path of TF Serving.
        serving: the folder that holds the numbered versions, here or remote.
        name: the model's name in requests.
        port: for gRPC.
        rest_port: for REST, which is off without it.
    """
    models = Path(tempfile.mkdtemp(prefix="tfseq-"), MODEL_CONFIG)

    def write_config() -> None:
        labels = {} if isinstance(serving, remote.Url) else read_labels(serving)
        draft = models.with_suffix(".draft")
        draft.write_text(model_config(name, serving, labels))
        draft.replace(models)

    write_config()
    server = os.getpid()
    if os.fork() == 0:
        try:
            _repeat_while_running(server, write_config)
        finally:
            shutil.rmtree(models.parent, ignore_errors=True)
            os._exit(0)
    os.execv(program, [program, *flags(models, Path(__file__).parent, port, rest_port)])


def _repeat_while_running(parent: int, work: Callable[[], None]) -> None:
    # Ctrl-C reaches both processes, and this one must still clear up after the server.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    while os.getppid() == parent:
        time.sleep(_POLL_SECONDS / 4)
        # A shared disk may be away for a moment.
        with contextlib.suppress(OSError):
            work()
