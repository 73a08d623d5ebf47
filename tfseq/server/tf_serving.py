"""The command line of the real TF Serving."""

from pathlib import Path

PROGRAM = "tensorflow_model_server"


def arguments(serving: Path, name: str, port: int, rest_port: int | None) -> list[str]:
    configs = Path(__file__).parent
    return [
        f"--model_name={name}",
        f"--model_base_path={serving}",
        f"--port={port}",
        f"--rest_api_port={rest_port or 0}",
        "--enable_batching=true",
        f"--batching_parameters_file={configs / 'batching.config'}",
        f"--monitoring_config_file={configs / 'monitoring.config'}",
        "--enable_grpc_healthcheck_service=true",
    ]
