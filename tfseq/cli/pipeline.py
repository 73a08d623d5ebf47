from tfseq.cli.options import ConfigFile, Overrides
from tfseq.cli.run import has_tfx, run_and_report
from tfseq.errors import InputError


def pipeline(config_file: ConfigFile, overrides: Overrides = None) -> None:
    """Run the TFX pipeline, from ExampleGen to Pusher."""
    from tfseq.config import load_config

    config = load_config(config_file, overrides or [])
    if not has_tfx():
        raise InputError(
            "TFX is not installed. Its extra `tfx` needs Linux with glibc 2.39 or newer, and a C++ compiler. Install "
            "that; or use ./run in a checkout, which needs neither; or use `tfseq train`, which needs no TFX."
        )
    run_and_report(config, through_tfx=True)
