"""Streams a table to Parquet or CSV."""

import os
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from tfseq.errors import InputError
from tfseq.support import remote
from tfseq.support.atomic import atomically


def check_destination(path: Path) -> None:
    if path.suffix.lower() not in (".parquet", ".csv"):
        raise InputError(f"{path}: the name must end in .parquet or .csv.")
    path = remote.located(path)
    if remote.exists(path):
        raise InputError(f"{path}: this file exists. Remove it, or choose another name.")
    if not isinstance(path, remote.Url) and not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise InputError(f"{path}: {path.parent} is not a writable folder.")


def write_table(batches: Iterable[pa.RecordBatch], schema: pa.Schema, path: Path) -> int:
    """Returns the number of rows."""
    is_csv = path.suffix.lower() == ".csv"
    rows = 0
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
