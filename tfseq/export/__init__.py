"""Writes, checks and publishes SavedModels."""
