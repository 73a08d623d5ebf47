"""From files and tables to sessions. Nothing here imports TensorFlow."""
