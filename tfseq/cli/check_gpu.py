import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from tfseq.cli.terminal import say, say_table
from tfseq.errors import InputError, TfseqError

if TYPE_CHECKING:
    from tfseq.cli.gpu_trial import Comparison


def check_gpu() -> None:
    """Train, export and serve both models on this machine's GPU, and compare them with the CPU's."""
    from tfseq.cli import gpu_trial
    from tfseq.data.demo import DEMOS

    # It stays after a failure, for its logs.
    folder = Path(tempfile.mkdtemp(prefix="tfseq-check-gpu-"))
    device = gpu_trial.usual_device(folder)
    say(f"Device: {device}")
    if not device.startswith("GPU"):
        raise InputError(f"there is no GPU to check. TensorFlow's log is in {folder}")
    objections = []
    for model in DEMOS:
        say(f"\n{model}: training and serving on the GPU and on the CPU")
        comparison = gpu_trial.compare(model, folder / model)
        _show(comparison)
        objections += [f"{model}: {objection}" for objection in comparison.objections()]
    if objections:
        raise TfseqError(f"{'; '.join(objections)}. The runs and their logs are in {folder}")
    shutil.rmtree(folder)
    say("\nBoth models train and serve on the GPU as on the CPU.")


def _show(comparison: "Comparison") -> None:
    on_card = comparison.card_training
    on_cpu = comparison.cpu_training
    say_table(
        [
            ("  Validation MRR", f"{100 * on_card.mrr:.2f} on the GPU, {100 * on_cpu.mrr:.2f} on the CPU"),
            ("  Seconds for the run", f"{on_card.seconds:.0f} on the GPU, {on_cpu.seconds:.0f} on the CPU"),
            ("  Largest gap in a score", f"{comparison.score_gap():.1e}"),
            ("  The server's GPU memory", f"{comparison.card_serving.card_bytes / 1e6:.1f} MB"),
        ]
    )
