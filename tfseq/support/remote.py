"""Paths with a scheme, such as gs://bucket/key. tfseq works on local copies of them."""

import contextlib
import glob
import re
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path, PosixPath
from typing import Any

import duckdb

from tfseq.errors import InputError

_SCHEME = re.compile(r"([a-z][a-z0-9]+):/+")
# Any other scheme is TensorFlow's.
_READ_BY_DUCKDB = {"s3", "s3a", "s3n", "r2", "gcs", "az", "azure", "abfss", "http", "https", "hf"}
# An object store cannot rename a folder, and a SavedModel does not load without this file.
_WRITTEN_LAST = "saved_model.pb"
# Manifests and block lists. Weights are written once.
_MAY_CHANGE = (".json", ".txt")
_SHOWN_CHARACTERS = 300
_mirrors: dict[Path, "_Mirror"] = {}


class Url(PosixPath):
    """A path that keeps the two slashes after its scheme."""

    def __str__(self) -> str:
        return re.sub(r"^(\w+):/?", r"\1://", super().__str__(), count=1)

    @property
    def scheme(self) -> str:
        """Such as `gs`."""
        return self.parts[0].removesuffix(":")


def located(path: str | Path) -> Path:
    """A `Url`, if `path` starts with another scheme than `file`."""
    text = str(path)
    match = _SCHEME.match(text)
    if not match:
        return Path(path)
    if match[1] == "file":
        return Path("/", text[match.end() :])
    return Url(text)


def _unreachable(url: Url, cause: str) -> InputError:
    return InputError(f"{url}: {cause[:_SHOWN_CHARACTERS]}. Check the path and your credentials.")


@contextlib.contextmanager
def _tensorflow_files(url: Url) -> Iterator[Any]:
    import tensorflow as tf

    try:
        yield tf.io.gfile
    except tf.errors.OpError as error:
        raise _unreachable(url, error.message) from error


def _ask_duckdb(query: str, url: Url) -> list[Any]:
    try:
        with duckdb.connect() as connection:
            return [value for (value,) in connection.execute(query, [str(url)]).fetchall()]
    except duckdb.Error as error:
        raise _unreachable(url, str(error)) from error


def files_at(url: Url) -> list[tuple[Url, Url]]:
    """Each file that a file, folder or glob names, beside the match that it lies at or under."""
    if url.scheme in _READ_BY_DUCKDB:
        may_name_files = url.suffix or glob.has_magic(str(url))
        names = _ask_duckdb("FROM glob($1)", url) if may_name_files else []
        if names:
            return [(Url(name), Url(name)) for name in names]
        return [(url, Url(name)) for name in _ask_duckdb("FROM glob($1)", url / "**")]
    with _tensorflow_files(url) as gfile:
        matches = map(Url, gfile.glob(str(url)) if glob.has_magic(str(url)) else [url])
        return [(match, file) for match in matches for file in _walk(gfile, match)]


def _walk(gfile: Any, url: Url, skipped: Collection[str] = ()) -> Iterator[Url]:
    if gfile.isdir(str(url)):
        for name in {name.strip("/") for name in gfile.listdir(str(url))} - {"", ".", "..", *skipped}:
            yield from _walk(gfile, url / name)
    elif gfile.exists(str(url)):
        yield url


@contextlib.contextmanager
def downloaded(file: Path) -> Iterator[Path]:
    """A local file of the same name and content."""
    if not isinstance(file, Url):
        yield file
        return
    with tempfile.TemporaryDirectory(prefix="tfseq-") as scratch:
        copy = Path(scratch, file.name.partition("?")[0])
        if file.scheme in _READ_BY_DUCKDB:
            copy.write_bytes(b"".join(_ask_duckdb("SELECT content FROM read_blob($1)", file)))
        else:
            with _tensorflow_files(file) as gfile:
                gfile.copy(str(file), str(copy))
        yield copy


def exists(path: Path) -> bool:
    """Whether there is such a file or folder, here or remote."""
    if not isinstance(path, Url):
        return path.exists()
    with _tensorflow_files(path) as gfile:
        return gfile.exists(str(path))


@contextlib.contextmanager
def uploaded(file: Path) -> Iterator[Path]:
    """A local path. What is written there becomes `file`."""
    if not isinstance(file, Url):
        yield file
        return
    with tempfile.TemporaryDirectory(prefix="tfseq-") as scratch:
        copy = Path(scratch, file.name)
        yield copy
        with _tensorflow_files(file) as gfile:
            gfile.copy(str(copy), str(file))


@contextlib.contextmanager
def mirrored(folder: str | Path, skipped: Collection[str] = ()) -> Iterator[Path]:
    """A local folder to work in. If it is a copy, what changes in it is uploaded at the end, even after an error.

    Args:
        skipped: names in the folder that are copied in neither direction. Hidden files are never uploaded.
    """
    url = located(folder)
    if not isinstance(url, Url):
        yield url
        return
    with tempfile.TemporaryDirectory(prefix="tfseq-") as scratch:
        mirror = _Mirror(url, Path(scratch), skipped)
        _mirrors[Path(scratch)] = mirror
        try:
            mirror.download()
            yield Path(scratch)
        finally:
            _mirrors.pop(Path(scratch)).upload()


def upload_now(folder: Path) -> None:
    """Uploads the changes in a folder that `mirrored` gave, so that they outlive a killed process."""
    if folder in _mirrors:
        _mirrors[folder].upload()


@contextlib.contextmanager
def up_to_date(folder: Path) -> Iterator[None]:
    """Brings such a folder what others have written since, and uploads it straight after the block."""
    upload_now(folder)
    if folder in _mirrors:
        _mirrors[folder].download()
    yield
    upload_now(folder)


def _without_partial_versions(names: Collection[Path]) -> list[Path]:
    """Leaves out the files of any version whose upload was cut short, or is under way."""
    begun = {name.parts[:2] for name in names if name.parts[:1] == ("serving",)}
    whole = {name.parts[:2] for name in names if name.name == _WRITTEN_LAST}
    partial = begun - whole
    return [name for name in names if name.parts[:2] not in partial]


class _Mirror:
    """A remote folder and its local copy. Names are relative to either."""

    def __init__(self, url: Url, local: Path, skipped: Collection[str]) -> None:
        self._url = url
        self._local = local
        self._skipped = skipped
        self._known: dict[Path, tuple[int, ...]] = {}

    def download(self) -> None:
        try:
            with _tensorflow_files(self._url) as gfile:
                files = _walk(gfile, self._url, self._skipped)
                names = {Path(*file.parts[len(self._url.parts) :]) for file in files}
                for name in _without_partial_versions(names):
                    if name not in self._known or name.suffix in _MAY_CHANGE:
                        self._fetch(gfile, name)
            for name in self._known.keys() - names:
                self._remove_locally(name)
        finally:
            self._known = self._stamps()

    def _fetch(self, gfile: Any, name: Path) -> None:
        file = self._local / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.unlink(missing_ok=True)  # it may be a hard link
        gfile.copy(str(self._url / name), str(file))

    def _remove_locally(self, name: Path) -> None:
        """The file, and the folders that it leaves empty."""
        (self._local / name).unlink()
        with contextlib.suppress(OSError):
            for folder in name.parents[:-1]:
                (self._local / folder).rmdir()

    def _stamps(self) -> dict[Path, tuple[int, ...]]:
        files = ((file.relative_to(self._local), file.stat()) for file in self._local.rglob("*") if file.is_file())
        return {
            name: (facts.st_ino, facts.st_size, facts.st_mtime_ns)
            for name, facts in files
            if name.parts[0] not in self._skipped and not any(part.startswith(".") for part in name.parts)
        }

    def upload(self) -> None:
        stamps = self._stamps()
        changed = [name for name in stamps if stamps[name] != self._known.get(name)]
        with _tensorflow_files(self._url) as gfile:
            if any(gfile.exists(str(self._url / name)) for name in changed if name not in self._known):
                raise InputError(f"{self._url}: another run has written here meanwhile. Run again when it has ended.")
            for name in sorted(changed, key=lambda name: (name.name == _WRITTEN_LAST, name)):
                gfile.makedirs(str((self._url / name).parent))
                draft = str((self._url / name).with_name(f".incoming-{self._local.name}"))
                gfile.copy(str(self._local / name), draft)
                gfile.rename(draft, str(self._url / name), overwrite=True)
            gone = sorted(self._known.keys() - stamps.keys(), key=lambda name: name.name != _WRITTEN_LAST)
            for name in gone:
                gfile.remove(str(self._url / name))
            emptied = {folder for name in gone for folder in name.parents if not (self._local / folder).exists()}
            for url in sorted((self._url / folder for folder in emptied), reverse=True):
                if gfile.isdir(str(url)) and not any(_walk(gfile, url)):
                    gfile.rmtree(str(url))
        self._known = stamps
