import shutil

import numpy as np
import pytest

from tfseq import Client, GRU4Rec, Recommender
from tfseq.export import blocking


def assert_ranked_by_cosine(answer, model, item, blocked=()):
    ids, vectors, is_offered = model.item_vectors()
    ids = ids.to_pylist()
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines = dict(zip(ids, units @ units[ids.index(item)], strict=True))
    offered = {name for name, is_on in zip(ids, is_offered, strict=True) if is_on} - {item, *blocked}
    assert set(answer.items) == offered
    assert answer.scores == pytest.approx([cosines[name] for name in answer.items], abs=1e-5)
    assert answer.scores == sorted(answer.scores, reverse=True)


@pytest.mark.parametrize(("model", "export"), [("trained", "exported"), ("rare", "rare_exported")])
def test_a_served_model_ranks_the_other_offered_items_by_cosine(request, model, export, tmp_path, start_server):
    model, folder = request.getfixturevalue(model), shutil.copytree(request.getfixturevalue(export), tmp_path / "1")
    ids, _, is_offered = model.item_vectors()
    item, blocked, *_ = ids.filter(is_offered).to_pylist()
    blocking.block(folder, [blocked])
    with Client(start_server(tmp_path).grpc_address, timeout=60) as client:
        answer, unknown = client.similar_many([item, "?"], k=1000)
        assert client.similar(item, k=2).items == answer.items[:2]
    assert_ranked_by_cosine(answer, model, item, [blocked])
    assert unknown.items == []
    assert unknown.status == "unknown_item"


def test_a_bias_does_not_count_as_likeness(shop):
    model = GRU4Rec(shop.train.vocabulary, recipe="paper-2018", units=5, seed=0)
    model.item_space.table.assign(np.random.default_rng(0).normal(size=model.item_space.table.shape))
    assert_ranked_by_cosine(Recommender(model).similar("maps-3", k=1000), model, "maps-3")
