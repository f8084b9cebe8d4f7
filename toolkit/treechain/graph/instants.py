"""Instants as the graph stores them: UTC text of one width, which sorts as time does."""

from contextlib import suppress
from datetime import UTC, date, datetime, time
from numbers import Number
from typing import Any

from treechain.errors import InputError

When = str | date | datetime
DAY = slice(len("2000-01-01"))


def instant(value: Any, name: str, *, end: bool = False) -> str:
    """`value` in stored form. A date gets the time 00:00, or 23:59:59.999999 with `end`."""
    try:
        moment = value if isinstance(value, date) else _parse(value)
        if not isinstance(moment, datetime):
            moment = datetime.combine(moment, time.max if end else time.min)
        if moment.utcoffset() is not None:
            moment = moment.astimezone(UTC).replace(tzinfo=None)
    except (ValueError, OverflowError):
        raise InputError(
            f"{name} must be an ISO date or time, such as 2026-08-30 or 2026-08-30T14:05:00Z, "
            f"not {value!r}"
        ) from None
    return moment.isoformat(timespec="microseconds") + "Z"


def start_of(period: str) -> str:
    """The first instant of a year, month or day, written 2026, 2026-08 or 2026-08-30."""
    return period + "0000-01-01T00:00:00.000000Z"[len(period) :]


def _parse(value: Any) -> date:
    if isinstance(value, Number):
        raise ValueError("a number could count seconds, days or digits")
    text = str(value)
    with suppress(ValueError):
        return date.fromisoformat(text)
    return datetime.fromisoformat(text)
