"""Puts a GRU4Rec's network and head together as a ranker."""

import numpy as np
import scipy.sparse as sparse

from tfseq.data.event_types import purchase_type, type_number
from tfseq.features.bought_together import bought_together
from tfseq.features.events import type_numbers
from tfseq.features.session_features import SessionFeatures
from tfseq.models.gru4rec import newcomers
from tfseq.models.gru4rec.network import SessionNetwork
from tfseq.models.gru4rec.replayer import Replayer
from tfseq.ranking.incremental import IncrementalRanker
from tfseq.ranking.reranking import RerankingRanker


def ranker_without_head(network: SessionNetwork) -> IncrementalRanker:
    """The GRU's own order."""
    return IncrementalRanker(Replayer(network))


def ranker_with_head(network: SessionNetwork, is_cold: np.ndarray | None = None) -> RerankingRanker:
    """For a network that has a head, fitted or not. `is_cold` is as in `IncrementalRanker`."""
    head = network.head
    assert head is not None
    features = SessionFeatures(network.item_matrix().numpy(), head.counts(), head.inputs, network.item_content())
    bonuses = newcomers.bonuses(network.vocabulary, network.newcomers)
    return RerankingRanker(Replayer(network), head, features, _companions(network), is_cold, bonuses)


def _companions(network: SessionNetwork) -> sparse.csr_array | None:
    assert network.head is not None
    type_names = network.vocabulary.type_names
    purchase = network.settings.purchase_type or purchase_type(type_names)
    if purchase not in type_names:
        return None
    counted = network.head.counted
    return bought_together(
        counted.filter_events(type_numbers(counted, type_names) == type_number(purchase, type_names))
    )
