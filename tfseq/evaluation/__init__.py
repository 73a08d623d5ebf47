"""Measures models on sessions that they have not seen, and decides whether to serve them."""
