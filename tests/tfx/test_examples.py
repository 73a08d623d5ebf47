"""Users' histories on their way through the pipeline's records."""

import collections

import numpy as np
import tensorflow as tf

from tfseq import read_log
from tfseq.data.log import Split
from tfseq.tfx import examples, user_code


def test_the_records_keep_types_visits_and_baskets(full_shop, tmp_path):
    split = read_log(full_shop[0]).split()
    for name, sessions in split._asdict().items():
        examples.write_split(sessions, name, str(tmp_path / name))
    read = Split(*(examples.read_sessions([f"{tmp_path}/{name}/*"]) for name in split._fields))
    assert read.digest() == split.digest()
    np.testing.assert_array_equal(read.train.basket_starts(), split.train.basket_starts())
    assert read.train.vocabulary.type_names == split.train.vocabulary.type_names != ()
    assert read.train.vocabulary.spans_visits


def test_transform_counts_each_event_of_a_continued_history_once(full_shop):
    split = read_log(full_shop[0]).split()
    held = split.validation
    inputs = {
        examples.ITEMS: tf.RaggedTensor.from_row_lengths(held.items, held.lengths).to_sparse(),
        examples.PREDICTIONS: tf.sparse.from_dense((held.lengths - held.context)[:, None]),
    }
    counted = np.append(split.train.items, held.items[~user_code._is_in_train_too(inputs).numpy()])
    expected = split.all_sessions().vocabulary
    assert collections.Counter(held.ids.take(counted).to_pylist()) == dict(
        zip(expected.ids.to_pylist(), expected.counts, strict=True)
    )
