"""Checks of arguments that several parts share."""

from numbers import Integral
from typing import Any

from treechain.errors import InputError


def whole_number(name: str, value: Any, low: int = 1, high: int | None = None) -> int:
    """`value` as a plain int, if it is an integer in the range. Floats and booleans are not."""
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not whole or value < low or (high is not None and value > high):
        upto = "" if high is None else f" to {high:,}"
        raise InputError(f"{name} must be a whole number from {low:,}{upto}, not {value!r}")
    return int(value)
