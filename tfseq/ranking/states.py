"""The opaque state of the incremental step: the model's mark, some numbers in base64, and a checksum."""

import tensorflow as tf

MARK_LENGTH = _CHECKSUM_LENGTH = 16
_BYTES = [bytes([value]) for value in range(256)]


def _checksum(text: tf.Tensor) -> tf.Tensor:
    digits = tf.strings.to_hash_bucket_fast(text, 10**_CHECKSUM_LENGTH)
    return tf.strings.as_string(digits, width=_CHECKSUM_LENGTH, fill="0")


def pack(numbers: tf.Tensor, mark: str) -> tf.Tensor:
    """[rows] from float32 [rows, width]."""
    octets = tf.reshape(tf.bitcast(numbers, tf.uint8), [-1, 4 * numbers.shape[1]])
    text = mark + tf.io.encode_base64(tf.strings.reduce_join(tf.gather(_BYTES, tf.cast(octets, tf.int32)), 1))
    return text + _checksum(text)


def unpack(states: tf.Tensor, mark: str, width: int) -> tuple[tf.Tensor, tf.Tensor]:
    """The numbers [rows, width], which are zeros unless the state is sound; and what is wrong with it, or ""."""
    size, lengths = -(-16 * width // 3), tf.strings.length(states)
    padded = tf.where(lengths >= MARK_LENGTH + _CHECKSUM_LENGTH, states, " " * (MARK_LENGTH + _CHECKSUM_LENGTH))
    text = tf.strings.substr(padded, tf.zeros_like(lengths), tf.strings.length(padded) - _CHECKSUM_LENGTH)
    is_whole, is_own = text + _checksum(text) == states, tf.strings.substr(text, 0, MARK_LENGTH) == mark
    encoded = tf.strings.substr(text, MARK_LENGTH, size + 1)
    # Anyone can compute the checksum, and decoding raises on what is not base64.
    is_sound = (
        is_whole & is_own & (tf.strings.length(encoded) == size) & tf.strings.regex_full_match(encoded, r"[\w-]*")
    )
    octets = tf.io.decode_base64(tf.where(is_sound, encoded, "A" * size))
    numbers = tf.reshape(tf.io.decode_raw(octets, tf.float32), [-1, width])
    is_sound &= tf.reduce_all(tf.abs(numbers) < 2.0**24, 1)
    fault = tf.where(is_sound | (lengths == 0), "", tf.where(is_whole & ~is_own, "stale_state", "damaged_state"))
    return tf.where(is_sound[:, None], numbers, 0.0), fault
