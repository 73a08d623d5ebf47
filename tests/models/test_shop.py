"""GRU4Rec on a shop's whole data: a catalogue, event types and returning users."""

import itertools
import math
from collections import Counter

import keras
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import tfseq
from tfseq import GRU4Rec, InputError, Recommender
from tfseq.data import demo_shop
from tfseq.evaluation.next_click import COLD_ITEMS, RETURNS, goal_slice
from tfseq.models.gru4rec import newcomers
from tfseq.ranking.cold import COMPETING_COLD_ITEMS

START = 1_750_000_000
SMALL = {"units": 32, "batch_size": 32, "n_sample": 32, "gradient_steps": 2, "seed": 0}
events = st.lists(
    st.tuples(
        st.sampled_from(["boots-1", "tents-2", "maps-3", "skis-12", "?"]),
        st.sampled_from(["view", "cart", "purchase", "other"]),
        st.sampled_from([0, 20, 600, 90_000]),
    ),
    min_size=1,
    max_size=6,
)


@pytest.fixture(scope="module")
def full_shop():
    """Larger than the shared one, whose newest fifth has too few purchases to fit a head on."""
    return demo_shop.full_shop(users=1500, items=120)


@pytest.fixture(scope="module")
def split(full_shop):
    return tfseq.read_log(full_shop[0]).split(0.15)


@pytest.fixture(scope="module")
def model(split, full_shop):
    model = GRU4Rec(split.train.vocabulary.with_catalogue(tfseq.read_catalogue(full_shop[1])), **SMALL)
    model.fit(split.train, verbose=0)
    return model


@pytest.fixture(scope="module")
def served(model):
    return Recommender(model)


def test_the_goal_is_heeded_and_what_was_just_bought_is_not_offered_for_sale_again(served):
    items = [f"{aisle}-{number}" for aisle in ("boots", "tents", "lamps", "bikes") for number in range(1, 6)]

    def first_places(types):
        times = [START + 20 * place for place in range(len(types))]
        histories = [[item] * len(types) for item in items]
        answers = served.recommend_many(histories, types=[types] * 20, times=[times] * 20, goal="purchase")
        return sum(answer.items[0] == item for answer, item in zip(answers, items, strict=True))

    assert first_places(["view", "cart"]) >= 18
    assert first_places(["view", "cart", "purchase"]) <= 2


def test_figures_are_given_for_each_goal_for_returns_and_for_cold_items(served, split):
    slices = served.evaluate(split.validation).slices
    for title in (*map(goal_slice, ("view", "cart", "purchase")), RETURNS, COLD_ITEMS):
        assert slices[title].figures["model"]["mrr"] > slices[title].figures["popularity"]["mrr"], title
    validation = split.validation
    types = np.array(validation.type_names)[validation.types[validation.target_events()]]
    assert slices[goal_slice("purchase")].predictions == np.count_nonzero(types == "purchase")


def test_lanes_and_the_scorer_read_types_pauses_and_goals_alike(model, split):
    headless = model.grown(model.vocabulary)
    headless.head.means.assign(tf.zeros(headless.head.means.shape))
    histories = split.train.take(np.arange(12))
    ids = model.vocabulary.ids.to_pylist()
    recommender = Recommender(headless)
    reciprocal_ranks = []
    for start, target in zip(histories.offsets[histories.owners], range(len(histories.items)), strict=True):
        if target > start:
            *history, item = histories.ids.take(histories.items[start : target + 1]).to_pylist()
            *types, goal = np.array(histories.type_names)[histories.types[start : target + 1]].tolist()
            times = histories.times[start:target] / 1e6
            items = recommender.recommend(history, candidates=ids, types=types, times=times, goal=goal).items
            reciprocal_ranks.append(1 / (items.index(item) + 1) if item in items else 0)
    in_lanes = headless.evaluate(headless.batches(histories), verbose=0, return_dict=True)
    assert in_lanes["mrr"] == pytest.approx(np.mean(reciprocal_ranks), abs=1e-4)


@given(events, st.sampled_from([None, "view", "purchase"]))
def test_step_by_step_equals_the_whole_history_with_its_types_and_times(served, history, goal):
    ids, types, gaps = map(list, zip(*history, strict=True))
    times = (START + np.cumsum(gaps)).tolist()
    state = ""
    for end in range(1, len(ids) + 1):
        answer = served.step(ids[:end], state, types=types[:end], times=times[:end], goal=goal)
        state = answer.state
    whole = served.recommend(ids, types=types, times=times, goal=goal)
    assert answer.scores == pytest.approx(whole.scores, abs=1e-3)


def test_only_pauses_count_and_not_the_date(served):
    def scores(*times):
        return served.recommend(["boots-1", "tents-2"], times=times).scores

    assert scores(START, START + 30) == scores(START + 10**7, START + 10**7 + 30)
    assert scores(START, START + 30) != scores(START, START + 10**6)


def test_bought_together_is_the_shrunk_cosine_of_plain_counting(served, split, full_shop):
    log = full_shop[0].to_pandas()
    learnt_until = np.datetime64(int(split.train.times.max()), "us")
    purchases = log[(log.event_type == "purchase") & (log.timestamp <= learnt_until)]
    baskets = [set(basket) for _, basket in purchases.groupby("session_id").item_id]
    counts = Counter(item for basket in baskets for item in basket)
    pairs = Counter(pair for basket in baskets for pair in itertools.permutations(basket, 2))
    [(item, _)] = counts.most_common(1)
    expected = {b: both / (math.sqrt(counts[a] * counts[b]) + 3) for (a, b), both in pairs.items() if a == item}
    answer = served.bought_together(item, k=100)
    assert dict(zip(answer.items, answer.scores, strict=True)) == pytest.approx(expected)


def test_new_items_are_understood_offered_and_alike_without_training_and_flood_no_list(model, full_shop, tmp_path):
    rows = full_shop[1]
    [tent] = rows.filter(pc.equal(rows["item_id"], "tents-1")).to_pylist()
    new_rows = [tent | {"item_id": f"new-{number}", "title": f"{tent['title']} {number}"} for number in range(300)]
    catalogue = tfseq.read_catalogue(pa.concat_tables([rows, pa.Table.from_pylist(new_rows, rows.schema)]))
    model.with_catalogue(catalogue).save(tmp_path / "model.keras")
    served = Recommender(keras.saving.load_model(tmp_path / "model.keras"))

    after_a_new_tent = served.recommend(["new-7"], k=5, exclude=[row["item_id"] for row in new_rows])
    assert after_a_new_tent.status == "ok"
    assert after_a_new_tent.items[0].startswith("tents")
    alike = served.similar("new-7", k=6)
    assert all(item.startswith(("new", "tents")) for item in alike.items)
    # Fewer clicked items pass this filter than the shortlist holds.
    filtered = served.recommend(["tents-1"], k=10, where={"brand": tent["brand"]})
    for answer in [alike, filtered, *served.recommend_many([["tents-1"], ["tents-2"], ["boots-1"], []])]:
        assert sum(item.startswith("new") for item in answer.items) <= COMPETING_COLD_ITEMS
    assert any(item.startswith("new") for item in served.recommend(["tents-1"], k=10).items)
    only_new = served.recommend(["tents-1"], exclude=rows["item_id"].to_pylist()).items
    assert len(only_new) == 20


def test_a_row_describes_its_item_whatever_its_stock_and_an_unknown_column_is_named(model, full_shop):
    assert {name for name, _ in model.content_reader.slots} == {"category", "brand", "price"}
    with pytest.raises(InputError, match=r"'colour'.*brand"):
        GRU4Rec(model.vocabulary, content_columns=["colour"])


def test_the_users_own_vectors_place_a_cold_item(shop):
    ids = [*shop.train.vocabulary.ids.to_pylist(), "twin"]
    aisles = sorted({item.split("-")[0] for item in ids[:-1]})
    vectors = np.eye(len(aisles), dtype=np.float32)[[aisles.index(item.split("-")[0]) for item in [*ids[:-1], "maps"]]]
    catalogue = tfseq.read_catalogue(pa.table({"item_id": ids}), pa.table({"item_id": ids, "vector": vectors.tolist()}))
    model = GRU4Rec(shop.train.vocabulary.with_catalogue(catalogue), **SMALL, rerank=False)
    model.fit(shop.train, epochs=2, verbose=0)
    assert all(item.startswith("maps") for item in Recommender(model).similar("twin", k=5).items)


def test_a_papers_recipe_takes_bare_ids_a_visit_at_a_time(split, full_shop):
    vocabulary = split.train.vocabulary.with_catalogue(tfseq.read_catalogue(full_shop[1]))
    model = GRU4Rec(vocabulary, recipe="paper-2018", units=4)
    scored = sum(int(np.sum(block.is_scored)) for batch in model.batches(split.train) for block in batch.values())
    assert scored == np.count_nonzero(~split.train.opens_visit())
    assert len(model.vocabulary) == len(split.train.vocabulary)


def test_an_item_is_a_newcomer_from_its_arrival_until_it_is_clicked_or_has_waited_a_week():
    before = tfseq.Vocabulary(["old", "unwanted"], [5, 0])
    arrived = tfseq.Vocabulary(["old", "unwanted", "liked", "ignored"], [5, 0, 0, 0])
    waiting = newcomers.newcomers_in(arrived, before, {})
    # One unwanted item for each clicked one, of which a tenth are forgotten.
    assert newcomers.bonuses(arrived, waiting) == pytest.approx([0, 0, math.log(11), math.log(11)])
    waiting = newcomers.newcomers_in(tfseq.Vocabulary(arrived.ids, [5, 0, 1, 0]), arrived, waiting)
    for _ in range(2 * 7):
        assert list(waiting) == ["ignored"]
        waiting = newcomers.after_a_training(waiting)
    assert not waiting
