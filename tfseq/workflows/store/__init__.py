"""The run folder: where things lie, what versions record, and what is pruned or forgotten."""
