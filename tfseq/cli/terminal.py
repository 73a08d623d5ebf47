"""Keeps the terminal for our own few lines."""

import contextlib
import errno
import logging
import os
import re
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TextIO

from tfseq.errors import TfseqError
from tfseq.support.progress import logger

DISK_FULL = "the disk is full. The served versions are whole. Free some space and run again: training resumes."
# File descriptors.
_STDOUT = 1
_STDERR = 2


def printable(text: str) -> str:
    """`text` with control characters spelt out, so that a log's content cannot steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def say(text: object) -> None:
    """Prints a line at once, without control characters."""
    print(printable(str(text)), flush=True)


def counted(counts: Mapping[str, int]) -> str:
    """Such as `1,200 events, 3 no item`."""
    return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items())


def say_table(rows: Iterable[tuple[str, str]]) -> None:
    """Prints each pair of a label and a value on a line, with the values aligned."""
    say("\n".join(f"{label:<30}{value}" for label, value in rows))


def _flush_if_there_is_room(stream: TextIO) -> None:
    with contextlib.suppress(OSError):
        stream.flush()


@contextlib.contextmanager
def chatter_to(log_file: Path) -> Iterator[None]:
    """Sends all output to `log_file`, that of C++ libraries too. Progress lines also reach the terminal."""
    log_file.parent.mkdir(parents=True, exist_ok=True)
    streams = {_STDOUT: sys.stdout, _STDERR: sys.stderr}
    with contextlib.ExitStack() as stack:
        log = stack.enter_context(log_file.open("a"))
        originals = {number: stack.enter_context(os.fdopen(os.dup(number), "w")) for number in streams}
        for number, stream in streams.items():
            stream.flush()
            os.dup2(log.fileno(), number)
            stack.callback(os.dup2, originals[number].fileno(), number)
            stack.callback(_flush_if_there_is_room, stream)
        logger.setLevel(logging.INFO)
        handler = logging.StreamHandler(originals[_STDERR])
        logger.addHandler(handler)
        stack.callback(logger.removeHandler, handler)
        try:
            yield
        except TfseqError:
            raise
        except Exception as error:
            if os.strerror(errno.ENOSPC) in str(error):
                raise TfseqError(DISK_FULL) from error
            traceback.print_exc()
            cause = f"{type(error).__name__}: {str(error).strip()[:300]}"
            raise TfseqError(f"the run failed with {cause}\nThe details are in {log_file}") from error
