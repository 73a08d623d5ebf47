"""Which items are bought in one visit."""

import numpy as np
import scipy.sparse as sparse

from tfseq.data.sessions import Sessions, equals_before

MOST_COMPANIONS = 100
# A larger purchase is a wholesaler's, and its pairs would grow with the square of its size.
_MOST_LINES = 50
# Added to the divisor, so that one shared basket of two rare items is not the strongest bond of all.
_SHRINKAGE = 3.0


def bought_together(purchases: Sessions) -> sparse.csr_array:
    """[items, items] the shrunk cosine over the visits in which each was bought, for each item's best companions.

    Args:
        purchases: sessions or histories with their purchases alone.
    """
    item_count = len(purchases.ids)
    visits = np.cumsum(purchases.opens_visit()) - 1
    shape = (visits.max(initial=0) + 1, item_count)
    bought = sparse.csr_array((np.ones(len(visits), np.float32), (visits, purchases.items)), shape).sign()
    bought = bought[np.diff(bought.indptr) <= _MOST_LINES]
    both = (bought.T @ bought).tocoo()
    counts = both.diagonal()
    cosines = both.data / (np.sqrt(counts[both.row] * counts[both.col]) + _SHRINKAGE)

    best_first = np.argsort(-cosines, kind="stable")
    best_first = best_first[both.row[best_first] != both.col[best_first]]
    kept = best_first[equals_before(both.row[best_first]) < MOST_COMPANIONS]
    return sparse.csr_array((cosines[kept], (both.row[kept], both.col[kept])), (item_count, item_count))
