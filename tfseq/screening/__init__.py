"""Tells damaged events from a site that has changed, before any training. Nothing here imports TensorFlow."""
