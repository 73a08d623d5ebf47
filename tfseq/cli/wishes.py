"""Reads the options of `tfseq recommend` into the keywords of `Recommender.recommend`."""

import re
from datetime import datetime
from typing import Any

from tfseq.client.rules import MAX, MIN
from tfseq.errors import InputError

_BOUNDS = {">=": MIN, "<=": MAX}


def read_where(options: list[str]) -> dict[str, Any]:
    """From `category=boots`, `price>=10` and `price<=50`. Several values for a column mean any of them."""
    values: dict[str, list[str]] = {}
    ranges: dict[str, dict[str, str]] = {}
    for option in options:
        column, sign, value = _parts("([^=<>]+)(=|>=|<=)(.*)", option, "--where category=boots, or 'price<=50'")
        if sign == "=":
            values.setdefault(column, []).append(value)
        else:
            ranges.setdefault(column, {})[_BOUNDS[sign]] = value
        if column in values and column in ranges:
            raise InputError(f"--where takes either values or a range for {column!r}")
    return {**values, **ranges}


def read_max_per(options: list[str]) -> dict[str, int]:
    """From `category=2`."""
    pairs = (_parts(r"([^=]+)= *(\d+)", option, "--max-per category=2") for option in options)
    return {column: int(limit) for column, limit in pairs}


def read_boost(options: list[str]) -> dict[str, dict[str, float]]:
    """From `brand=Acme:1.5`. The factor follows the last colon."""
    boost: dict[str, dict[str, float]] = {}
    for option in options:
        column, value, factor = _parts(r"([^=]+)=(.*): *(\d*\.?\d+(?:e-?\d+)?)", option, "--boost brand=Acme:1.5")
        boost.setdefault(column, {})[value] = float(factor)
    return boost


def read_time(option: str) -> float | datetime | None:
    """From Unix seconds or an ISO date. An empty one is not known."""
    if not option:
        return None
    if re.fullmatch(r"\d+\.?\d*", option):
        return float(option)
    try:
        return datetime.fromisoformat(option)
    except ValueError as error:
        raise InputError(f"--time takes Unix seconds or a date such as 2024-03-01T09:30, not {option!r:.60}") from error


def _parts(pattern: str, option: str, example: str) -> list[str]:
    match = re.fullmatch(pattern, option, re.DOTALL)
    if match is None:
        raise InputError(f"{option!r:.60} cannot be read. Write it as in {example}")
    return [part.strip() for part in match.groups()]
