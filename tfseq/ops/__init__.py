"""TensorFlow building blocks that know nothing of recommendation."""
