"""The opaque state of the incremental step: the model's mark, some numbers in base64, and a checksum."""

import math

import tensorflow as tf

MARK_LENGTH = 16
_CHECKSUM_LENGTH = 16
_BYTES = [bytes([value]) for value in range(256)]
_FLOAT_BYTES = 4
_BYTES_PER_CHARACTER = 3 / 4
# No state that a model wrote holds a larger number, and up to here a float32 counts exactly.
_MOST_NUMBER = 2.0**24


def _checksum(text: tf.Tensor) -> tf.Tensor:
    digits = tf.strings.to_hash_bucket_fast(text, 10**_CHECKSUM_LENGTH)
    return tf.strings.as_string(digits, width=_CHECKSUM_LENGTH, fill="0")


def pack(numbers: tf.Tensor, mark: str) -> tf.Tensor:
    """The states [rows] that hold float32 `numbers` [rows, width]."""
    octets = tf.reshape(tf.bitcast(numbers, tf.uint8), [-1, _FLOAT_BYTES * numbers.shape[1]])
    raw = tf.strings.reduce_join(tf.gather(_BYTES, tf.cast(octets, tf.int32)), axis=1)
    text = mark + tf.io.encode_base64(raw)
    return text + _checksum(text)


def unpack(states: tf.Tensor, mark: str, width: int) -> tuple[tf.Tensor, tf.Tensor]:
    """The numbers [rows, width], which are zeros unless the state is sound; and what is wrong with it, or ""."""
    lengths = tf.strings.length(states)
    least_length = MARK_LENGTH + _CHECKSUM_LENGTH
    padded = tf.where(lengths >= least_length, states, " " * least_length)
    text = tf.strings.substr(padded, tf.zeros_like(lengths), tf.strings.length(padded) - _CHECKSUM_LENGTH)
    is_whole = text + _checksum(text) == states
    is_own = tf.strings.substr(text, 0, MARK_LENGTH) == mark

    size = math.ceil(_FLOAT_BYTES * width / _BYTES_PER_CHARACTER)
    encoded = tf.strings.substr(text, MARK_LENGTH, size + 1)
    # Anyone can compute the checksum, and decoding raises on what is not base64.
    is_base64 = (tf.strings.length(encoded) == size) & tf.strings.regex_full_match(encoded, r"[\w-]*")
    is_sound = is_whole & is_own & is_base64
    octets = tf.io.decode_base64(tf.where(is_sound, encoded, "A" * size))
    numbers = tf.reshape(tf.io.decode_raw(octets, tf.float32), [-1, width])
    is_sound &= tf.reduce_all(tf.abs(numbers) < _MOST_NUMBER, axis=1)

    fault = tf.where(is_whole & ~is_own, "stale_state", "damaged_state")
    return tf.where(is_sound[:, None], numbers, 0.0), tf.where(is_sound | (lengths == 0), "", fault)
