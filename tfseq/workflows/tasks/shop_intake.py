"""What a refresh, a rollback or the gate gives a shop's model: the items, prices and stock of today."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import pyarrow as pa

from tfseq.config import Config
from tfseq.data.catalogue import Catalogue
from tfseq.data.indices import UNKNOWN, indices_in
from tfseq.data.reading.vectors import with_vectors
from tfseq.data.vocabulary import Vocabulary
from tfseq.errors import InputError


class NewItems(NamedTuple):
    """What a refresh of a shop takes in."""

    catalogue: Catalogue | None  # without vectors
    vectors: Path | None
    dropped: dict[str, int]  # of its rows
    is_whole: bool  # whether it is the config's, and takes the place of the model's. Otherwise it has changed rows


@runtime_checkable
class CatalogueKeeper(Protocol):
    """A model that can take a catalogue without training."""

    @property
    def vocabulary(self) -> Vocabulary: ...

    def with_catalogue(self, catalogue: Catalogue, /) -> Any:
        """A copy that has this whole catalogue."""


def catalogue_in(model: Any) -> Catalogue | None:
    return model.vocabulary.catalogue if isinstance(model, CatalogueKeeper) else None


def informed_of(model: Any, catalogue: Catalogue | None) -> Any:
    """`model` with today's `catalogue`, if it can take one. It keeps its own vectors if those are of another size."""
    if catalogue is None or not isinstance(model, CatalogueKeeper):
        return model
    own = model.vocabulary.catalogue
    if own is not None and own.digest == catalogue.digest:
        return model
    if own is not None and own.vector_size != catalogue.vector_size:
        catalogue = _with_vectors_of(own, catalogue)
    return model.with_catalogue(catalogue)


def take_in(model: Any, new: NewItems, config: Config) -> tuple[Any, dict[str, int]]:
    """A copy of the live `model` with the new rows, and counts of what went in."""
    own = catalogue_in(model)
    if own is None:
        raise InputError(f"{config.output}: the live model has no catalogue. Set data.items, and train once.")
    catalogue = own
    if new.catalogue is not None:
        catalogue = new.catalogue if new.is_whole else own.updated(new.catalogue, now=np.inf)
    clicked_ids = model.vocabulary.clicked().ids
    check_shares_an_id(catalogue, clicked_ids, config)
    catalogue = _with_vectors_of(own, catalogue)
    if new.vectors is not None:
        catalogue = _with_new_vectors(catalogue, new.vectors, config)

    covered = int((indices_in(catalogue.ids, clicked_ids) != UNKNOWN).sum())
    new_rows = int((indices_in(own.ids, catalogue.ids) == UNKNOWN).sum())
    counts = {
        "catalogue_rows": len(catalogue),
        "new_rows": new_rows,
        "removed_rows": len(own) + new_rows - len(catalogue),
        "rows_without_clicks": len(catalogue) - covered,
        "items_without_a_row": len(clicked_ids) - covered,
    }
    counts |= {f"dropped_{reason}": count for reason, count in new.dropped.items()}
    return model.with_catalogue(catalogue), {name: count for name, count in counts.items() if count}


def check_shares_an_id(catalogue: Catalogue, clicked_ids: pa.Array, config: Config) -> None:
    if (indices_in(catalogue.ids, clicked_ids) == UNKNOWN).all():
        raise InputError(
            f"{config.data.items}: it shares no id with the log: it has ids such as {catalogue.ids[0].as_py()[:60]!r}, "
            f"and the log such as {clicked_ids[0].as_py()[:60]!r}. Check data.item_columns.id and data.columns.item."
        )


def _with_vectors_of(source: Catalogue, catalogue: Catalogue) -> Catalogue:
    """`catalogue` with the vectors that `source` has for its items, and zeros for the others."""
    if source.vectors is None:
        return replace(catalogue, vectors=None)
    rows = indices_in(source.ids, catalogue.ids)
    return replace(catalogue, vectors=np.where(rows[:, None] == UNKNOWN, 0, source.vectors[rows]))


def _with_new_vectors(catalogue: Catalogue, source: Path, config: Config) -> Catalogue:
    """An item that `source` has no vector for keeps its own."""
    given = with_vectors(catalogue, source, config.data, config.data.item_format)
    if catalogue.vectors is None or given.vectors is None or given.vector_size != catalogue.vector_size:
        had = "none" if catalogue.vectors is None else f"those of size {catalogue.vector_size}"
        raise InputError(f"{source}: its vectors have size {given.vector_size}, and the model had {had}. Train again.")
    is_given = given.vectors.any(axis=1, keepdims=True)
    return replace(catalogue, vectors=np.where(is_given, given.vectors, catalogue.vectors))
