"""Hands freed memory back to the system."""

import ctypes
import gc


def return_memory() -> None:
    """A graph is full of cycles, and glibc keeps what is freed unless it is asked."""
    gc.collect()
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
    if trim:
        trim(0)
