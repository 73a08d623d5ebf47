"""Turns a shop's catalogue into what GRU4Rec learns from: a few labels and one vector for each item."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sparse

from tfseq.data.catalogue import Catalogue
from tfseq.data.indices import UNKNOWN, indices_in
from tfseq.data.sessions import equals_before
from tfseq.errors import InputError
from tfseq.features.content import TELLING_PIECES, ContentShape, ItemContent
from tfseq.text.subwords import Subwords

_TEXT_WIDTH = 128
_MOST_VECTOR_WIDTH = 128
# Directions are found from so many items at most.
_MOST_SAMPLED_ITEMS = 50_000
_MOST_SLOTS = 12
_MOST_SLOTS_OF_A_COLUMN = 4
_MOST_NUMBERS = 2
_NUMBER_BUCKETS = 10
# A label of a single item says nothing that its id does not.
_LEAST_ITEMS_OF_A_LABEL = 2
# Stock says whether an item can be shown, not what it is. And today's would tell training what sold out.
_STOCK = re.compile(r"stock|availab|inventory|quantity|qty|sold.?out|^(is.?)?active$|status", re.IGNORECASE)
_SETTINGS_FILE = "content.json"
_ARRAYS_FILE = "content.npz"


@dataclass(frozen=True, eq=False)
class ContentReader:
    """What was learnt from one catalogue, so that a later one is read alike."""

    slots: list[tuple[str, int]]  # each has a column's name, and the place of a label in that column's lists
    edges: dict[str, list[float]]  # of each column of numbers, which become labels by their bucket
    labels: list[str]  # from number 1 on, each with its column's name
    subwords: Subwords | None
    piece_vectors: np.ndarray  # [subwords, text width]
    rarities: np.ndarray  # [subwords] their inverse document frequency
    vector_mean: np.ndarray  # [size of the user's vectors]
    vector_basis: np.ndarray  # [that size, their width here]

    @classmethod
    def learn(cls, catalogue: Catalogue, columns: Sequence[str] | None) -> Self:
        """From the catalogue that a model is first trained with.

        Args:
            columns: those that describe an item. Left out: all but those about stock.
        """
        attributes = catalogue.attributes
        if columns is None:
            columns = [name for name in attributes.column_names if not _STOCK.search(name)]
        for name in columns:
            if name not in attributes.column_names:
                known = ", ".join(attributes.column_names) or "none"
                raise InputError(f"model.content_columns names {name!r}, and the catalogue's columns are: {known}")
        numbers = [name for name in columns if pa.types.is_floating(attributes[name].type)]
        edges = {name: _bucket_edges(attributes[name]) for name in numbers}
        sample = catalogue.take(np.arange(0, len(catalogue), 1 + len(catalogue) // _MOST_SAMPLED_ITEMS))
        reader = cls([], edges, [], *_text_model(sample), *_principal_axes(sample.vectors))
        return replace(reader, slots=reader._useful_slots(catalogue, columns)).with_labels_of(catalogue)

    def _useful_slots(self, catalogue: Catalogue, columns: Sequence[str]) -> list[tuple[str, int]]:
        """Those whose labels group items. Each column's first slot comes before any second one."""
        slots = []
        for place in range(_MOST_SLOTS_OF_A_COLUMN):
            for name in columns:
                labels = self._labels_in(catalogue, name, place)
                counts = pc.value_counts(labels.drop_null()).field("counts").to_numpy()
                shared = counts[counts >= _LEAST_ITEMS_OF_A_LABEL]
                is_mostly_shared = 2 * shared.sum() > counts.sum()
                if is_mostly_shared and len(shared) > 1:
                    slots.append((name, place))
        return slots[:_MOST_SLOTS]

    def with_labels_of(self, catalogue: Catalogue) -> Self:
        """With any new labels after the known ones, which keep their numbers."""
        labels = dict.fromkeys(self.labels)
        for name, place in self.slots:
            counts = pc.value_counts(self._labels_in(catalogue, name, place).drop_null())
            shared = counts.field("values").filter(pc.greater_equal(counts.field("counts"), _LEAST_ITEMS_OF_A_LABEL))
            labels |= dict.fromkeys(sorted(shared.to_pylist()))
        return replace(self, labels=list(labels))

    @property
    def shape(self) -> ContentShape:
        vector_width = self.piece_vectors.shape[1] + self.vector_basis.shape[1]
        numbers = len(self._number_columns())
        return ContentShape(len(self.slots), 1 + len(self.labels), vector_width, numbers, len(self.rarities))

    def _number_columns(self) -> list[str]:
        return [name for name, _ in self.slots if name in self.edges][:_MOST_NUMBERS]

    def read(self, catalogue: Catalogue, ids: pa.Array) -> ItemContent:
        """The content of the items with these `ids`. A column that `catalogue` has lost counts as empty."""
        known = pa.array(self.labels, pa.string())
        labels = np.zeros((len(catalogue), len(self.slots)), np.int32)
        for slot, (name, place) in enumerate(self.slots):
            labels[:, slot] = 1 + indices_in(known, self._labels_in(catalogue, name, place))
        numbers = np.zeros((len(catalogue), self.shape.numbers), np.float32)
        for place, name in enumerate(self._number_columns()):
            edges = self.edges[name]
            standings = np.interp(_numbers_in(catalogue, name), edges, np.linspace(-1, 1, len(edges)))
            numbers[:, place] = np.nan_to_num(standings)
        piece_counts = _piece_counts(self.subwords, catalogue.texts)
        vectors = np.hstack([_unit(piece_counts @ self.piece_vectors), self._own_vectors(catalogue)], dtype=np.float32)
        content = ItemContent(labels, vectors, numbers, *self._telling_pieces(piece_counts))

        rows = indices_in(catalogue.ids, ids)
        has_row = (rows != UNKNOWN)[:, None]
        return ItemContent(*(np.where(has_row, part[rows], 0) for part in content))

    def _labels_in(self, catalogue: Catalogue, name: str, place: int) -> pa.Array:
        """[rows] the label at this place of a column, with the column's name before it; null where there is none."""
        attributes = catalogue.attributes
        if name in self.edges and place == 0:
            numbers = _numbers_in(catalogue, name)
            buckets = np.searchsorted(self.edges[name], numbers, side="right")
            values = pa.array(buckets, mask=np.isnan(numbers)).cast(pa.string())
        elif name in attributes.column_names and name not in self.edges and pa.types.is_list(attributes[name].type):
            lists = pc.list_slice(attributes[name].combine_chunks(), place, place + 1, return_fixed_size_list=True)
            values = pc.list_element(lists, 0)
        else:
            values = pa.nulls(len(catalogue), pa.string())
        return pc.binary_join_element_wise(name, pc.utf8_lower(values), "=")

    def _telling_pieces(self, piece_counts: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        """Each text's rarest subwords and their weights, both [texts, any]."""
        texts, pieces = piece_counts.nonzero()
        rarest_first = np.argsort(-self.rarities[pieces], kind="stable")
        places = equals_before(texts[rarest_first])
        kept = rarest_first[places < TELLING_PIECES]
        cells = (texts[kept], places[places < TELLING_PIECES])
        shape = (piece_counts.shape[0], TELLING_PIECES if self.subwords else 0)
        telling = np.zeros(shape, np.int32)
        telling[cells] = pieces[kept]
        weights = np.zeros(shape, np.float32)
        weights[cells] = self.rarities[pieces[kept]]
        return telling, _unit(weights)

    def _own_vectors(self, catalogue: Catalogue) -> np.ndarray:
        size, width = self.vector_basis.shape
        if catalogue.vectors is None or not size:
            return np.zeros((len(catalogue), width))
        if catalogue.vector_size != size:
            raise InputError(f"the items' vectors have size {catalogue.vector_size}, and the model's had {size}.")
        has_vector = catalogue.vectors.any(axis=1, keepdims=True)
        return np.where(has_vector, _unit((catalogue.vectors - self.vector_mean) @ self.vector_basis), 0)

    def save(self, folder: Path) -> None:
        subwords = self.subwords.to_text() if self.subwords else None
        settings = {"slots": self.slots, "edges": self.edges, "labels": self.labels, "subwords": subwords}
        (folder / _SETTINGS_FILE).write_text(json.dumps(settings))
        np.savez(folder / _ARRAYS_FILE, self.piece_vectors, self.rarities, self.vector_mean, self.vector_basis)

    @classmethod
    def load(cls, folder: Path) -> Self:
        settings = json.loads((folder / _SETTINGS_FILE).read_text())
        subwords = Subwords.from_text(settings["subwords"]) if settings["subwords"] else None
        slots = [(name, place) for name, place in settings["slots"]]
        with np.load(folder / _ARRAYS_FILE, allow_pickle=False) as arrays:
            return cls(slots, settings["edges"], settings["labels"], subwords, *arrays.values())


def _text_model(catalogue: Catalogue) -> tuple[Subwords | None, np.ndarray, np.ndarray]:
    """The subwords of its texts, their latent vectors and their rarities."""
    if not catalogue.has_text():
        return None, np.zeros((0, 0), np.float32), np.zeros(0, np.float32)
    subwords = Subwords.learn(catalogue.texts)
    texts_with_piece = _piece_counts(subwords, catalogue.texts).sign().sum(axis=0)
    rarities = np.log((len(catalogue) + 2) / (texts_with_piece + 1))
    piece_vectors = subwords.latent_vectors(catalogue.texts, _TEXT_WIDTH)
    return subwords, piece_vectors.astype(np.float32), rarities.astype(np.float32)


def _piece_counts(subwords: Subwords | None, texts: pa.Array) -> sparse.csr_array:
    """[texts, subwords]."""
    if subwords is None:
        return sparse.csr_array((len(texts), 0), dtype=np.float32)
    tokens = subwords.tokens(texts)
    cells = (tokens.value_rowids().numpy(), tokens.values.numpy())
    return sparse.csr_array((np.ones(len(cells[0]), np.float32), cells), (len(texts), subwords.size))


def _numbers_in(catalogue: Catalogue, name: str) -> np.ndarray:
    """[rows] NaN where there is none."""
    attributes = catalogue.attributes
    if name not in attributes.column_names or not pa.types.is_floating(attributes[name].type):
        return np.full(len(catalogue), np.nan)
    return attributes[name].to_numpy()


def _bucket_edges(column: pa.ChunkedArray) -> list[float]:
    """Rising, with about equally many items between each two."""
    numbers = column.drop_null().to_numpy()
    if not len(numbers):
        return [0.0]
    return np.unique(np.quantile(numbers, np.linspace(0, 1, _NUMBER_BUCKETS + 1))).tolist()


def _principal_axes(vectors: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The mean [size] of the `vectors` that are given, and the directions [size, width] in which they vary most."""
    if vectors is None or not vectors.any():
        return np.zeros(0, np.float32), np.zeros((0, 0), np.float32)
    given = vectors[vectors.any(axis=1)]
    mean = given.mean(axis=0)
    _, _, directions = np.linalg.svd(given - mean, full_matrices=False)
    return mean, directions[:_MOST_VECTOR_WIDTH].T


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.finfo(np.float32).tiny)
