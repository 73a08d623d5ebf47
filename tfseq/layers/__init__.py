"""Plain Keras layers, usable on their own."""
