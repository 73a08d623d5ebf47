"""Small helpers that any part may use. None needs TensorFlow."""
