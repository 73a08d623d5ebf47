"""Finds a log's files and opens them, compressed or not."""

import bz2
import glob
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from tfseq.errors import InputError
from tfseq.support import remote

READ_FAILURES = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_NOT_DATA = {".md", ".yaml", ".yml", ".crc", ".html"}


def find_files(source: Path, excluded: Collection[Path] = ()) -> list[Path]:
    """A log's files, in order. Raises if there are none.

    Args:
        source: a file, folder or glob, here or remote.
        excluded: files at or under these paths are left out.
    """
    if isinstance(source, remote.Url):
        pairs = remote.files_at(source)
        found: set[Path] = {file for top, file in pairs if all(map(_is_data, file.parts[len(top.parts) :]))}
    else:
        matches = [source] if source.exists() else map(Path, glob.glob(str(source), recursive=True))  # noqa: PTH207
        found = {file.resolve() for match in matches for file in _data_files(match)}
    if not found:
        raise InputError(f"{source}: there is no such file, or no data file in that folder. Check the path.")
    left_out = {path if isinstance(path, remote.Url) else path.resolve() for path in excluded}
    files = sorted(file for file in found if left_out.isdisjoint([file, *file.parents]))
    if not files:
        raise InputError(f"{source}: all of it is test data or lies in the output folder. Keep these apart.")
    return files


def _is_data(name: str) -> bool:
    return not name.startswith((".", "_")) and Path(name).suffix.lower() not in _NOT_DATA


def _data_files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for child in path.iterdir():
        if _is_data(child.name):
            yield from _data_files(child)


def _open_only_member(path: Path) -> IO[bytes]:
    archive = zipfile.ZipFile(path)
    members = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
    if len(members) != 1:
        raise InputError(f"{path}: the archive holds {len(members)} files, not one. Unpack it first.")
    return archive.open(members[0])


DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_only_member,
    ".zst": lambda path: pa.input_stream(path, "zstd"),
}


def open_bytes(path: Path) -> IO[bytes]:
    """The file's content, decompressed as its suffix says."""
    decompressor = DECOMPRESSORS.get(path.suffix.lower())
    return decompressor(path) if decompressor else path.open("rb")
