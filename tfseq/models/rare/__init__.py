"""RARE: the model, its batches and negatives, and the import of its authors' checkpoints."""
