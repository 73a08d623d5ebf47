"""Streams a table to Parquet or CSV."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from tfseq.errors import InputError
from tfseq.support import remote


@contextlib.contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Gives a draft path. The file or folder written there becomes `path`, whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".incoming-", dir=path.parent) as staging:
        yield (draft := Path(staging, "draft"))
        draft.replace(path)


def copy_folder(source: Path, target: Path) -> None:
    """Shares the files through hard links where the file system has them. So change none in place."""

    def link_or_copy(file: str, copy: str) -> None:
        try:
            os.link(file, copy)
        except OSError:
            shutil.copy2(file, copy)

    shutil.copytree(source, target, copy_function=link_or_copy, dirs_exist_ok=True)


def check_destination(path: Path) -> None:
    if path.suffix.lower() not in (".parquet", ".csv"):
        raise InputError(f"{path}: the name must end in .parquet or .csv.")
    if remote.exists(path := remote.located(path)):
        raise InputError(f"{path}: this file exists. Remove it, or choose another name.")
    if not isinstance(path, remote.Url) and not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise InputError(f"{path}: {path.parent} is not a writable folder.")


def write_table(batches: Iterable[pa.RecordBatch], schema: pa.Schema, path: Path) -> int:
    """Returns the number of rows."""
    is_csv, rows = path.suffix.lower() == ".csv", 0
    with (
        remote.uploaded(remote.located(path)) as local,
        atomically(local) as draft,
        (csv.CSVWriter if is_csv else parquet.ParquetWriter)(draft, schema) as writer,
    ):
        for batch in batches:
            writer.write_batch(_without_formulas(batch) if is_csv else batch)
            rows += len(batch)
    return rows


def _without_formulas(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Puts an apostrophe before text that a spreadsheet would run. A negative number is no formula."""
    columns = [
        pc.replace_substring_regex(column, r"(?s)^([=+@\r].*|-.*[^0-9].*)$", r"'\1")
        if column.type == pa.string()
        else column
        for column in batch.columns
    ]
    return pa.record_batch(columns, schema=batch.schema)
