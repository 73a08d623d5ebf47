"""Writes files and folders so that nobody ever sees part of one."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Gives a draft path. The file or folder written there becomes `path`, whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".incoming-", dir=path.parent) as staging:
        draft = Path(staging, "draft")
        yield draft
        draft.replace(path)


def copy_folder(source: Path, target: Path) -> None:
    """Shares the files through hard links where the file system has them. So change none in place."""

    def link_or_copy(file: str, copy: str) -> None:
        try:
            os.link(file, copy)
        except OSError:
            shutil.copy2(file, copy)

    shutil.copytree(source, target, copy_function=link_or_copy, dirs_exist_ok=True)


def remove_at_once(folder: Path) -> None:
    """Takes it away in one rename, so that a server never sees part of a version."""
    with tempfile.TemporaryDirectory(prefix=".incoming-", dir=folder.parent) as scratch:
        folder.rename(Path(scratch, "old"))
