from tfseq.cli.options import ConfigFile, Overrides
from tfseq.cli.run import run_and_report


def train(config_file: ConfigFile, overrides: Overrides = None) -> None:
    """Run the pipeline's steps in one process, without TFX."""
    from tfseq.config import load_config

    run_and_report(load_config(config_file, overrides or []), through_tfx=False)
