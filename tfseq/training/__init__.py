"""Losses, optimisers, sampling and the hooks around Keras' `fit`."""
