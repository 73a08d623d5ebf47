"""Which articles of a history a RARE attends to."""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfseq.data.indices import UNKNOWN, indices_in

if TYPE_CHECKING:
    from tfseq.models.rare.model import RARE


def attention_weights(model: "RARE", history: list[str]) -> list[float] | None:
    """One for each id. It is 0 for an unknown article, and for one that lies further back than the encoders read."""
    if model.attention is None or model.specific_encoder is None:
        return None
    length = model.settings.history_length
    items = indices_in(model.news.ids, pa.array(history, pa.string()))
    places = np.flatnonzero(items != UNKNOWN)[-length:]
    weights = np.zeros(len(history))
    if len(places):
        padding = length - len(places)
        recent = tf.pad(model.store().vectors(items[places]), [[padding, 0], [0, 0]])
        is_read = tf.range(length) >= padding
        inputs, mask = model.network.encoder_inputs(recent[None], is_read[None])
        states = model.specific_encoder(inputs, mask=mask)
        weights[places] = model.attention.attention(states, mask)[0, padding:]
    return weights.tolist()
