"""The simpler recommenders that a model is measured beside."""
