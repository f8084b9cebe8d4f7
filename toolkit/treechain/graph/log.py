"""An event log as checked columns of text, ready to be stored."""

from collections.abc import Iterable, Mapping, Sized
from typing import TYPE_CHECKING, Any, NamedTuple

from treechain.errors import InputError
from treechain.graph.instants import instant
from treechain.graph.settings import check_name

if TYPE_CHECKING:
    import pandas as pd

MAX_EVENTS = 5_000_000


class Log(NamedTuple):
    time: list[str]
    subject: list[str]
    predicate: list[str]
    object: list[str]
    hint: list[str]
    valid_to: list[str | None]


def event_columns(events: Any) -> Log:
    """Check a DataFrame, or rows as tuples or dicts. An error names the row, counted from 0."""
    import pandas as pd

    if isinstance(events, Sized) and not isinstance(events, str) and len(events) > MAX_EVENTS:
        raise InputError(
            f"{len(events):,} events are too many at once: the limit is {MAX_EVENTS:,}"
        )
    if not isinstance(events, pd.DataFrame):
        if isinstance(events, str) or not isinstance(events, Iterable):
            raise InputError(
                f"events must be a DataFrame or a list of rows, not {type(events).__name__}: "
                "read a file with read_events"
            )
        events = pd.DataFrame([_named(row) for row in events])
    if len(events) == 0:
        return Log([], [], [], [], [], [])
    if missing := [name for name in Log._fields[:4] if name not in events]:
        found = ", ".join(map(str, events.columns))
        raise InputError(f"the events have no column {missing[0]!r}, only: {found}")
    columns = {name: _texts(events[name], name) for name in Log._fields[1:4]}
    columns["hint"] = _texts(events["hint"], "hint") if "hint" in events else [""] * len(events)
    starts = _instants(events["time"], "time")
    if None in starts:
        raise InputError(f"the time in row {starts.index(None)} is missing")
    ends: list[Any] = [None] * len(starts)
    if "valid_to" in events:
        ends = _instants(events["valid_to"], "valid_to")
        for row, (start, end) in enumerate(zip(starts, ends, strict=True)):
            if end is not None and end < start:
                raise InputError(f"the valid_to in row {row} ({end}) is before its time ({start})")
    return Log(starts, **columns, valid_to=ends)


def _named(row: Any) -> Mapping[str, Any]:
    if isinstance(row, Mapping):
        return row
    if isinstance(row, tuple | list) and len(row) <= len(Log._fields):
        return dict(zip(Log._fields, row, strict=False))
    raise InputError(f"an event is a dict or a tuple of {', '.join(Log._fields)}, not {row!r}")


def _texts(column: "pd.Series[Any]", name: str) -> list[str]:
    blank = name == "hint"
    if column.dtype.kind in "iu":
        column = column.astype(str).where(column.notna())
    texts: list[Any] = column.astype(object).where(column.notna(), "").tolist()
    try:
        "".join(texts).encode()
        sound = blank or all(map(str.strip, texts))
    except (TypeError, UnicodeEncodeError):
        sound = False
    if sound:
        return texts
    return [
        check_name(f"the {name} in row {at}", text, blank=blank) for at, text in enumerate(texts)
    ]


def _instants(column: "pd.Series[Any]", name: str) -> list[Any]:
    """Each cell in stored form, or None for a blank one."""
    import numpy as np
    import pandas as pd

    codes, distinct = pd.factorize(column)
    if distinct.dtype.kind == "M" and 1 <= distinct.min().year <= distinct.max().year <= 9999:
        moments = pd.to_datetime(distinct, utc=True).tz_localize(None).to_numpy()
        texts = np.datetime_as_string(moments, "us", "UTC").tolist()
    else:
        firsts = np.unique(codes, return_index=True)[1][int(codes.min() < 0) :]
        texts = [
            instant(value, f"the {name} in row {row}", end=name == "valid_to")
            if value != ""
            else None
            for value, row in zip(distinct, firsts, strict=True)
        ]
    texts.append(None)  # a missing cell has the code -1
    return [texts[code] for code in codes.tolist()]
