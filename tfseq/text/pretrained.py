"""A pretrained sentence encoder, from the Hugging Face hub or a folder, and the cache of its vectors."""

import contextlib
import hashlib
import importlib.util
import os
import sqlite3
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from tfseq.errors import InputError
from tfseq.text import bert

_FILES = (bert.CONFIG_FILE, bert.TOKENIZER_FILE, bert.WEIGHTS_FILE, bert.POOLING_FILE)
_PACKAGES = ("huggingface_hub", "safetensors", "tokenizers")
# So many vectors are made before they are stored, so that a killed run loses few.
_TEXTS_PER_COMMIT = 10_000
_LOCK_WAIT_SECONDS = 60


@dataclass(frozen=True)
class Pretrained:
    """Names one encoder exactly, so that a refresh makes its vectors as training did.

    Args:
        name: a folder, or a model on the hub.
        revision: the hub's commit, or None for a folder.
        digest: of its files.
        size: the width of its vectors.
    """

    name: str
    revision: str | None
    digest: str
    size: int

    @classmethod
    def find(cls, name: str) -> Self:
        """The encoder that has this name now. One from the hub is downloaded."""
        _check_installed()
        is_local = Path(name).is_absolute()
        folder = Path(name) if is_local else _download(name, None)
        size = bert.read_config(folder)["hidden_size"]
        return cls(name, None if is_local else folder.name, _digest_of(folder), size)

    def vectors(self, texts: pa.Array) -> np.ndarray:
        """[texts, size], with zeros for an empty text. The encoder is loaded only for texts that it has never seen."""
        sentences = texts.to_pylist()
        vectors = np.zeros((len(sentences), self.size), np.float32)
        with contextlib.closing(self._open_cache()) as cache:
            missing = list(dict.fromkeys(text for text in sentences if text and _cached(cache, text) is None))
            if missing:
                self._add_to(cache, missing)
            for row, text in enumerate(sentences):
                if text:
                    vectors[row] = _cached(cache, text)
        return vectors

    def _open_cache(self) -> sqlite3.Connection:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tfseq", "vectors")
        file = folder / f"{self.digest}.sqlite"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            cache = sqlite3.connect(file, timeout=_LOCK_WAIT_SECONDS)
            cache.execute("CREATE TABLE IF NOT EXISTS vectors (text_hash BLOB PRIMARY KEY, vector BLOB)")
        except (OSError, sqlite3.Error) as error:
            raise InputError(f"{file}: {error}. Delete this cache, or set XDG_CACHE_HOME to another folder.") from error
        return cache

    def _add_to(self, cache: sqlite3.Connection, texts: list[str]) -> None:
        _check_installed()
        folder = Path(self.name) if self.revision is None else _download(self.name, self.revision)
        if _digest_of(folder) != self.digest:
            raise InputError(f"{folder}: this is not the encoder that the model was trained with. Put that one back.")
        encoder = bert.Bert(folder)
        for start in range(0, len(texts), _TEXTS_PER_COMMIT):
            part = texts[start : start + _TEXTS_PER_COMMIT]
            vectors = encoder.encode(part).astype("<f4")
            rows = [(_hash_of(text), vector.tobytes()) for text, vector in zip(part, vectors, strict=True)]
            with cache:
                cache.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)


def _check_installed() -> None:
    if not all(importlib.util.find_spec(package) for package in _PACKAGES):
        raise InputError("a pretrained model.text needs more packages. Install tfseq with its extra `pretrained`.")


def _download(name: str, revision: str | None) -> Path:
    import huggingface_hub

    try:
        return Path(huggingface_hub.snapshot_download(name, revision=revision, allow_patterns=list(_FILES)))
    except (OSError, ValueError) as error:
        raise InputError(f"model.text: {name!r} is no folder, and the hub did not give it: {error}") from error


def _digest_of(folder: Path) -> str:
    digest = hashlib.sha256(str(bert.MAX_TOKENS).encode())
    for name in _FILES:
        if (folder / name).is_file():
            with (folder / name).open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _hash_of(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()


def _cached(cache: sqlite3.Connection, text: str) -> np.ndarray | None:
    row = cache.execute("SELECT vector FROM vectors WHERE text_hash = ?", (_hash_of(text),)).fetchone()
    return None if row is None else np.frombuffer(row[0], "<f4")
