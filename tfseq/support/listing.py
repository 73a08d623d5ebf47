"""Shortens a list of names for a message."""

from collections.abc import Sequence

_SHOWN_NAMES = 30
_SHOWN_CHARACTERS = 100


def listing(names: Sequence[str]) -> str:
    """The first of these column names, for people, and how many more there are."""
    shown = ", ".join(repr(name[:_SHOWN_CHARACTERS]) for name in names[:_SHOWN_NAMES])
    return shown if len(names) <= _SHOWN_NAMES else f"{shown} and {len(names) - _SHOWN_NAMES:,} more"
