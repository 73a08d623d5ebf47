"""Run by test_faults.py: starts `tfseq train` again and again on one folder, with one fault each time.

Arguments: the config, then faults as `kill:STAGE` or `fill:STAGE`. Prints a line of JSON after each run.
"""

import contextlib
import itertools
import json
import os
import signal
import sys
from pathlib import Path

from tests.workflows.transitions import registered
from tfseq import cli
from tfseq.config import load_config
from tfseq.export import saved_model, servability
from tfseq.training import checkpoint
from tfseq.workflows import train  # noqa: F401 (imported once for all runs)
from tfseq.workflows.report import outcome
from tfseq.workflows.steps import prepare
from tfseq.workflows.store import models

# The call before which the fault strikes.
STAGES = {
    "reading": (prepare, "plan_for", 1),
    "first epochs": (checkpoint.ResumableFit, "_save", 3),
    "judged export": (saved_model, "write_warm_up", 1),
    "final training": (checkpoint.ResumableFit, "_save", 2),
    "review": (servability, "objections", 1),
    "publishing": (models, "copy_folder", 2),
    "report": (outcome.Outcome, "write", 1),
}
registration = registered()
registration.__enter__()
config = Path(sys.argv[1])
output = load_config(config).output
ballast = output.parent / "ballast"


def fill():
    with contextlib.suppress(OSError), ballast.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))
    # Folders and hard links take no room there, so they run out of inodes instead.
    with contextlib.suppress(OSError):
        for number in itertools.count():
            ballast.with_suffix(f".{number}").touch()


def arm(fault, owner, name, call):
    original, calls = getattr(owner, name), itertools.count(1)

    def faulty(*arguments):
        if next(calls) == call:
            fill() if fault == "fill" else os.kill(os.getpid(), signal.SIGKILL)
        return original(*arguments)

    setattr(owner, name, faulty)


for plan in [*sys.argv[2:], "none"]:
    said = config.with_name("said.txt")
    if not (child := os.fork()):
        with said.open("w") as file:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)
        if plan != "none":
            arm(plan.split(":")[0], *STAGES[plan.split(":")[1]])
        sys.argv = ["tfseq", "train", str(config)]
        cli.main()
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    for file in output.parent.glob("ballast*"):
        file.unlink()
    served = sorted(str(file.relative_to(output)) for file in output.glob("serving/[0-9]*/**/*"))
    print(json.dumps({"fault": plan, "code": code, "said": said.read_text(), "served": served}), flush=True)

left = sorted(str(path.relative_to(output)) for path in [*output.glob("*"), *output.glob("*/*")])
print(json.dumps({"left": left, "metrics": json.loads((output / "metrics.json").read_text())}))
