"""Ids as places in a list of them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

UNKNOWN = -1


def indices_in(known: pa.Array, ids: pa.Array | list[str]) -> np.ndarray:
    """The place of each of `ids` among the `known`, or UNKNOWN."""
    return pc.index_in(ids, known).fill_null(UNKNOWN).to_numpy()
