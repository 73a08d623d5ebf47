"""Run by test_devices.py: trains on two logical devices, which must be made before TensorFlow starts."""

import json
import sys

import numpy as np
import tensorflow as tf

import tfseq
from tfseq.data.demo import news_site, shop_log
from tfseq.ops import devices

two = [tf.config.LogicalDeviceConfiguration()] * 2
tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], two)
kind, settings = sys.argv[1], json.loads(sys.argv[2])
with devices.strategy_named("mirrored").scope():
    if kind == "gru4rec":
        train, validation = tfseq.read_log(shop_log(sessions=1500, items=120)).split(0.2)
        model = tfseq.GRU4Rec(train.vocabulary, **settings)
        model.fit(train, verbose=0)
    else:
        train, validation = tfseq.read_news(*news_site(readers=250, articles=160, days=6)).split(0.2)
        model = tfseq.RARE(train, **settings)
        model.fit(model.batches(train), epochs=3, shuffle=False, verbose=0)
assert model.get_compile_config()["jit_compile"]
copies = [weight.value.values for weight in model.trainable_weights]
figures = tfseq.Recommender(model).evaluate(validation).figures["model"]
print(json.dumps(figures | {"in_step": all(np.array_equal(*pair) for pair in copies)}))
